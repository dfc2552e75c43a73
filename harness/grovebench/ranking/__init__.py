"""From a results table to leaderboards. Pure functions: no files, and no output."""
