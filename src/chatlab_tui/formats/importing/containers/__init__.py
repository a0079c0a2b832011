"""Reading JSON and zip files of any size in little memory."""
