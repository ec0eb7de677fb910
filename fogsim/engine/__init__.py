"""The task lifecycle, routing, and the read-only views through which a policy decides."""
