"""The demo, the shipped files and the review app, from clean, read-only installs. Needs uv.

python -m benchmarks.installs

Each install has an empty home folder, so its demo compiles everything: that is the cold time.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.pipeline.installs import ROOT, Installed, build_wheel, read_only


def main(folder):
    for name, source in {"wheel": build_wheel(folder), "git": f"git+{ROOT.as_uri()}"}.items():
        environment, home = folder / name, folder / f"{name}-home"
        home.mkdir()
        interpreter = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        subprocess.run(["uv", "venv", "--quiet", environment], check=True)
        install = ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", interpreter]
        subprocess.run([*install, source], check=True)
        python = Installed(interpreter, environment, home)
        with read_only(environment):
            for caches in ("cold", "warm"):
                started = time.perf_counter()
                python("-m", "emgdecomp", "demo", caches)
                print(f"From {name}, the {caches} demo: {time.perf_counter() - started:.0f} s")
            python.check_shipped_files()
            python.check_review("cold/study.toml")
        print(f"From {name}, the shipped files and the review app work.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
