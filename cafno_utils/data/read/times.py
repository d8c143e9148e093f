"""The times of a labelled file: dates on any calendar, or plain numbers."""

from contextlib import suppress
from typing import Any

import numpy as np

UNEVEN = 0.15  # by which two steps may differ and count as equal, as months do


def as_dates(xarray: Any, points: Any) -> Any:
    """A coordinate in units such as "days since 2000", as dates. Files count from different days,
    and only dates can be compared. Units that xarray cannot read, such as months, stay numbers."""
    if " since " in str(points.attrs.get("units")):
        with suppress(ValueError, OverflowError):
            return xarray.coders.CFDatetimeCoder().decode(points).load()
    return points


def can_be_times(points: Any) -> bool:
    """Whether a coordinate holds numbers or dates, and not labels."""
    return bool(points.size) and hasattr(points.values.flat[0], "__sub__")


def intervals(times: np.ndarray) -> np.ndarray:
    """From each time to the next, in seconds if they are dates or durations."""
    steps = np.diff(times)
    if times.dtype.kind in "MmO":
        return steps.astype("m8[us]") / np.timedelta64(1, "s")
    return steps.astype(float)


def spacing(times: np.ndarray | None) -> float | None:
    """The usual interval. Numbers that only count the steps say nothing of it."""
    if times is None or len(times) < 2:
        return None
    steps = intervals(times)
    return None if times.dtype.kind in "iu" and (steps == 1).all() else float(np.median(steps))


def alike(a: Any, b: Any) -> Any:
    return np.abs(a - b) <= UNEVEN * np.abs(b)


def later(xarray: Any, times: np.ndarray, starts: Any, leads: Any, step: float | None) -> Any:
    """The times (starts, leads) that lie `leads` steps after the places `starts`.

    `step` is the length of the model's step, if that is known. Where it is the file's too, these
    are the file's own times, continued by the calendar if they follow it. If neither has a
    step, the result is None.
    """
    own = float(intervals(times).mean()) if len(times) > 1 else None
    if own is None or (step and not alike(spacing(times) or step, step)):
        return step and _plus(times[starts, None], np.asarray(leads) * step)
    places = np.add.outer(starts, leads)
    if (beyond := int(places.max()) + 1 - len(times)) > 0:
        times = np.append(times, _continued(xarray, times, beyond))
    inside = places.clip(0)
    return times[inside] if (places >= 0).all() else _plus(times[inside], (places - inside) * own)


def _continued(xarray: Any, times: np.ndarray, count: int) -> Any:
    dated = len(times) > 2 and times.dtype.kind in "MO"
    if rule := dated and xarray.infer_freq(xarray.DataArray(times)):
        own = getattr(times[-1], "calendar", None)  # only cftime's dates have one
        calendar = {"calendar": own or "standard", "use_cftime": bool(own)}
        return xarray.date_range(times[-1], periods=count + 1, freq=rule, **calendar)[1:]
    return _plus(times[-1:], np.arange(1, count + 1) * np.median(intervals(times)))


def _plus(times: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    if times.dtype.kind not in "MmO":
        return times + seconds
    spans = np.rint(seconds * 1e6).astype("m8[us]")
    return times + (spans.astype(object) if times.dtype.kind == "O" else spans)
