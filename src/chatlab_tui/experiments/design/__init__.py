"""An experiment's file, and the conditions that it makes."""
