"""Axes are named by a word, a letter each: n samples, t time, c channels, and x, y, z space."""

from collections.abc import Sequence
from itertools import product

from cafno_utils.data.read.array import Shape

SPACE = "xyz"
FEW = 4  # an axis this short is more likely channels than space or time
COMMON = [
    f"n{before}{SPACE[:dim]}{after}"
    for after, before in product(["", "c", "t"], ["", "t", "c"])
    for dim in (1, 2, 3)
    if not before or before != after
]


def parse(axes: str | None) -> list[str]:
    words = (axes or "").lower().replace(",", " ").split()
    for word in words:
        if set(word) - set("ntcxyz") or any(word.count(letter) > 1 for letter in "ntxyz"):
            raise ValueError(
                f"--axes {word} must name each axis once, by one of the letters n (samples), "
                "t (time), c (channels) and x, y, z (space)"
            )
    return words


def plain(shape: Shape) -> str | None:
    """Samples, then space; a second or last axis of length 1 is the channel."""
    before = "c" * (len(shape) > 2 and shape[1] == 1)
    after = "c" * (len(shape) > 1 + len(before) and shape[-1] == 1)
    dim = len(shape) - 1 - len(before + after)
    return f"n{before}{SPACE[:dim]}{after}" if 0 <= dim <= 3 else None


def grid_of(word: str, shape: Shape) -> Shape:
    return tuple(shape[word.index(letter)] for letter in SPACE if letter in word)


def suggest(shapes: Sequence[Shape], timed: bool = False) -> str:
    """The likeliest options that put all these arrays on one grid, or "" if none do."""

    def oddness(word: str, shape: Shape) -> float:
        misfits = sum((n <= FEW) != (a == "c") for a, n in zip(word[1:], shape[1:], strict=True))
        return misfits + 0.1 * len(set(grid_of(word, shape)))

    readings = []  # for each array, its likeliest word on each grid that it could have
    for shape in shapes:
        words = [w for w in COMMON if len(w) == len(shape) and ("t" in w or not timed)]
        words.sort(key=lambda word: oddness(word, shape))
        readings.append({grid_of(word, shape): word for word in reversed(words)})
    options = [
        [reading[grid] for reading in readings]
        for grid in reversed(readings[0])
        if all(grid in reading for reading in readings)
    ]
    if not options:
        return ""
    best = min(options, key=lambda words: sum(map(oddness, words, shapes)))
    times = " --input-time 0" * ("t" in best[0]) + " --target-time -1" * ("t" in best[-1])
    return f"--axes {','.join(dict.fromkeys(best))}{times}"
