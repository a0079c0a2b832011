"""What every front end uses: the lab, and the session through which a conversation is opened."""
