"""What drives the engine from outside: the workload, failures, mobility and hosted cells."""
