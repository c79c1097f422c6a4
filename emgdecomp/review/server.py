"""Start the review app on this computer."""

import getpass
import secrets
import socket
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn
from threadpoolctl import threadpool_limits

from emgdecomp.errors import InputError
from emgdecomp.pipeline.study.settings import StudySource, locate
from emgdecomp.progress import printable, say
from emgdecomp.review.app import create_app
from emgdecomp.review.state import ReviewState

HOST = "127.0.0.1"
USUAL_PORT = 8765


def serve(
    study: StudySource,
    out: Path | str | None = None,
    port: int | None = None,
    open_browser: bool = True,
    reviewer: str | None = None,
    independent: bool = False,
) -> None:
    """Serve the page on which onsets are inspected and corrected, until Ctrl-C.

    Parameters
    ----------
    study
        A study file, a shipped study's name, a dictionary of a file's keys, or a `Study`.
    out
        The results folder; by default ``results`` beside the study file.
    port
        The port to listen on, for instance for an SSH tunnel.
    open_browser
        If false, the address is only printed.
    reviewer
        Your name in the log of corrections; by default your login name.
    independent
        Give a second opinion: you see nobody's marks, and `run` ignores yours.

    Returns
    -------
    None
        Each correction is stored as it is made.
    """
    name = getpass.getuser() if reviewer is None else printable(reviewer).strip()
    if not name:
        raise InputError("The reviewer's name is empty. Give one with --as NAME.")
    review = ReviewState(*locate(study, out), name, independent)
    token = secrets.token_urlsafe(24)
    server = uvicorn.Server(
        uvicorn.Config(create_app(review, token), log_level="warning", ws="none")
    )
    faults: list[Exception] = []

    def load() -> None:
        try:
            review.load()
        except Exception as fault:
            faults.append(fault)
            server.should_exit = True

    # A trial's matrices are tiny: threads would only wait for each other.
    with _listen(port) as listener, threadpool_limits(1), suppress(KeyboardInterrupt):
        threading.Thread(target=load, daemon=True).start()
        address = f"http://{HOST}:{listener.getsockname()[1]}/?token={token}"
        say(f"Reviewing as {review.reviewer}. Every edit is saved at once; stop with Ctrl-C. Open:")
        print(address, flush=True)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run([listener])
    review.loading = False
    if faults:
        raise faults[0]


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((HOST, USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(0)
        raise InputError(f"Cannot listen on port {port}: {error}. Choose another --port.") from None
    # Connections inherit it. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
