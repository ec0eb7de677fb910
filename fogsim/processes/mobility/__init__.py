"""Where devices are, which fogs they reach, and at what rate."""
