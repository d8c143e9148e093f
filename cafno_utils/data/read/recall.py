"""Read a file for a model, in the way that the model's training file was read."""

from collections.abc import Iterator
from typing import Any

from cafno_utils.data.read.array import Contradiction
from cafno_utils.data.read.keys import OTHER_FILE
from cafno_utils.data.read.source import SIDES, Source
from cafno_utils.progress import note, quietly


def recall(
    file: Any, given: dict[str, Any], saved: dict[str, Any] | None, channels: tuple[int, int]
) -> Source:
    """The file under the `given` options, with the `saved` layout for those that are left out.

    A file may be laid out in another way than the training file. So several readings are tried,
    and the first that fits the model's `channels` and its grid wins, or else the nearest.
    """
    scored = bool(given.get("targets")) or given.get("target_time") is not None
    if saved is None:
        return Source(file, **given, inputs_only=not scored)

    def merit(source: Source) -> tuple[bool, ...]:
        stored = source.layout["stored"]
        fits = source.channels == channels[: 1 + scored] and len(stored) == len(saved["stored"])
        return fits, stored == saved["stored"]

    readings, faults = [], []
    for options in _attempts(saved, scored):
        try:
            with quietly():  # only the chosen reading is printed
                readings.append(Source(file, **options | given, inputs_only=not scored, like=saved))
        except ValueError as fault:
            faults.append(fault)
        if readings and all(merit(readings[-1])):
            break
    if not readings:
        raise next((fault for fault in faults if isinstance(fault, Contradiction)), faults[-1])
    source = max(readings, key=merit)
    note(str(source))
    return source


def _attempts(saved: dict[str, Any], scored: bool) -> Iterator[dict[str, Any]]:
    """Options to try, from the most alike to none at all."""
    keys: dict[str, Any] = {}
    times: dict[str, Any] = {}
    for side, time in zip(SIDES[: 1 + scored], ("input_time", "target_time"), strict=False):
        names = [facts["name"] for facts in saved[side]]
        if not any(map(OTHER_FILE.fullmatch, names)):  # those would be the training samples
            keys[side] = names
        for steps in filter(None, (facts["steps"] for facts in saved[side])):
            times[time] = slice(steps[0], steps[-1] + 1, steps[1] - steps[0] if steps[1:] else 1)
    fields = [facts for side in SIDES for facts in saved[side]]
    axes = ",".join(facts["axes"] for facts in fields)
    if all(facts.get("named") for facts in fields):  # the new file may name them in another order
        yield keys | times
    for words in dict.fromkeys([axes, axes.replace("n", "")]):  # one run has no axis of samples
        yield keys | times | {"axes": words}
    yield keys
    yield {}
