"""The SimPy processes that take fogs and links down and bring them back."""
