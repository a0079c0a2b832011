"""Making attachments: finding the files that a name means, and reading each."""
