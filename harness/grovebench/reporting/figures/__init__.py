"""The figures of a board. Importing a module of this package imports Matplotlib."""
