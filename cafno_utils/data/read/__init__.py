"""Users' files, in any layout. docs/data.md lists the formats."""

from typing import Any

from cafno_utils.data.pairs import Pairs
from cafno_utils.data.read.keys import Keys
from cafno_utils.data.read.naming import Time
from cafno_utils.data.read.source import Source
from cafno_utils.options import known_options

__all__ = ["load", "stream"]

stream = Source


@known_options
def load(
    path: Any,
    *,
    inputs: Keys = None,
    targets: Keys = None,
    axes: str | None = None,
    input_time: Time = None,
    target_time: Time = None,
    slide: int | None = None,
    stride: int = 1,
    samples: int | None = None,
    drop_endpoint: str | None = None,
) -> Pairs:
    """Read pairs of fields from a file, and print how it was read to standard error.

    `path` may also be a folder, a pattern or a list of files, one for each run, or an
    `xarray.Dataset`.

    `inputs` and `targets` are keys. Several become channels, and `FILE` or `FILE:KEY` names
    another file. By default the first axis is samples and the others are space. Otherwise:

    - `axes="ntxc"`: a letter for each axis; n samples, t time, c channels, x, y, z space.
    - `input_time=0`, `target_time=-1`: an index or a slice ("0:10"); steps become channels.
    - `slide=1`: move those steps along each trajectory, making a pair at every position.
    - `stride=2`: keep every second grid point. `samples=100`: keep the first hundred pairs.
    - `drop_endpoint="xy"`: drop the last point of periodic axes on which it repeats the first.
    """
    return stream(**locals()).pairs()
