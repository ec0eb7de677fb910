"""The work of speed.yaml in other simulators. Each function returns the response times of its tasks.

Run as a program, under a Python that has SimGrid's bindings, it prints SimGrid's tasks, mean response and CPU time.
"""

import random
import sys
import time


def simulate_in_ciw(devices, fogs, duration):
    """The fogs' queues alone, which is less work than the others do."""
    import ciw

    network = ciw.create_network(
        arrival_distributions=[ciw.dists.Exponential(0.12 * devices / fogs) for _ in range(fogs)],
        service_distributions=[ciw.dists.Uniform(1, 30) for _ in range(fogs)],
        number_of_servers=[25] * fogs,
        routing=ciw.routing.NetworkRouting([ciw.routing.Leave() for _ in range(fogs)]),
    )
    ciw.seed(1)
    simulation = ciw.Simulation(network)
    simulation.simulate_until_max_time(duration)
    return [record.exit_date - record.arrival_date for record in simulation.get_all_records()]


def simulate_in_simgrid(devices, fogs, duration):
    """An actor for each task. Its links are shared fairly, as SimGrid's are."""
    import simgrid

    engine = simgrid.Engine(["peers", "--log=root.thresh:error", "--cfg=network/model:CM02"])
    zone, rng, responses = simgrid.NetZone.create_full_zone("world"), random.Random(1), []
    servers = [zone.create_host(f"fog-{number}", 3.8e9) for number in range(fogs)]
    cores = [simgrid.Semaphore(25) for _ in servers]

    def task(device, fog):
        created = engine.clock
        simgrid.Comm.sendto(device, servers[fog], 50_000)
        cores[fog].acquire()
        simgrid.this_actor.sleep_for(rng.uniform(1, 30))
        cores[fog].release()
        simgrid.Comm.sendto(servers[fog], device, 5_000)
        responses.append(engine.clock - created)

    def source(device, fog):
        while engine.clock + (gap := rng.expovariate(0.12)) < duration:
            simgrid.this_actor.sleep_for(gap)
            simgrid.Actor.create("task", device, task, device, fog)

    hosts = [zone.create_host(f"device-{number}", 1e9) for number in range(devices)]
    for number, device in enumerate(hosts):
        link = zone.create_split_duplex_link(f"access-{number}", 2e6 / 8).set_latency(0.002).seal()
        route = [simgrid.LinkInRoute(link, simgrid.LinkInRoute.Direction.UP)]
        zone.add_route(device.netpoint, servers[number % fogs].netpoint, None, None, route, True)
    zone.seal()
    for number, device in enumerate(hosts):
        simgrid.Actor.create("source", device, source, device, number % fogs)
    engine.run()
    return responses


if __name__ == "__main__":
    begin = time.process_time()
    times = simulate_in_simgrid(*map(int, sys.argv[1:]))
    print(len(times), sum(times) / len(times), time.process_time() - begin)
