"""A sweep: one execution of an experiment."""
