"""HTTP beneath every provider: addresses, connections, event streams and errors."""
