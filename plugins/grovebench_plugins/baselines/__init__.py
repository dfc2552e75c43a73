"""What the scikit-learn baselines need beyond scikit-learn."""
