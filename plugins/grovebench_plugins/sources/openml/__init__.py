"""Downloads tasks from OpenML with the `openml` client, and keeps them in a local cache."""
