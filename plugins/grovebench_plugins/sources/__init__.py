"""The built-in sources of tasks: OpenML and the user's own data files."""
