"""Turns scenarios into simulations, runs and sweeps."""
