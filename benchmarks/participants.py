"""Peak memory and time to trials.csv, for 16 participants and for 160.

python -m benchmarks.participants [TRIALS]
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from tests.pipeline.helpers import peak_memory, study_of_many


def main(folder, trials):
    for participants in (16, 160):
        study = study_of_many(folder / str(participants), participants, trials)
        started = time.perf_counter()
        peak = peak_memory("run", study, "--until", "trials")
        seconds = time.perf_counter() - started
        peak_memory("run", study, "--until", "trials")
        again = time.perf_counter() - started - seconds
        table = pd.read_csv(study.parent / "results/trials.csv").memory_usage(deep=True).sum()
        print(
            f"{participants:3} participants of {trials} trials: {seconds:.0f} s, unchanged "
            f"{again:.1f} s, peak of all processes {peak / 1e6:.0f} MB, table {table / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 2400)
