# A study of where HFCO's lead comes from: its admission rule, its learning, or the fogs' partial grants.
extends: hfco
sweep:
  seeds: 5
  vary:
    fogs.count: [5, 10, 15]
    fogs.min_share: [0.5, 1]
    policy:
      - hfco
      - {name: hfco, admission: any}
      - {name: hfco, deadline_aware: true}
      # Q is then the current reward, so the policy takes the candidate with the highest one.
      - {name: hfco, alpha: 1, beta: 0, epsilon: 1, updates: 100, label: hfco without learning}
      - fran
      - cog
  metrics: [delay_mean, blocking]
