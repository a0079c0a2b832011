"""The report of a review, for other programs."""
