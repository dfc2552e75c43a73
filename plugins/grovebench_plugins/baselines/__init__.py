"""Adapters that let scikit-learn's estimators run on every benchmark table."""
