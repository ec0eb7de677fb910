# A study of stale state: delay, blocking and control messages against the period of the fogs' reports.
extends: hfco
duration: 600 s
warmup: 100 s
monitoring: {period: 1 s}
sweep:
  seeds: 10
  vary:
    monitoring.period: [0.1 s, 1 s, 3 s, 10 s, 30 s, 100 s, 1000 s]
    fogs.count: [10, 20]
    policy: [hfco, priced, least-loaded, bandit, random]
  metrics: [delay_mean, blocking, control_messages]
