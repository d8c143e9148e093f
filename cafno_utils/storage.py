"""Where the package keeps things between runs, and how it writes them without ever tearing one."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_dir


def cache_dir(kind: str) -> Path:
    """This user's folder for `kind` ("data", "trials", ...); `CAFNO_CACHE` moves them all."""
    return Path(os.environ.get("CAFNO_CACHE") or user_cache_dir("cafno")) / kind


def digest(config: object) -> str:
    """A short stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()[:20]


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".cafno.{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    """Write `text` whole or not at all, and as the same bytes on every platform."""
    with atomic(path) as scratch:
        scratch.write_bytes(text.encode())


def missing_extra(what: str, extra: str) -> ValueError:
    """The error for an optional dependency. cafno is not on PyPI, so its name installs nothing."""
    return ValueError(
        f'{what} needs the extra [{extra}]: in a clone of cafno, run pip install ".[{extra}]"'
    )
