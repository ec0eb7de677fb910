"""The tasks of a scenario, generated or replayed. Nothing here depends on the fogs or the policy."""
