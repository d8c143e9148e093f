"""Decide what each axis of each array is, or say which option would settle it."""

from dataclasses import replace
from typing import Any

from cafno_utils.data.pairs import could_be_parameters
from cafno_utils.data.read.array import Array, Contradiction, Shape
from cafno_utils.data.read.axes import SPACE, parse, plain, suggest
from cafno_utils.data.read.fields import Field
from cafno_utils.data.read.keys import Found
from cafno_utils.data.read.runs import require_same_numbers, settled

Time = int | str | slice | None
TIME_OPTIONS = ("--input-time", "--target-time")
# For each axis of the grid: its dimension's name, and its first and last coordinate if known.
Frame = list[tuple[str, Any]]
OFFSET = 1.5  # cells by which the ends of two grids on one domain may differ


def _steps(time: Time, count: int, option: str) -> range:
    """The steps that an index or a slice, such as -1 or "0:10", picks out of `count`."""
    try:
        if isinstance(time, str) and ":" in time:
            time = slice(*(int(part) if part else None for part in time.split(":")))
        if isinstance(time, slice):
            steps = range(count)[time]
            # Python would clip a slice that runs over the end, and silently give fewer channels.
            if steps and steps.step > 0 and max(time.stop or 0, -(time.start or 0)) <= count:
                return steps
        else:
            first = range(count)[int(str(time))]
            return range(first, first + 1)
    except (IndexError, TypeError, ValueError):
        pass
    raise ValueError(
        f"{option} must be an index or a rising slice (such as 0, -1 or 0:10) within the "
        f"{count} time steps that there are"
    )


def _given(words: list[str], ranks: list[list[int]]) -> list[str | None]:
    """The word for each array, if any. `ranks` has each side's numbers of axes."""
    flat = [rank for side in ranks for rank in side]
    enough = len(words) == len(flat) if len(ranks) > 1 else len(words) > max(2, len(flat))
    if enough and list(map(len, words))[: len(flat)] == flat:
        return [*words[: len(flat)]]
    return [
        fitting[-side] if (fitting := [word for word in words if len(word) == rank]) else None
        for side, of_side in enumerate(ranks)
        for rank in of_side
    ]


def _with_runs_settled(
    found: list[list[Found]], words: list[str]
) -> tuple[list[Array], list[str | None]]:
    """The arrays and their given words. Those may describe a stack of runs, or each run."""
    arrays = [item.array for side in found for item in side]
    require_same_numbers(arrays)
    outer = _given(words, [[len(item.array.shape) for item in side] for side in found])
    inner = _given(words, [[len(i.array.shape) - bool(i.array.runs) for i in s] for s in found])
    of_runs = len(set(inner) - {None}) > len(set(outer) - {None})
    given, each = inner if of_runs else outer, list[str | None]()
    for array, word in zip(arrays, given, strict=True):
        if not array.runs or (word and not of_runs):
            each.append(None)
        else:
            each.append(word or (array.axes and array.axes[1:]))
    arrays = settled(arrays, each)
    return arrays, [
        array.axes if word and own else word
        for array, word, own in zip(arrays, given, each, strict=True)
    ]


def frame_of(field: Field) -> Frame | None:
    """Its grid as it is read, if that has names."""
    frame = []
    for letter in field.space if field.array.dims else ():
        extent = field.array.extent(axis := field.axes.index(letter))
        turned = letter in field.flipped
        frame.append((field.array.dims[axis], extent[::-1] if extent and turned else extent))
    return frame or None


def _in_frame(array: Array, frame: Frame) -> Array:
    """A labelled array, with each space axis lettered as `frame` has the one of that name."""
    letters = {name: letter for (name, _), letter in zip(frame, SPACE, strict=False)}
    pairs = list(zip(array.dims, array.axes or "", strict=False))
    if not pairs or any(letter in SPACE and dim not in letters for dim, letter in pairs):
        return array
    return replace(array, axes="".join(letters[dim] if a in SPACE else a for dim, a in pairs))


def _flips(field: Field, frame: Frame, cells: list[int]) -> str:
    """The axes whose coordinates run against those of `frame`, as latitude often does."""
    flipped = ""
    for letter, (dim, ours) in zip(field.space, frame_of(field) or [], strict=False):
        if (axis := SPACE.index(letter)) >= len(frame) or not ours or not frame[axis][1]:
            continue
        name, theirs = frame[axis]
        room = (
            OFFSET * abs(theirs[1] - theirs[0]) / max(1, min(cells[axis], field.length(letter)) - 1)
        )
        apart = max(abs(a - b) for a, b in zip(sorted(ours), sorted(theirs), strict=True))
        if dim == name and apart > room:
            raise Contradiction(
                f"{field.found.key} has {dim} from {ours[0]:g} to {ours[1]:g}, and it should run "
                f"from {theirs[0]:g} to {theirs[1]:g}: the fields must cover the same domain"
            )
        flipped += letter * ((ours[1] > ours[0]) != (theirs[1] > theirs[0]))
    return flipped


def _beside(shape: Shape, count: int, grid: list[int]) -> str | None:
    """The axes of an input that is not on the grid, if it can only be parameters or a row."""
    long = [n for n in shape if n > 1]
    if shape[0] == 1 and len(shape) == 2 and long == grid and long != [count]:
        return "cx"  # MATLAB's way to save one field
    if not long:
        return "c" * len(shape)
    if count not in shape or (shape[0] != count and long == grid):
        return None
    axis = shape.index(count)
    others = [n for i, n in enumerate(shape) if i != axis and n > 1]
    if len(others) > 1 or (others and not could_be_parameters(others[0], grid)):
        return None
    return "c" * axis + "n" + "c" * (len(shape) - axis - 1)


def name_fields(
    found: list[list[Found]], axes: str | None, times: list[Time], like: dict[str, Any]
) -> list[list[Field]]:
    """Name every axis and pick the time steps. `like` may be the layout of a model's own data."""
    items = [item for side in found for item in side]
    shapes = [item.array.shape for item in items]
    listed = ", ".join(dict.fromkeys(f"{item.key} {item.array.shape}" for item in items))

    def unsettled(problem: str, timed: bool = False) -> ValueError:
        options = suggest(shapes, timed) if len(found) > 1 else ""
        advice = f"for example {options}" if options else "with --axes (letters n, t, c, x, y, z)"
        return ValueError(f"{problem}; if an axis is time or channels, name it: {advice}")

    words = parse(axes)
    ranks = {len(item.array.shape) - less for item in items for less in (0, bool(item.array.runs))}
    unused = [word for word in words if len(word) not in ranks]
    if unused and len(found) > 1:  # when only inputs are read, the targets' word may be spare
        raise ValueError(f"--axes {unused[0]} has {len(unused[0])} letters, unlike any of {listed}")

    arrays, given = _with_runs_settled(found, words)
    fields = []
    for item, array, word in zip(items, arrays, given, strict=True):
        if (word := word or array.axes) is None and (word := plain(array.shape)) is None:
            if array.shape:
                raise unsettled(f"{item.key} {array.shape} is not samples on a 1D, 2D or 3D grid")
            word = ""
        fields.append(Field(item._replace(array=array), word))
    sides = [fields[: len(found[0])], fields[len(found[0]) :]][: len(found)]

    main = max(fields, key=lambda field: (len(field.space), field.array.size // field.length("n")))
    if len(sides) > 1 and sides[1][0].space and main.array.shape[1:] == (sides[1][0].length("n"),):
        main = sides[1][0]  # the other may be a row of parameters, one for each sample
    _settle_parameters(sides[0], main)
    _align(fields, given, main, like)
    for side, (fields_of_side, time) in enumerate(zip(sides, times, strict=False)):
        option = TIME_OPTIONS[side]
        _pick_steps(fields_of_side, time, option)
        if time is not None and not any("t" in field.axes for field in fields_of_side):
            raise unsettled(f"{option} needs a time axis among {listed}", timed=side == 0)

    space = main.space
    for field in fields:
        # A number per sample, or a field that its file calls constant along an axis, is repeated.
        repeats = not field.space or field.array.axes is not None
        if not (field.space == space or (repeats and field.space.items() <= space.items())):
            raise unsettled(f"the arrays must share a grid, but they are {listed}")
    if not space and not like:
        raise ValueError(f"{listed}: no axis is space (x, y or z); name the axes with --axes")
    if len({field.length("n") for field in fields if "n" in field.axes}) > 1:
        raise ValueError(
            f"the arrays hold unequal numbers of samples: {listed}; if samples are not the first "
            "axis, name the axes, as in --axes xn"
        )
    inputs, *targets = ([(field.identity, field.steps) for field in side] for side in sides)
    if [inputs] == targets:
        raise unsettled(
            f"inputs and targets are the same values of {listed}: give --targets another key or "
            "file, or --target-time another step",
            timed=True,
        )
    return sides


def _settle_parameters(inputs: list[Field], main: Field) -> None:
    count, grid = main.length("n"), list(main.space.values())
    letters = "".join(letter for letter in main.axes if letter in SPACE)
    stored = tuple(map(main.length, letters))
    for field in inputs:
        misfit = field.space != main.space or field.length("n") != count
        if misfit and field.length("t") == 1 and field.array.axes is None and field.axes:
            word = _beside(field.array.shape, count, grid)
            if word is None and field.array.shape == stored != (count,) and len(inputs) > 1:
                word = letters  # one field for all the samples, such as a potential
            field.axes = word if word and "n" in field.axes else field.axes


def _align(fields: list[Field], given: list[str | None], main: Field, like: dict[str, Any]) -> None:
    """Put labelled arrays in one order and direction: the model's, or else that of `main`."""
    frame = like.get("frame") or frame_of(main) or []
    cells = like["stored"] if like.get("frame") else list(main.space.values())
    for field, word in zip(fields, given, strict=True):
        if word is None and field.array.dims and field.array.axes:
            field.found = field.found._replace(array=_in_frame(field.array, frame))
            field.axes = field.array.axes
        field.flipped = _flips(field, frame, cells)


def _pick_steps(fields: list[Field], time: Time, option: str) -> None:
    for field in fields:
        if "t" in field.axes and time is not None:
            field.steps = _steps(time, field.length("t"), f"{option} {time}")
        elif field.length("t") > 1:
            raise ValueError(
                f"{field.found.key} has {field.length('t')} time steps: choose with {option}, as "
                "in --input-time 0 --target-time -1, or --input-time 0 --target-time 1 --slide 1"
            )
