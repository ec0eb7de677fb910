# Fogs in eight cities of Germany50, a real backbone whose other 42 nodes only route. Needs the topohub extra.
# The network is from SNDlib, through TopoHub (Jurkiewicz, SoftwareX 2023). All other values are assumed.
seed: 1
duration: 2 min
warmup: 5 s

topology:
  named: sndlib/germany50
  fogs: [Berlin, Hamburg, Muenchen, Koeln, Frankfurt, Stuttgart, Leipzig, Hannover]

fogs:
  cpus: 16
  cpu_speed: 3 GHz
  memory: 64 GB

cloud: {startup: 100 ms}

devices:
  count: 400
  nearby: 1

links:                                          # a backbone link's latency follows its length
  access: {bandwidth: 50 Mbps, latency: 5 ms}
  backbone: {bandwidth: 10 Gbps}
  cloud: {bandwidth: 1 Gbps, latency: 40 ms}

apps:
  arrivals: {poisson: 0.5/s}
  cycles: {lognormal: {mean: 1.2e9, std: 4e8}}
  memory: 1 GB
  input: 200 kB
  output: 10 kB
  deadline: 1 s

policy: fran
