"""Turns records into tables, metrics and stored runs."""
