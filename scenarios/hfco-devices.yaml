# A study of the HFCO paper's range of 50 to 300 devices, on 10 fogs.
extends: hfco
sweep:
  seeds: 5
  vary:
    devices.count: 50..300:50
    policy: [hfco, fran, cog, fsync]
  metrics: [delay_mean, blocking]
