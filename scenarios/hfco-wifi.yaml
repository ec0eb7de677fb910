# A study of HFCO's results when the devices on a fog share one Wi-Fi channel of 2 Mbps.
extends: hfco
sweep:
  seeds: 5
  vary:
    links.access.model: [fixed, wifi]
    policy: [hfco, fran, cog, fsync, priced]
  metrics: [delay_mean, blocking]
