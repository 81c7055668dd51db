"""Fits a Parquet file that is larger than the memory that the fit may take.

Run it with `python examples/large_parquet.py [--cap MEGABYTES]`. It needs pyarrow, and writes a
temporary file of twice the cap. It fails if the process's resident memory ever passes the cap.
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import eigenpipe as ep

COLUMNS, FACTORS, GROUP_ROWS = 32, 4, 20_000


def write(path: Path, size: int) -> None:
    """Sensor readings that a few factors drive, with some nulls in the first column."""
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(COLUMNS, FACTORS))
    schema = pa.schema([(f"sensor {index}", pa.float64()) for index in range(COLUMNS)])
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        while path.stat().st_size < size:
            columns = mixing @ rng.normal(size=(FACTORS, GROUP_ROWS))
            columns += rng.random(columns.shape) / 2
            first = pa.array(columns[0], mask=rng.random(GROUP_ROWS) < 0.02)
            writer.write_table(pa.table([first, *columns[1:]], schema=schema))


def fit(path: Path) -> ep.Pipeline:
    pipe = ep.Pipeline([ep.Impute(), ep.Standardize(), ep.PCA(), ep.Kaiser()])
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            pipe.partial_fit(file.read_row_group(group, use_threads=False))
    return pipe


def main() -> None:
    parser = argparse.ArgumentParser(description="Fits a Parquet file under a memory cap.")
    parser.add_argument("--cap", type=int, default=250, help="in megabytes")
    cap = parser.parse_args().cap
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "readings.parquet"
        write(path, 2 * cap * 10**6)
        pipe = fit(path)
        print(f"file: {path.stat().st_size / 1e6:.0f} MB, {pipe.n_samples_} rows")
    ratio = pipe.explained_variance_ratio_.sum()
    print(f"{pipe.n_components_} components explain {ratio:.1%} of the variance")
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    print(f"peak memory: {peak:.0f} MB, with a cap of {cap} MB")
    sys.exit(peak > cap)


if __name__ == "__main__":
    main()
