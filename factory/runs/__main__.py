"""The process of one run: `python -m factory.runs HOME RUN`."""

import sys
from pathlib import Path

from factory.host.home import Home
from factory.runs.worker import main

main(Home(Path(sys.argv[1])), sys.argv[2])
