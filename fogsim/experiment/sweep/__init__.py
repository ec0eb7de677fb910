"""Plans a sweep, and runs it on workers."""
