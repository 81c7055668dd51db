"""A census of random fits, against scikit-learn's fastest solver that is right to 1%.

`python -m benches.census` runs one from any seed.
"""

from collections.abc import Iterator

from ..census.draws import MOST_VALUES, draw
from ..census.race import race, summarized
from ..harness import Row

SEED, DRAWS = 211, 200


def run() -> Iterator[Row]:
    rows = (race(draw(SEED, index, MOST_VALUES), f"{index}: ") for index in range(DRAWS))
    return summarized(rows, 1.5)
