"""The `emgdecomp` command."""

import io
import logging
import os
import sys
from collections.abc import Sequence

from emgdecomp.cli.commands import app
from emgdecomp.errors import InputError, is_full_disk
from emgdecomp.progress import logger, say

BAD_INPUT = 2
INTERRUPTED = 130


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"Note: {record.getMessage()}")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Windows redirects in a code page.
    # HDF5 fails on a share without locks. It needs none, since files are only replaced whole.
    os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")
    handler = _Notices()
    logger.addHandler(handler)
    logger.propagate = False
    try:
        return app(arguments) or 0
    except InputError as error:
        say(f"Error: {error}")
        return BAD_INPUT
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = (
            "There is not enough free space on the disk, or in your quota. Make room"
            if is_full_disk(error)
            else "Check the path and its permissions, close the file in other programs"
        )
        say(f"Error: {place}{error.strerror or error}. {remedy}, and run the command again.")
        return BAD_INPUT
    except KeyboardInterrupt:
        say("Interrupted. What was finished is kept.")
        return INTERRUPTED
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
