"""What a second worker adds, and what each agent costs the coordinator. docs/scaling.md draws the conclusions.

The cluster is the tests' own: a real Nomad with ACLs and TLS, and workers of 4 slots in network namespaces, all on this
machine's cores. Each agent waits 10 s and then answers. The clock runs over one `factory run` that merges 24 tasks.

Then eight coders print a line a second for 20 s, while their relays and Nomad's server are measured. A relay's memory
is what it shares with no other process.

Last, the simulation keeps that many agents at work with no faults, and the real tick follows each run's end. Git and
the disk are not in that figure.
"""

import statistics
import time

import psutil

from ci.benchmarks import Row
from factory.domain.config import Budget, Config, ProjectConfig
from factory.domain.run import is_agent
from factory.domain.task import Brief
from tests.nomad.lab import Lab
from tests.nomad.looking import each_merged_once, waiting
from tests.simulation.simulation import Simulation

EXTRAS = ("nomad",)
TASKS, WAIT, WATCH, RELAYS = 24, 10, 20, 8
CHATTY = """
    def coder():
        while True:
            print("waiting for nothing", flush=True)
            time.sleep(1)
"""


def measure(folder):
    two, one = _per_minute(folder / "two", "north", "south"), _per_minute(folder / "one", "north")
    yield Row(f"{TASKS} tasks on two workers of 4 slots", two, "a minute", "on one", one, at_least=1.7)
    yield from _overheads(folder / "chatty")
    for agents in (100, 300):
        yield Row(f"the ticks for one agent's run, with {agents} at work", _tick_milliseconds(agents), "ms")


def _per_minute(folder, *workers):
    with Lab(folder) as lab:
        lab.add_workers(*workers)
        shop = lab.shop()
        shop.agents(f"time.sleep({WAIT})")
        shop.configure(max_agents=12)
        ids = [shop.add() for _ in range(TASKS)]
        start = time.monotonic()
        shop("run", timeout=900)
        minutes = (time.monotonic() - start) / 60
        each_merged_once(shop, ids)
        return TASKS / minutes


def _overheads(folder):
    with Lab(folder) as lab:
        lab.add_workers("north", "south")
        shop = lab.shop()
        shop.agents(CHATTY)
        for _ in range(RELAYS):
            shop.add()
        shop("tick")
        with shop.store() as store:
            relays = [psutil.Process(store.run(run["id"]).process.pid) for run in waiting(shop, RELAYS)]
        server = psutil.Process(lab.server.pid).children(recursive=True)
        started, served = _seconds(relays), _seconds(server)
        time.sleep(WATCH)
        per_second = 1000 / RELAYS / WATCH
        yield Row("a relay's memory", statistics.mean(each.memory_full_info().uss for each in relays) / 1e6, "MB")
        yield Row("its processor time to start", 1000 * started / RELAYS, "ms")
        yield Row("and for each second of the run", (_seconds(relays) - started) * per_second, "ms")
        yield Row("the same for Nomad's server", (_seconds(server) - served) * per_second, "ms")


def _seconds(processes):
    return sum(sum(each.cpu_times()[:4]) for each in processes)


def _tick_milliseconds(agents):
    projects = {"near": ProjectConfig("/near", check="test")}
    config = Config(max_agents=agents, max_checks=agents, budget=Budget(day_usd=1e6), projects=projects)
    simulation = Simulation(0, config)
    simulation.chaos.calm()
    for number in range(2 * agents):
        simulation.owner.desk.add_task("near", Brief(f"file-{number}"))
    simulation.tick()
    seconds = ended = 0
    while ended < 2 * agents:
        run = simulation.chaos.choice(simulation.launcher.living)
        while run.alive:
            run.step()
        simulation.chaos.now += 1
        start = time.process_time()
        simulation.tick()
        seconds += time.process_time() - start
        ended += is_agent(run.run.role)
    return 1000 * seconds / ended
