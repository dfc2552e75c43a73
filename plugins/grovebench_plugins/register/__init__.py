"""One file a plugin: its hooks, and no heavy import."""
