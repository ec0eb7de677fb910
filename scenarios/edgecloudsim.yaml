# EdgeCloudSim's sample_app1 in its TWO_TIER scenario: nomadic devices offload to their location's server or the cloud.
# Values are from scripts/sample_app1/config in github.com/CagataySonmez/EdgeCloudSim, unless marked otherwise.
# docs/guides/edgecloudsim.md maps its settings to these keys.
seed: 1
duration: 30 min
warmup: 3 min
topology: complete  # Assumed: every pair of locations has a LAN link.

# Approximated: a location's 2 VMs of 2 cores are one pool. Memory stands for EdgeCloudSim's admission by VM
# utilization, at 10 MB for 1% of an edge VM. Assumed: the positions, which have no effect.
fogs:
  - name: level1
    count: 2
    <<: &server {cpus: 4, cpu_speed: 1000 MIPS, sharing: fair, memory: 2000 MB, queue: {limit: 0}}
  - {name: level2, count: 4, <<: *server}
  - {name: level3, count: 8, <<: *server}

# Approximated: 4 VMs of 4 cores are one pool. A task takes a tenth of the utilization that it takes at the edge.
cloud: {cpus: 16, cpu_speed: 10000 MIPS, sharing: fair, memory: 40000 MB, queue: {limit: 0}}

# Approximated: the apps' shares of the 200 devices are exact, where EdgeCloudSim draws each device's app.
devices:
  - name: ar-user
    count: 60
    apps: augmented-reality
    <<: &nomad
      nearby: 1
      mobility:
        model: nomadic
        dwell: {exponential: 120 s}
        dwell_by_group: {level1: {exponential: 500 s}, level2: {exponential: 300 s}}
  - {name: health-user, count: 40, apps: health, <<: *nomad}
  - {name: compute-user, count: 40, apps: heavy-compute, <<: *nomad}
  - {name: infotainment-user, count: 60, apps: infotainment, <<: *nomad}

# Approximated: messages share each location's WLAN and WAN link, where EdgeCloudSim uses an M/M/1 formula.
links:
  access: {model: wifi, goodput: 200 Mbps, latency: 0 s}
  backbone: {bandwidth: 1 Gbps, latency: 5 ms}  # Assumed: the bandwidth.
  cloud: {bandwidth: 15 Mbps, latency: 100 ms, sharing: fair}

# Approximated: busy and idle periods are exponential with these means, where EdgeCloudSim's are constant.
apps:
  - name: augmented-reality
    arrivals: {bursty: {rate: 12/min, busy: 45 s, idle: 15 s}}
    cycles: {exponential: 2000 MI}
    input: {exponential: 1500 kB}
    output: {exponential: 25 kB}
    memory: 200 MB
  - name: health
    arrivals: {bursty: {rate: 2/min, busy: 10 s, idle: 20 s}}
    cycles: {exponential: 400 MI}
    input: {exponential: 1250 kB}
    output: {exponential: 20 kB}
    memory: 50 MB
  - name: heavy-compute
    arrivals: {bursty: {rate: 1/min, busy: 60 s, idle: 60 s}}
    cycles: {exponential: 3000 MI}
    input: {exponential: 2500 kB}
    output: {exponential: 250 kB}
    memory: 300 MB
  - name: infotainment
    arrivals: {bursty: {rate: 0.142857/s, busy: 15 s, idle: 45 s}}  # One task in 7 s.
    cycles: {exponential: 750 MI}
    input: {exponential: 25 kB}
    output: {exponential: 2000 kB}
    memory: 100 MB

policy:
  name: probabilistic
  cloud_probability: {augmented-reality: 20%, health: 20%, heavy-compute: 40%, infotainment: 15%}
