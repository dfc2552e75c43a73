"""An example of each kind of grovebench plugin."""
