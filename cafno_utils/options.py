"""Options are checked against their type annotations, by pydantic."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache, wraps
from inspect import signature
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

Real = float  # every float must be finite
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Natural = Annotated[int, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]
Points = Annotated[int, Field(ge=4)]
# Strict, so that the text "False" is not taken for True, nor "1" for a number.
RULES = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)


def plain(value: Any) -> Any:
    """NumPy's and torch's numbers as Python's own, and their arrays and any list as tuples."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(kind, config=RULES)


def checked(name: str, value: Any, kind: Any) -> Any:
    """`value` as the type `kind`, or an error of one line that names the option."""
    try:
        return _adapter(kind).validate_python(plain(value))
    except ValidationError as error:
        faults = (fault["msg"].removeprefix("Input should be ") for fault in error.errors())
        raise ValueError(
            f"{name} must be {' or '.join(dict.fromkeys(faults))}, not {value!r}"
        ) from None


@dataclass(frozen=True, kw_only=True)
class Options:
    """A dataclass whose fields are checked."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = checked(field.name, getattr(self, field.name), field.type)
            object.__setattr__(self, field.name, value)


def known_options[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make a misspelt option a `ValueError`, like all bad input, that lists the right ones."""

    @wraps(function)
    def call(*args: P.args, **options: P.kwargs) -> R:
        known = signature(function).parameters
        if unknown := options.keys() - known.keys():
            raise ValueError(f"unknown option {min(unknown)!r}; the options are {', '.join(known)}")
        return function(*args, **options)

    return call
