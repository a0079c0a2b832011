"""Agents talking on their own: who speaks next, and when they stop."""
