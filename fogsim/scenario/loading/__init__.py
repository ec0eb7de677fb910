"""Loads a scenario from files and overrides, and serializes it."""
