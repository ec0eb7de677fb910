# A study of how HFCO's lead depends on the assumed thresholds of its baselines.
extends: hfco
sweep:
  seeds: 5
  vary:
    policy:
      - hfco
      - {name: fran, threshold: 0 s}
      - {name: fran, threshold: 0.5 s}
      - {name: fran, threshold: 1 s}
      - {name: fran, threshold: 2 s}
      - {name: fran, threshold: 4 s}
      - {name: fsync, buffer: 1}
      - {name: fsync, buffer: 2}
      - {name: fsync, buffer: 4}
      - {name: fsync, buffer: 8}
  metrics: [delay_mean, blocking]
