"""Where requests go: the address, the credentials and the framing. A vendor's SDK supplies the first two."""
