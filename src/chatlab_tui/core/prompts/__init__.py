"""What each agent is sent: its view of the history, fitted to its window."""
