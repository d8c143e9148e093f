"""Options as dataclass fields, each annotated with the rule that checks and tidies its value."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from operator import index
from typing import Annotated, Any, get_args


@dataclass(frozen=True)
class Rule:
    wanted: str
    holds: Callable[[Any], bool]
    tidy: Callable[[Any], Any] = float  # so that 1 and 1.0, or a list and a tuple, hash alike

    def __call__(self, name: str, value: Any) -> Any:
        with suppress(TypeError, ValueError, OverflowError):
            if self.holds(value):
                return self.tidy(value)
        raise ValueError(f"{name} must be {self.wanted}, not {value!r}")


def whole(least: int) -> Rule:
    return Rule(f"a whole number, at least {least}", lambda n: index(n) >= least, int)


def one_of(*choices: Any) -> Rule:
    return Rule(f"one of {choices}", choices.__contains__, type(choices[0]))


def numbers(wanted: str, holds: Callable[[Any], bool]) -> Rule:
    return Rule(
        wanted, lambda x: all(map(math.isfinite, x)) and holds(x), lambda x: tuple(map(float, x))
    )


Real = Annotated[float, Rule("a finite number", math.isfinite)]
Positive = Annotated[float, Rule("a positive number", lambda x: 0 < x < math.inf)]
NonNegative = Annotated[float, Rule("zero or a positive number", lambda x: 0 <= x < math.inf)]
Count = Annotated[int, whole(1)]
Points = Annotated[int, whole(4)]


@dataclass(frozen=True, kw_only=True)
class Options:
    def __post_init__(self) -> None:
        for field in fields(self):
            value, rule = getattr(self, field.name), get_args(field.type)[1]
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, rule(field.name, value))
