# Both papers' models together: COL's cell offloads to a fog of HFCO's network, and uses its free CPU.
extends: hfco
duration: 12 h                                  # long enough for the cell's slots, of about 7 s each
warmup: 5 min

fogs: {count: 3, cpus: 8, memory: 48 GB}
devices: {count: 10}
apps:
  arrivals: {poisson: 0.075/s}

cells:
  host: fog-0
  server_speed: free
  users: 8
  episodes: 25
  slots: 180
  evaluation_slots: 1000
  bandwidth: 20 MHz
  snr: 10 dB
  local_speed: {uniform: [0.9 GHz, 1.1 GHz]}
  tasks:
    - {input: 4 Mbit, cycles_per_bit: 330}
    - {input: 500 kbit, cycles_per_bit: 960}
    - {input: 4 Mbit, cycles_per_bit: 1900}
    - {input: 500 kbit, cycles_per_bit: 2100}
  policy: col

policy: hfco
