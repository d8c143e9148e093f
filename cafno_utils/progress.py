"""Progress bars and notes that suit both a terminal and a notebook."""

import sys
from typing import Any, TextIO

from tqdm import tqdm


def _aside() -> TextIO:
    """Standard error, except in a notebook, where Jupyter would paint it red like a failure."""
    return sys.stdout if type(sys.stderr).__module__.startswith("ipykernel") else sys.stderr


def bar(*steps: Any, **options: Any) -> tqdm:
    return tqdm(*steps, file=_aside(), **options)


def note(text: str) -> None:
    print(text, file=_aside())
