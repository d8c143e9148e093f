"""Read a file for a model, in the way that the model's training file was read."""

from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any

from cafno_utils.data.read.keys import OTHER_FILE
from cafno_utils.data.read.source import SIDES, Source
from cafno_utils.progress import note


def recall(
    file: Path, given: dict[str, Any], saved: dict[str, Any] | None, channels: tuple[int, int]
) -> Source:
    """The file under the `given` options, with the `saved` layout for those that are left out.

    A file may be laid out in another way than the training file. So the given options are also
    tried alone, and win if only they fit the model's `channels`, or its grid.
    """
    scored = bool(given.get("targets")) or given.get("target_time") is not None
    if saved is None:
        return Source(file, **given, inputs_only=not scored)
    readings, faults = [], []
    for options in (_options(saved, scored) | given, given):
        try:
            with redirect_stderr(StringIO()):  # only the chosen reading is printed
                readings.append(Source(file, **options, inputs_only=not scored))
        except ValueError as fault:
            faults.append(fault)
    if not readings:
        raise faults[-1]

    def merit(source: Source) -> tuple[bool, ...]:
        stored = source.layout["stored"]
        fits = source.channels == channels[: 1 + scored] and len(stored) == len(saved["stored"])
        return fits, stored == saved["stored"]

    source = max(readings, key=merit)
    for fields, side in zip(source.sides, SIDES, strict=False):
        names = [facts["name"] for facts in saved[side]]
        _require_order([field.found.name for field in fields], names, side)
        if {field.found.name for field in fields} == set(names):
            fields.sort(key=lambda field: names.index(field.found.name))
    note(str(source))
    return source


def _options(saved: dict[str, Any], scored: bool) -> dict[str, Any]:
    options: dict[str, Any] = {}
    words: list[str] = []
    for side, time in zip(SIDES[: 1 + scored], ("input_time", "target_time"), strict=False):
        names = [facts["name"] for facts in saved[side]]
        if not any(map(OTHER_FILE.fullmatch, names)):  # those would be the training samples
            options[side] = names
        words += dict.fromkeys(facts["axes"] for facts in saved[side])
        for steps in filter(None, (facts["steps"] for facts in saved[side])):
            options[time] = slice(steps[0], steps[-1] + 1, steps[1] - steps[0] if steps[1:] else 1)
    return options | {"axes": ",".join(words)}


def _require_order(given: list[str], known: list[str], side: str) -> None:
    """New names are taken in their order. A known one in another's place is a mistake."""
    misplaced = [a for a, b in zip(given, known, strict=False) if a != b and a in known]
    if misplaced and set(given) != set(known):
        raise ValueError(
            f"the model's {side} are {', '.join(known)}, in that order, but here they are "
            f"{', '.join(given)}: give each array its place"
        )
