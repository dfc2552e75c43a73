"""Turns a results table into leaderboards, without any I/O. Start at `leaderboard.py`."""
