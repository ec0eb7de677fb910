"""CPUs and links, which serve executions and transfers. They know nothing of nodes, routes or policies."""
