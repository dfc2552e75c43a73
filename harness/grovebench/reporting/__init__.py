"""From a leaderboard to the terminal, Markdown, CSV and JSON."""
