"""Runs a census: `python -m benches.census --seed 7 --draws 200`."""

import argparse

from ..harness import print_table
from .draws import MOST_VALUES, draw
from .race import race, summarized

parser = argparse.ArgumentParser("python -m benches.census", description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--draws", type=int, default=200)
parser.add_argument("--first", type=int, default=0, help="the index of the first draw")
parser.add_argument("--most-values", type=float, default=MOST_VALUES, help="caps n · p")
parser.add_argument("--below", type=float, default=2, help="lists the fits under this ratio")
options = parser.parse_args()
indices = range(options.first, options.first + options.draws)
rows = (race(draw(options.seed, index, options.most_values), f"{index}: ") for index in indices)
print_table(summarized(rows, options.below))
