"""Missing points, such as land in a map of the sea. Inside the package they are always NaN."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

# Numbers that programs customarily write for "no value", often without declaring them.
SENTINELS = (-999, -9999, -99999, -32767, -32768, 1e20, -1e20, 1e30, -1e34, 9.969209968386869e36)
LIMITS = {"valid_min": [np.less], "valid_max": [np.greater], "valid_range": [np.less, np.greater]}
CONVENTIONS = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", *LIMITS)
APART = 10  # how many times the range of the real values a sentinel must lie from them


def over_grid(fields: Tensor) -> tuple[int, ...]:
    return tuple(range(2, fields.ndim))


def filled(fields: Tensor) -> Tensor:
    """Each missing point takes the mean of its own sample and channel, for a transform's sake."""
    if not fields.sum().isnan():  # the sum needs no mask as large as the data
        return fields
    return fields.where(~fields.isnan(), fields.nanmean(over_grid(fields), keepdim=True))


def is_sentinel(values: Tensor) -> Tensor:
    return torch.isin(values.float(), torch.tensor(SENTINELS, device=values.device))


def holes(fields: Tensor) -> Tensor:
    """The points (channels, *grid) that are NaN in every sample, or the same sentinel."""
    return always_nan(fields) | markers(fields)


def always_nan(fields: Tensor) -> Tensor:
    found = fields[0].isnan()
    return fields.isnan().all(0) if found.any() else found


def markers(fields: Tensor) -> Tensor:
    """The points that hold the same sentinel in every sample, far from the real values."""
    first = fields[0]
    found = torch.zeros_like(first, dtype=torch.bool)
    if (marked := is_sentinel(first)).any():
        marked &= (fields == first).all(0)
        for channel, points in enumerate(marked):
            real = fields[:, channel, ~points]
            real = real[real.isfinite()]
            low, high = real.aminmax() if real.numel() else (0, 0)
            apart = (first[channel] - low).abs() > APART * (high - low)
            found[channel] = points & apart & (high > low)
    return found


def declares_missing(attributes: dict[str, Any]) -> bool:
    return bool(attributes.keys() & {"_FillValue", "missing_value", *LIMITS})


def decoded(stored: np.ndarray, attributes: dict[str, Any]) -> np.ndarray:
    """Physical values, by the CF conventions of NetCDF and HDF5 files. It may change `stored`.

    Points that the attributes declare missing become NaN. A NaN that they do not declare then
    becomes Inf, so that the two can still be told apart.
    """

    def numbers(name: str) -> np.ndarray:
        """In the type of the values if they are floats: a float32 1e20 is not a float64 1e20."""
        values = np.ravel(attributes.get(name, []))
        return values.astype(stored.dtype if stored.dtype.kind in "fc" else float)

    fills = np.unique([*numbers("_FillValue"), *numbers("missing_value")])
    missing = [stored == fill for fill in fills[~np.isnan(fills)]]
    if attributes.get("_Unsigned") in ("true", b"true"):
        stored = stored.astype(stored.dtype.str.replace("i", "u"))
    physical = stored
    if packing(attributes):
        dtype = np.result_type(stored, np.float32, *packing(attributes))
        physical = np.multiply(stored, np.ravel(attributes.get("scale_factor", 1))[0], dtype=dtype)
        physical += np.ravel(attributes.get("add_offset", 0))[0]
    for name, tests in LIMITS.items():
        # Limits should have the stored type, but many packed files give physical ones, as floats.
        in_floats = np.ravel(attributes.get(name, [])).dtype.kind == "f"
        values = physical if in_floats and stored.dtype.kind != "f" else stored
        missing += [
            beyond(values, limit) for beyond, limit in zip(tests, numbers(name), strict=False)
        ]

    if declares_missing(attributes):
        physical = np.asarray(physical, np.result_type(physical, np.float32))
        if stored.dtype.kind == "f" and not np.isnan(fills).any():
            np.putmask(physical, np.isnan(physical), np.inf)
    for points in missing:
        np.putmask(physical, points, np.nan * physical.dtype.type(1))
    return physical


def packing(attributes: dict[str, Any]) -> list[np.ndarray]:
    """The scale and the offset, if there are any. Physical values have their type."""
    return [np.ravel(attributes[n]) for n in ("scale_factor", "add_offset") if n in attributes]
