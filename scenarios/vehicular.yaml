# Vehicles offload perception to roadside units that they drive past, with gaps in the coverage.
# The setting is from section IV-B.3 of Aljanabi and Chalechale (IEEE Access, 2021), with no numbers: all are assumed.
seed: 1
duration: 10 min
warmup: 20 s
area: {width: 1200 m, height: 1200 m}
topology: grid

fogs:
  name: rsu
  count: 16
  placement: grid
  cpus: 8
  cpu_speed: 2.5 GHz
  memory: 16 GB
  queue: {discipline: earliest-deadline, limit: 50}
  power: {idle: 50 W, busy: 130 W}

cloud: {startup: 300 ms, cpu_speed: 3.5 GHz, energy_per_cycle: 3 nJ}

devices:
  name: car
  count: 80
  nearby: 2
  range: 200 m
  cpu_speed: 1 GHz
  mobility: {model: random-waypoint, speed: {uniform: [8 m/s, 20 m/s]}, pause: {exponential: 5 s}}
  power: {idle: 2 W, busy: 15 W, transmit: 1.3 W, receive: 0.9 W}

links:
  access: {model: shannon, spectrum: 2 MHz, snr: 25 dB, reference_distance: 100 m, latency: 2 ms}
  backbone: {bandwidth: 1 Gbps, latency: 1 ms}
  cloud: {bandwidth: 200 Mbps, latency: 30 ms}

apps:
  arrivals: {poisson: 1/s}
  cycles: {lognormal: {mean: 1.5e9, std: 5e8}}
  memory: 500 MB
  input: 150 kB
  output: 10 kB
  deadline: 1.5 s

retries: 1
policy: earliest-start
