"""Runs orders on other machines, through an executor plugin."""
