# A study for Fig. 3 of the COL paper: the learning curve with 8 users.
extends: col
sweep:
  seeds: 10
  vary:
    policy: [col, greedy, optimal, col-sorted, predictive]
  against: optimal
  metrics: [normalized_delay]
