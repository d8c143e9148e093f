"""Progress bars that suit both a terminal and a notebook."""

import sys
from typing import Any

from tqdm import tqdm


def bar(*steps: Any, **options: Any) -> tqdm:
    """`tqdm`, on standard output in a notebook, where Jupyter paints standard error red."""
    in_notebook = "ipykernel" in sys.modules
    return tqdm(*steps, file=sys.stdout if in_notebook else sys.stderr, **options)
