"""Tuning that follows the validation error, so that no end of a fixed range can bind."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

Options = dict[str, Any]
WORDS = {"modes": "box", "weight_decay": "decay"}  # for options, in the label of an arm


@dataclass(frozen=True)
class Search:
    """For one baseline. `first` is its first guess, and `ladders` has the values that some of
    those options may take, in order."""

    name: str
    first: Options
    ladders: dict[str, Sequence[float]]

    def label(self, setting: Options) -> str:
        values = (f"{WORDS.get(option, option)} {setting[option]:g}" for option in self.ladders)
        return ", ".join([self.name, *values])

    def arms(self) -> dict[str, Options]:
        """Every setting that it could come to."""
        every = (dict(zip(self.ladders, v, strict=True)) for v in product(*self.ladders.values()))
        return {self.label(setting): self.first | setting for setting in every}

    def path(self, errors: dict[str, float]) -> Iterator[str]:
        """The arms that it tries, as far as the first whose error is not known yet.

        It takes one option at a time, and climbs that ladder for as long as the error falls. If
        the first step up is no gain, it goes down instead.
        """
        best = self.first
        yield self.label(best)
        for option, ladder in self.ladders.items() if self.label(best) in errors else ():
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
