"""Progress bars and notices, on standard error."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False)
logger = logging.getLogger("emgdecomp")
notice = logger.warning

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def _show_unless_collected(record: logging.LogRecord) -> bool:
    notices = _collected.get()
    if notices is not None:
        notices.append(record.getMessage())
    return notices is None


logger.addFilter(_show_unless_collected)


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    """Hold back this thread's notices, for the caller to store or pass on."""
    notices: list[str] = []
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


def printable(text: object) -> str:
    """Users' text without the control characters that a terminal would act on."""
    return "".join(c if c.isprintable() or (c.isspace() and c != "\r") else "?" for c in str(text))


def say(message: str) -> None:
    """Tell what is being done."""
    console.print(printable(message), soft_wrap=True)


def say_redoing(action: str, reasons: Mapping[str, str]) -> list[str]:
    """Say which things are done and why, a line for each reason. Return those that have one."""
    names = defaultdict(list)
    for name, reason in reasons.items():
        if reason:
            names[reason].append(name)
    for reason, alike in names.items():
        shown = ", ".join(alike[:6]) + (f" and {len(alike) - 6} more" if len(alike) > 6 else "")
        say(f"{action} {shown}: {reason}.")
    return [name for name, reason in reasons.items() if reason]


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of steps done so far."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    shown = (console.is_terminal or console.is_jupyter) and not console.quiet
    with Progress(*columns, console=console, transient=True, disable=not shown) as bar:
        task = bar.add_task(printable(description), total=total)
        yield lambda done: bar.update(task, completed=done)
