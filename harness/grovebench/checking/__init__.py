"""Small named checks of whether a model is sound."""
