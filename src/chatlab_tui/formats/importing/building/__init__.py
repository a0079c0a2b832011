"""What the readers share to put a conversation together."""
