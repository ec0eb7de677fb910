# A study for Figs. 7-10 of the HFCO paper: delay, load balance and blocking, with 5 to 30 fogs.
extends: hfco
sweep:
  seeds: 10
  vary:
    fogs.count: 5..30:5
    policy: [hfco, fran, cog, fsync, priced, clairvoyant]
  metrics: [delay_mean, blocking, load_variance, load_difference, non_served]
