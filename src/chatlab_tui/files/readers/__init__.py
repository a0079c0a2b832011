"""The readers of documents. They run only in the child process that `documents.py` starts."""
