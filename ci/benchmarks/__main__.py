"""Runs the benchmarks and prints one table. Exits 1 if a figure misses its target."""

import compileall
import os
import pkgutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from tests.conftest import PRIVATE

HERE = Path(__file__).parent
ROOT = HERE.parent.parent


def main(wanted):
    known = [module.name for module in pkgutil.iter_modules([HERE]) if not module.name.startswith("_")]
    if set(wanted) - set(known):
        sys.exit(f"usage: ci/bench [{' | '.join(known)}]...")
    modules = {name: import_module(f"ci.benchmarks.{name}") for name in wanted or known}
    if extras := sorted({extra for module in modules.values() for extra in getattr(module, "EXTRAS", ())}):
        subprocess.run([ROOT / "ci/setup", *extras], check=True)
    isolate()
    print("| Benchmark | What | Ours | Beside | Theirs | Ratio | Target |\n|---|---|--:|---|--:|--:|---|")
    missed = False
    for name, module in modules.items():
        with tempfile.TemporaryDirectory(prefix="factory-bench-") as folder:
            os.environ["HOME"] = tempfile.mkdtemp(dir=folder)
            for row in module.measure(Path(folder)):
                print(f"| {name} | {' | '.join(cells(row))} |", flush=True)
                missed |= not row.met
    return missed


def isolate():
    """As an installed copy runs, with its bytecode compiled, and without the user's logins."""
    compileall.compile_dir(ROOT / "factory", quiet=1)
    os.environ.setdefault("PYENV_ROOT", str(Path.home() / ".pyenv"))
    os.environ["PATH"] = f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}"
    for name in [name for name in os.environ if name.startswith((*PRIVATE, "PYTHONDONTWRITEBYTECODE"))]:
        del os.environ[name]


def cells(row):
    def amount(number):
        return f"{number:,.0f} {row.unit}" if number >= 100 else f"{number:.3g} {row.unit}"

    beside = ("", "", "") if row.theirs is None else (row.against, amount(row.theirs), f"{row.figure:.2f}")
    bounds = [f"{sign} {bound:g}" for sign, bound in (("≤", row.at_most), ("≥", row.at_least)) if bound is not None]
    return row.what, amount(row.ours), *beside, ", ".join(bounds) + ("" if row.met else " **missed**")


sys.exit(main(sys.argv[1:]))
