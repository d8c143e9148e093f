"""What each channel of a side is: which array, which time step and which component."""

from cafno_utils.data.read.fields import Field

Slot = tuple[object, int | None, int]


def slots(side: list[Field]) -> list[Slot]:
    return [
        (field.identity, step if "t" in field.axes else None, component)
        for field in side
        for step in field.steps
        for component in range(field.channels // len(field.steps))
    ]


def imaginary_channels(side: list[Field]) -> tuple[int, ...]:
    flags = [field.is_complex and i % 2 for field in side for i in range(field.channels)]
    return tuple(channel for channel, flag in enumerate(flags) if flag)


def feedback_of(inputs: list[Field], targets: list[Field]) -> dict[int, int] | None:
    """As `frames.feedback`, if the targets are later steps of the inputs and bring all of them up
    to date."""
    last = {field.identity: field.steps[-1] for field in inputs if "t" in field.axes}
    leads = {field.steps[-1] - last[field.identity] for field in targets if field.identity in last}
    if len(leads) != 1 or (lead := leads.pop()) < 1:
        return None
    places = {slot: place for place, slot in enumerate(slots(inputs) + slots(targets))}
    wanted = {j: (f, t + lead, c) for j, (f, t, c) in enumerate(slots(inputs)) if t is not None}
    if not set(wanted.values()) <= places.keys():
        return None
    return {j: places[slot] for j, slot in wanted.items()}
