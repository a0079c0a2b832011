"""Scores: reading values from a run, and making numbers of them."""
