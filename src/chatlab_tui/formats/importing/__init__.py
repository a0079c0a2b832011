"""Importing chatlab's own files, and those of other programs.

`detect.py` opens a file, and `records.py` hands each record in it to a reader in `apps/` or `own/`. The
readers get their JSON from `containers/`, and make conversations with `building/`. `reimport.py` adds to a
conversation that was imported before.
"""
