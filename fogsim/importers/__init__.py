"""Readers of tables, network files and tracks, and the units of their values."""
