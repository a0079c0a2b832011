"""The result of a job: what the user asked for, and whether it can be trusted."""
