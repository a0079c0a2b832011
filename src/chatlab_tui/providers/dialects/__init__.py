"""The vendors' formats: what a request's body holds, and what a stream's events mean."""
