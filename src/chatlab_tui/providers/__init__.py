"""Reaching models: one module for each kind of provider, behind `gateway.Gateway`."""
