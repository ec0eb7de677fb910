"""The command-line interface. Commands import their dependencies lazily, to keep start-up fast."""
