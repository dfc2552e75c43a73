"""The transformers behind the built-in preprocessors."""
