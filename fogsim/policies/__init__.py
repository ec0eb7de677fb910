"""The built-in policies, and the registry that finds them and users' own."""
