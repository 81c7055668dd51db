"""A small census of random fits, against scikit-learn's fastest solver that is right to 1%.

`python -m benches.census` runs a whole one, from any seed.
"""

from collections.abc import Iterator

from ..census.draws import draw
from ..census.race import race, summarized
from ..harness import Row


def run() -> Iterator[Row]:
    return summarized((race(draw(0, index, 3e6), f"{index}: ") for index in range(60)), 2)
