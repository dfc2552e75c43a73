"""The models of a run: how they are named, resolved and identified."""
