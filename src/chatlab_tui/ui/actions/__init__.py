"""Everything that the user can do. `table.py` lists it; the other modules do it."""
