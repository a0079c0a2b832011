"""Games: a referee is fed the answers on the path, and says what comes next."""
