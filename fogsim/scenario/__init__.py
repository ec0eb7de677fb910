"""Converts files, units and distributions to one validated, immutable `Scenario` in SI units."""
