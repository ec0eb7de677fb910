"""Analyses of a finished run's trace."""
