"""Reading chatlab's own files, and those of other programs."""
