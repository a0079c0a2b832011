"""The readers of chatlab's own exports, and the checks that they need."""
