"""A file that is read for a model must agree with the file that the model was trained on."""

import re
from typing import Any

from cafno_utils.data.read.array import Contradiction
from cafno_utils.data.read.fields import Field
from cafno_utils.data.read.times import alike, spacing


def require_order(given: list[str], known: list[str], side: str) -> None:
    """New names are taken in their order. A known one in another's place is a mistake."""
    if any(a != b and a in known for a, b in zip(given, known, strict=False)):
        raise Contradiction(
            f"the model's {side} are {', '.join(known)}, in that order, but here they are "
            f"{', '.join(given)}: give each array its place"
        )


def _plain_units(units: str) -> str:
    """One spelling for the commonest variants, such as K and kelvin, or m/s and m s**-1."""
    units = re.sub(r"/\s*([a-z]+)(\d?)", lambda m: f"{m[1]}-{m[2] or 1}", units.lower())
    return re.sub(r"deg(rees?)?|(?<=k)elvin|(?<=c)elsius|[°_\s*^.]", "", units)


def _require_units(field: Field, facts: dict[str, Any]) -> None:
    ours, theirs = field.array.attrs.get("units"), facts.get("attrs", {}).get("units")
    if ours and theirs and _plain_units(ours) != _plain_units(theirs):
        raise Contradiction(
            f"{field.found.name} has the units {ours!r}, and the model was trained on {theirs!r}: "
            "convert the values, or if the units are the same, spell them alike"
        )


def _require_spacing(fields: list[Field], theirs: float | None) -> None:
    """A single frame is a good start for a model, however far the next one is."""
    steps = {step for field in fields if "t" in field.axes for step in field.steps}
    for field in fields if len(steps) > 1 else ():
        if theirs and (ours := spacing(field.times)) and not alike(ours, theirs):
            raise Contradiction(
                f"the time steps of {field.found.name} are {ours / theirs:.3g} times as long as "
                "those that the model was trained on"
            )


def follow_model(sides: list[list[Field]], layout: dict[str, Any]) -> None:
    """Put known fields in the order of a model's `layout`, and give them its complex parts."""
    for fields, side in zip(sides, ("inputs", "targets"), strict=False):
        names = [facts["name"] for facts in layout[side]]
        if {field.found.name for field in fields} == set(names):
            fields.sort(key=lambda field: names.index(field.found.name))
        require_order([field.found.name for field in fields], names, side)
        for field, facts in zip(fields, layout[side], strict=False):
            _require_units(field, facts)
            field.was_complex = facts.get("complex", False)
    _require_spacing([field for side in sides for field in side], layout.get("spacing"))
