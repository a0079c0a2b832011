"""The full-screen interface. Nothing else imports Textual."""
