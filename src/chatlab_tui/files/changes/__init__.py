"""A change to review: what git or a diff says of it, less what should not be sent."""
