# A study for Fig. 11 of the HFCO paper: beneficial users among 300, with 5 to 30 fogs.
extends: hfco
devices: {count: 300}
sweep:
  seeds: 5
  vary:
    fogs.count: 5..30:5
    policy: [hfco, fran, cog, fsync, priced, clairvoyant]
  metrics: [beneficial_users, blocking]
