"""The event queue, and the SimPy environment that runs on it."""
