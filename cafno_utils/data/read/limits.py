"""The one size limit, checked from shapes alone so that a refusal is immediate."""

import os

DEFAULT_GIB = 4


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse `what` if its `size` in bytes is over the limit."""
    setting = os.environ.get("CAFNO_MAX_GIB") or DEFAULT_GIB
    try:
        limit = float(setting)
    except ValueError:
        raise ValueError(f"CAFNO_MAX_GIB must be a number, not {setting!r}") from None
    if size > limit * 2**30:
        raise ValueError(
            f"{what} needs {size / 2**30:,.2f} GiB and the limit is {limit:g} GiB: {remedy}, "
            "or raise CAFNO_MAX_GIB"
        )
