"""Turns a leaderboard into blocks of text, and those into each format. Start at `document.py`."""
