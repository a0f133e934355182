"""The process of one run: `python -m factory.runs HOME RUN`."""

import sys
from pathlib import Path

from factory.host.home import Home
from factory.host.interpreter import collect_rarely
from factory.runs.perform import main

collect_rarely()
main(Home(Path(sys.argv[1])), sys.argv[2])
