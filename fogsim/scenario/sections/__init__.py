"""The sections of a scenario, each validated by itself."""
