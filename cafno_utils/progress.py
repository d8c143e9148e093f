"""Progress bars and notes that suit both a terminal and a notebook."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

from tqdm import tqdm

_QUIET = ContextVar("quiet", default=False)


def _aside() -> TextIO:
    """Standard error, except in a notebook, where Jupyter would paint it red like a failure."""
    return sys.stdout if type(sys.stderr).__module__.startswith("ipykernel") else sys.stderr


@contextmanager
def quietly(quiet: bool = True) -> Iterator[None]:
    """Hide bars and notes, but not warnings."""
    token = _QUIET.set(quiet or _QUIET.get())
    try:
        yield
    finally:
        _QUIET.reset(token)


def bar(*steps: Any, **options: Any) -> tqdm:
    return tqdm(*steps, file=_aside(), **options | ({"disable": True} if _QUIET.get() else {}))


def note(text: str) -> None:
    if not _QUIET.get():
        print(text, file=_aside())


def warn(text: str) -> None:
    print(f"{'warning':<8} {text}", file=_aside())
