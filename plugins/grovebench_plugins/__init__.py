"""The built-in plugins. They use only the public API of grovebench, as any other would."""
