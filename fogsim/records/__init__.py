"""The compact records of a run, and the recorder that writes them."""
