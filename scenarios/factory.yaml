# A factory floor: weak sensors, robots and cameras offload to four on-site servers.
# The setting is from section IV-B.1 of Aljanabi and Chalechale (IEEE Access, 2021). It gives no numbers: all are assumed.
seed: 1
duration: 5 min
warmup: 10 s
area: {width: 200 m, height: 120 m}
topology: ring

fogs:
  name: server
  count: 4
  placement: grid
  cpus: 8
  cpu_speed: 2.5 GHz
  memory: 32 GB
  queue: {discipline: earliest-deadline, limit: 200}

cloud: {startup: 150 ms, cpu_speed: 3.5 GHz}

devices:
  - {name: sensor, count: 200, nearby: 2, apps: [vibration], cpus: 1, cpu_speed: 80 MHz}
  - {name: robot, count: 12, nearby: 2, apps: [planning]}
  - {name: camera, count: 8, nearby: 2, apps: [inspection], access: {bandwidth: 100 Mbps}}

links:
  access: {bandwidth: 20 Mbps, latency: 2 ms}
  backbone: {bandwidth: 1 Gbps, latency: 0.2 ms}
  cloud: {bandwidth: 100 Mbps, latency: 30 ms}

apps:
  - name: vibration                             # a spectrum of each second's samples
    arrivals: {periodic: 1 s}
    cycles: {normal: {mean: 1e8, std: 1e7}}
    input: 16 kB
    output: 100 B
    deadline: 500 ms
  - name: planning                              # the next moves of an arm
    arrivals: {poisson: 4/s}
    cycles: {lognormal: {mean: 2e8, std: 8e7}}
    memory: 256 MB
    input: 20 kB
    output: 4 kB
    deadline: 250 ms
  - name: inspection                            # pictures of parts, while a batch passes
    arrivals: {bursty: {rate: 6/s, busy: 10 s, idle: 10 s}}
    cycles: {uniform: [8e8, 1.6e9]}
    memory: 1 GB
    input: 500 kB
    output: 1 kB
    deadline: 1 s

policy: earliest-start
