"""One scenario run many times: varied, judged and reported."""
