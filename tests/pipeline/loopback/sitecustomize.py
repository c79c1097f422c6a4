"""Keeps the Dask processes that tests start on the loopback interface."""

import sys


def stay_on_loopback(event, arguments):
    internet = event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple)
    if internet and arguments[1][0] not in ("127.0.0.1", "::1", "localhost"):
        raise RuntimeError(f"{event} to {arguments[1]} would leave the loopback interface")


sys.addaudithook(stay_on_loopback)
