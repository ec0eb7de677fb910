"""Builds a scenario's nodes, the networkx graph, neighbours and routes."""
