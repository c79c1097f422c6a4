"""Using an installed copy from outside the checkout, for the test and the benchmark of installs."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
# Root writes to read-only folders unless it gives up that power.
AS_ANY_USER = (
    ["setpriv", "--bounding-set", "-dac_override"]
    if shutil.which("setpriv") and os.geteuid() == 0
    else []
)
LOAD_SHIPPED = """
import emgdecomp
from emgdecomp.files import shipped
from emgdecomp.inference.model_files import load_models
models = [load_models(path.stem) for path in shipped("models").glob("*.toml")]
studies = [emgdecomp.load_study(path.stem) for path in shipped("pipelines").glob("*.toml")]
print(len(models), len(studies), emgdecomp.__file__)
"""


def build_wheel(folder):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    [wheel] = folder.glob("*.whl")
    return wheel


@contextmanager
def read_only(folder):
    folders = [folder, *(path for path in folder.rglob("*/") if not path.is_symlink())]
    before = set(folder.rglob("*"))
    for each in folders:
        each.chmod(0o555)
    try:
        yield
    finally:
        for each in folders:
            each.chmod(0o755)
    assert os.name != "posix" or set(folder.rglob("*")) == before


class Installed:
    def __init__(self, python, folder, home, **environment):
        self.folder = folder
        self.python = [*AS_ANY_USER, python]
        always_set = "PATH", "SYSTEMROOT", "USERNAME"
        inherited = {key: os.environ[key] for key in always_set if key in os.environ}
        environment |= inherited | {"HOME": str(home), "USERPROFILE": str(home)}
        self.options = {"cwd": home, "env": environment, "encoding": "utf-8"}

    def __call__(self, *arguments):
        done = subprocess.run([*self.python, *arguments], capture_output=True, **self.options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def check_shipped_files(self):
        models, studies, location = self("-c", LOAD_SHIPPED).strip().split(maxsplit=2)
        assert Path(location).is_relative_to(self.folder)
        assert int(models) == len(list(ROOT.glob("models/*.toml")))
        assert int(studies) == len(list(ROOT.glob("pipelines/*.toml")))

    def check_review(self, study):
        command = [*self.python, "-m", "emgdecomp", "review", study, "--no-browser", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, **self.options) as server:
            try:
                address, token = re.search(
                    r"(http\S+)/\?token=(\S+)", server.stdout.readline()
                ).groups()
                options = {"params": {"token": token}, "trust_env": False, "timeout": 120}
                with httpx.Client(base_url=address, **options) as client:
                    assert "main.js" in client.get("/").text
                    assert client.get("/api/session").is_success
                    for path in ROOT.glob("emgdecomp/review/static/*"):
                        assert client.get(f"/static/{path.name}").content == path.read_bytes()
            finally:
                server.kill()
