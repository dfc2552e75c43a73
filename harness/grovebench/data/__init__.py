"""Suites, their tasks, and the tables and splits of those tasks."""
