# Six hospital wards: patient monitors offload to a computer at each nurses' station, and alarms go first.
# The setting is from section IV-B.2 of Aljanabi and Chalechale (IEEE Access, 2021). It gives no numbers: all are assumed.
seed: 1
duration: 20 min
warmup: 30 s
area: {width: 150 m, height: 80 m}
topology: grid

fogs:
  name: station
  count: 6
  placement: grid
  cpus: 4
  cpu_speed: 2 GHz
  memory: 16 GB
  queue: {discipline: priority}

cloud: {startup: 500 ms, cpu_speed: 3.5 GHz}

devices:
  - {name: monitor, count: 120, placement: around-fogs, nearby: 2, apps: [vitals, alarm]}
  - {name: scanner, count: 6, placement: around-fogs, nearby: 2, apps: [imaging], access: {bandwidth: 50 Mbps}}

links:
  access: {bandwidth: 2 Mbps, latency: 5 ms}
  backbone: {bandwidth: 1 Gbps, latency: 0.5 ms}
  cloud: {bandwidth: 100 Mbps, latency: 40 ms}

apps:
  - name: alarm                                 # confirms a suspected arrhythmia
    arrivals: {poisson: 12/h}
    cycles: 2e8
    input: 4 kB
    output: 200 B
    priority: 0
    deadline: 300 ms
  - name: vitals                                # two seconds of ECG and oxygen readings
    arrivals: {periodic: 2 s}
    cycles: {normal: {mean: 4e8, std: 5e7}}
    input: 6 kB
    output: 200 B
    priority: 1
    deadline: 1 s
  - name: imaging                               # a bedside ultrasound clip
    arrivals: {poisson: 2/min}
    cpu: 4 GHz
    memory: 4 GB
    cycles: {lognormal: {mean: 4e10, std: 1.5e10}}
    input: 10 MB
    output: 100 kB
    priority: 2
    deadline: 30 s

policy: {name: fran, threshold: 50 ms}
