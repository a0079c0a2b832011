"""Games: a referee is run again from its start, and fed the answers on the path, to see what comes next."""
