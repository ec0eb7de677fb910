# A study for Figs. 4 and 5 of the COL paper: delay with 2 to 10 users, without and with SIC.
extends: col
sweep:
  seeds: 10
  vary:
    cells.sic: [false, true]
    cells.users: 2..10:2
    policy: [col, greedy, optimal]
  against: optimal
  metrics: [normalized_delay]
