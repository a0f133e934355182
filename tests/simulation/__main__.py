"""`python -m tests.simulation FIRST [LAST]`: run a range of seeds on every core, or tell the story of one."""

import re
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor

import click
import msgspec

from tests.simulation.chaos import Violation
from tests.simulation.simulation import Simulation


def attempt(seed):
    """What went wrong if anything did, what happened how often, and the head of the log."""
    simulation, failure = Simulation(seed), None
    try:
        simulation.run()
    except Violation as violation:
        failure = str(violation)
    except Exception:
        failure = traceback.format_exc(-3)
    return failure, simulation.chaos.seen, simulation.head


def narrate(seed):
    simulation = Simulation(seed)
    try:
        simulation.run()
    finally:
        for at, depth, what in simulation.chaos.story:
            if not isinstance(what, str):
                what = f"{' '.join(filter(None, what[0]))} {msgspec.json.encode(what[1]).decode()}"
            click.echo(f"{at:8.0f} {'  ' * depth}" + re.sub(r"\b([0-9a-f]{6})[0-9a-f]{34}\b", r"\1", what))


@click.command()
@click.argument("first", type=int)
@click.argument("last", type=int, required=False)
@click.option("--story", is_flag=True, help="Print every fault, action and event of the seed FIRST.")
@click.option("--jobs", type=click.IntRange(1), help="Processes to use. By default, one for each core.")
def main(first, last, story, jobs):
    """Simulate the seeds FIRST to LAST. Exits 1 if any breaks a promise."""
    if story:
        return narrate(first)
    seeds, failures, seen, heads = range(first, (last or first) + 1), defaultdict(list), Counter(), []
    if not seeds:
        raise click.UsageError("LAST is before FIRST.")
    with ProcessPoolExecutor(jobs) as pool:
        for seed, (failure, counts, head) in zip(seeds, pool.map(attempt, seeds, chunksize=10), strict=True):
            seen += counts
            heads.append(head)
            if failure:
                failures[re.sub(r"\d+", "N", failure)[:70]].append((seed, failure))
    click.echo(", ".join(f"{count} {what}" for what, count in seen.most_common()))
    for alike in failures.values():
        click.echo(f"\nseeds {' '.join(str(seed) for seed, _ in alike[:10])} ({len(alike)} in all): {alike[0][1]}")
    failed = sum(map(len, failures.values()))
    click.echo(f"\n{len(seeds)} seeds, {failed} with a violation. The last log ends at {heads[-1]}.")
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
