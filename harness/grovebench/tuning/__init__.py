"""The random search of `--tune`."""
