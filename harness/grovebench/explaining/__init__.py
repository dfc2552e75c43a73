"""Fits one split, and shows what the model has learnt. Start at `explanation.py`."""
