"""The results of experiments."""
