"""The demo's project, and the code that its coders write. It needs nothing but Python."""

NAME = "tab"
CHECK = "python3 -m unittest"
REQUEST = "Let me split a restaurant bill between friends, tip included"

FILES = {
    ".gitignore": "__pycache__/\n",
    "README.md": "# tab\n\nSums for the end of a meal.\n",
    "AGENTS.md": "Money is a whole number of cents. Never use a float for it.\n",
    "tab/__init__.py": "",
    "tab/money.py": """\
from decimal import Decimal


def parse(text):
    return int(Decimal(text) * 100)


def show(cents):
    return f"{cents // 100}.{cents % 100:02}"
""",
    "tests/__init__.py": "",
    "tests/test_money.py": """\
import unittest

from tab.money import parse, show


class Money(unittest.TestCase):
    def test_round_trip(self):
        self.assertEqual(show(parse("19.05")), "19.05")
""",
}

TIP = {
    "tab/tip.py": """\
def with_tip(cents, percent):
    return cents + (cents * percent + 50) // 100
""",
    "tests/test_tip.py": """\
import unittest

from tab.tip import with_tip


class Tip(unittest.TestCase):
    def test_rounds_to_the_nearest_cent(self):
        self.assertEqual(with_tip(1005, 10), 1106)
""",
}

DEFECT = "    return [cents // people] * people"
"""It drops the remainder, and its author's test does not notice."""
REMEDY = """\
    each, left = divmod(cents, people)
    return [each + 1] * left + [each] * (people - left)"""

SPLIT = {
    "tab/split.py": f"def split(cents, people):\n{DEFECT}\n",
    "tests/test_split.py": """\
import unittest

from tab.split import split


class Split(unittest.TestCase):
    def test_even_shares(self):
        self.assertEqual(split(900, 3), [300, 300, 300])
""",
}

REGRESSION_TEST = """\
class Split(unittest.TestCase):
    def test_no_cent_is_lost(self):
        self.assertEqual(split(1000, 3), [334, 333, 333])
"""

COMMAND = {
    "tab/__main__.py": """\
import argparse

from tab.money import parse, show
from tab.split import split
from tab.tip import with_tip

parser = argparse.ArgumentParser(prog="tab", description="Split a bill.")
parser.add_argument("bill", type=parse)
parser.add_argument("people", type=int)
parser.add_argument("--tip", type=int, default=0, metavar="PERCENT")
options = parser.parse_args()
if options.people < 1:
    parser.error("someone has to pay")
print(*map(show, split(with_tip(options.bill, options.tip), options.people)))
""",
}
