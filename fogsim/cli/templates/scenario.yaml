# yaml-language-server: $schema=$name.schema.json
# Quantities carry units. 'fogsim check' prints this file including all defaults.
seed: 1
duration: 10 min                      # task creation stops at this time; existing tasks still finish
warmup: 30 s                          # tasks created earlier are excluded from the metrics

topology: mesh                        # or ring, star, tree, grid, complete, {file: network.graphml}, ...

fogs:
  count: 5
  cpus: 4
  cpu_speed: 3 GHz
  memory: 16 GB
  queue: {discipline: fifo, limit: 100}

cloud:
  startup: 200 ms

devices:
  count: 50
  nearby: 3                           # each device reaches its 3 nearest fogs

links:
  access: {bandwidth: 20 Mbps, latency: 2 ms}
  backbone: {bandwidth: 100 Mbps, latency: 5 ms}
  cloud: {bandwidth: 100 Mbps, latency: 50 ms}

apps:
  arrivals: {poisson: 30/min}         # per device
  cycles: {exponential: 1.8e9}        # or runtime: 600 ms
  memory: 500 MB
  input: {uniform: [50 kB, 150 kB]}
  output: 5 kB
  deadline: 3 s

policy:                               # or a name from 'fogsim list', such as hfco
  name: ${name}_policy.py:ShortestQueue
  max_wait: 500 ms
