"""How many trials need correcting, beside myonset's two methods, on replayed participants.

    python benchmarks/onsets.py --peers PYTHON --scratch FOLDER

The recordings come from ../shared/tools/replay.py, which also scores them. Ours are the numbers in
trials.csv after `emgdecomp run`. Recordings and myonset's results are kept in the scratch folder.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import butter, sosfilt

import emgdecomp

SHARED = Path(__file__).parents[2] / "shared"
sys.path.insert(0, str(SHARED / "tools"))
import replay  # noqa: E402

# The detector was developed on S3, S6, S10, S13, S14, S16 and S17, and not on these.
PARTICIPANTS = ["S2", "S4", "S5", "S7", "S9", "S12"]
PEER_METHODS = ["single_threshold", "double_threshold"]
PEER = """
import sys
import pandas as pd
sys.path.insert(0, sys.argv[1])
from myonset_peer import detect
for bdf in sys.argv[3:]:
    found = detect(bdf, pd.read_csv(bdf[:-3] + "truth.csv"), sys.argv[2])
    found.to_csv(bdf[:-3] + sys.argv[2] + ".csv", index=False)
"""
STUDY = """
recordings.files = "{{participant}}.bdf"
responses.left = {{ code = 100, emg = ["EXG1", "EXG2"] }}
responses.right = {{ code = 200, emg = ["EXG3", "EXG4"] }}
stimuli.table = '{codes}'
detection.method = "{method}"
"""
CARRIER = butter(2, [20, 300], "bandpass", fs=replay.RATE, output="sos")
CARRIER_GAIN = np.linalg.norm(sosfilt(CARRIER, np.eye(1, 4096)[0]))


def noise_burst(shape, rng, seconds, effort):
    time = np.arange(int(seconds * replay.RATE)) / replay.RATE
    rise = {
        "abrupt": 1,
        "ramp": np.minimum(time / min(rng.uniform(0.02, 0.06), 0.6 * seconds), 1),
        "slow": np.sin(np.pi * time / seconds) ** 2,
    }[shape]
    noise = sosfilt(CARRIER, rng.standard_normal(len(time) + 200))[200:] / CARRIER_GAIN
    return 300 * effort**2 * rise * np.minimum((seconds - time) / 0.01, 1) * noise


SHAPES = {"units": replay.motor_unit_burst} | {
    shape: partial(noise_burst, shape) for shape in ("abrupt", "ramp", "slow")
}


@cache
def played(participant):
    return replay.read_trials(SHARED / "data/weindel2021/markers" / f"{participant}.Markers")


def recordings(scratch, shape, quality, gain, participants, trials):
    folder = scratch / f"{shape}-{quality}-x{gain}-{len(participants)}x{trials}"
    paths = [folder / f"{name}.bdf" for name in participants]
    for path in paths:
        if not path.with_suffix(".truth.csv").exists():
            replay.replay(
                played(path.stem)[:trials],
                path,
                replay.QUALITIES[quality],
                seed=1000 + int(path.stem[1:]),
                burst=lambda *args: gain * SHAPES[shape](*args),
            )
    return paths


def ours(paths, method):
    study = paths[0].with_name("study.toml")
    codes = SHARED / "examples/weindel2021-codes.csv"
    study.write_text(STUDY.format(codes=codes, method=method), encoding="utf-8")
    with tempfile.TemporaryDirectory() as out:
        emgdecomp.run(study, out, until="trials", jobs=1)
        table = pd.read_csv(Path(out) / "trials.csv")
    return [table[table.participant == path.stem] for path in paths]


def myonset(paths, method, python):
    results = [path.with_suffix(f".{method}.csv") for path in paths]
    if todo := [path for path, result in zip(paths, results, strict=True) if not result.exists()]:
        command = [python, "-c", PEER, SHARED / "tools", method, *todo]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return [pd.read_csv(result) for result in results]


def summarise(paths, tables):
    """Scores averaged over participants, and the wrong trials in each one's most doubtful tenth."""
    scores, wrong, caught = [], 0, 0
    for path, table in zip(paths, tables, strict=True):
        truth = pd.read_csv(path.with_suffix(".truth.csv"))
        found = table[["trial", "pmt", "n_bursts"]]
        scores.append(replay.score(found, truth))
        wrong += round(scores[-1]["needs_correcting"] * len(truth))
        if "doubt" in table:
            tenth = truth[truth.trial.isin(table.nlargest(len(table) // 10, "doubt").trial)]
            caught += round(replay.score(found, tenth)["needs_correcting"] * len(tenth))
    mean = pd.DataFrame(scores).mean()
    return {
        "wrong_%": 100 * mean.needs_correcting,
        "error_ms": mean.median_error_ms,
        "bias_ms": mean.bias_ms,
        "caught": f"{caught}/{wrong}" if "doubt" in tables[0] else "",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--peers", help="a Python that has myonset")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--trials", type=int, default=500)
    args = parser.parse_args()
    rows = []
    for shape in args.shapes:
        participants = PARTICIPANTS if shape == "units" else PARTICIPANTS[:2]
        for quality in replay.QUALITIES:
            paths, larger = (
                recordings(args.scratch, shape, quality, gain, participants, args.trials)
                for gain in (1, 3)
            )
            results = {m: summarise(paths, ours(paths, m)) for m in ("adaptive", "published")}
            tripled = summarise(larger, ours(larger, "adaptive"))
            results["adaptive"]["bias_x3_ms"] = tripled["bias_ms"]
            for method in PEER_METHODS if args.peers else []:
                results[method] = summarise(paths, myonset(paths, method, args.peers))
            rows += [
                {"shape": shape, "quality": quality, "method": method, **scores}
                for method, scores in results.items()
            ]
    print(pd.DataFrame(rows).round(2).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
