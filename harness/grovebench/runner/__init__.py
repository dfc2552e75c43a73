"""Carries out one `run` command, from its options to its folder."""
