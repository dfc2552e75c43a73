"""Runs jobs on other machines, through an executor plugin."""
