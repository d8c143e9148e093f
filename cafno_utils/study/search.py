"""Tuning that follows the validation error, so that no end of a fixed range can bind."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

Options = dict[str, Any]
Values = dict[str, Sequence[float]]
# For options, in the label of an arm.
WORDS = {"modes": "box", "layers": "levels", "batch_size": "batch", "weight_decay": "decay"}


@dataclass(frozen=True)
class Search:
    """For one baseline. `first` is its first guess, and `ladders` has the values that some of
    those options may take, in order. With a `grid`, it first tries every combination of those
    values, since an error may have more than one valley."""

    name: str
    first: Options
    ladders: Values
    grid: Values = field(default_factory=dict)

    def label(self, setting: Options) -> str:
        values = (f"{WORDS.get(option, option)} {setting[option]:g}" for option in self.ladders)
        return ", ".join([self.name, *values])

    def _combined(self, values: Values) -> dict[str, Options]:
        every = (self.first | dict(zip(values, v, strict=True)) for v in product(*values.values()))
        return {self.label(setting): setting for setting in every}

    def arms(self) -> dict[str, Options]:
        """Every setting that it could come to."""
        return self._combined(self.ladders)

    def path(self, errors: dict[str, float]) -> Iterator[str]:
        """The arms that it tries, as far as the first whose error is not known yet. It may come
        to an arm of the grid again.

        From its best guess, it takes one option at a time, and climbs that ladder for as long as
        the error falls. If the first step up is no gain, it goes down instead.
        """
        guesses = self._combined(self.grid)
        yield from guesses
        if not guesses.keys() <= errors.keys():
            return
        best = guesses[min(guesses, key=errors.__getitem__)]
        for option, ladder in self.ladders.items():
            start = ladder.index(best[option])
            for values in (ladder[start + 1 :], ladder[:start][::-1]):
                for value in values:
                    yield (label := self.label(setting := best | {option: value}))
                    if label not in errors:
                        return
                    if not errors[label] < errors[self.label(best)]:
                        break
                    best = setting
                if best[option] != ladder[start]:
                    break


def least_errors(rows: Sequence[Options], problem: str) -> dict[str, float]:
    """Each arm's least validation error on the first seed. A failed trial loses to any other."""
    return {
        row["arm"]: math.inf if row["failure"] else min(row["val_error"])
        for row in rows
        if row["problem"] == problem and row["seed"] == 0
    }
