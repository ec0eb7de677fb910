# A study of how HFCO's results depend on the assumed start-up time of the cloud.
extends: hfco
sweep:
  seeds: 5
  vary:
    cloud.startup: [0 s, 0.5 s, 1 s, 1.9 s, 4 s]
    policy: [hfco, fran, cog, fsync, cloud-only]
  metrics: [delay_mean, blocking]
