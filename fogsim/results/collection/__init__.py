"""Turns the records of a run into its tables and metrics."""
