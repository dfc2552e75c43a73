"""Starts worker processes on this machine, and holds their jobs to the limits."""
