"""A random search on inner folds, and the two results that come of it."""
