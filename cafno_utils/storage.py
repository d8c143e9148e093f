"""Where the package keeps things between runs, and how it writes them without ever tearing one."""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedRandom, BytesIO
from pathlib import Path
from typing import IO

from platformdirs import user_cache_dir


def cache_dir(kind: str) -> Path:
    """This user's folder for `kind` ("data", "trials", ...); `CAFNO_CACHE` moves them all."""
    return Path(os.environ.get("CAFNO_CACHE") or user_cache_dir("cafno")) / kind


def digest(config: object) -> str:
    """A short stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()[:20]


def scratch_file(size: int) -> BufferedRandom:
    """A nameless file in the cache folder, with room for `size` bytes. The system frees its space
    when it is closed, or when the process ends in any way."""
    (folder := cache_dir("scratch")).mkdir(parents=True, exist_ok=True)
    if size > shutil.disk_usage(folder).free:
        raise ValueError(
            f"a scratch copy of the data needs {size / 2**30:,.1f} GiB free in {folder}: make "
            "room, or set CAFNO_CACHE to a folder on a larger disk"
        )
    return tempfile.TemporaryFile(dir=folder)


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds.
    It may be made a file or a folder."""
    path = Path(path)
    scratch, old = (path.with_name(f".cafno.{uuid.uuid4().hex}{path.suffix}") for _ in range(2))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        if scratch.is_dir() and path.is_dir():  # a folder cannot replace another in one move
            path.replace(old)
        scratch.replace(path)
    except OSError as error:
        raise OSError(f"{path} cannot be written: {error.strerror or error}") from error
    finally:
        for leftover in filter(Path.exists, (scratch, old)):
            (shutil.rmtree if leftover.is_dir() else os.remove)(leftover)


def write_with(path: str | Path, save: Callable[[IO[bytes]], object]) -> None:
    """Write what `save` puts in a buffer. Libraries report a full disk in obscure ways, or crash,
    so none of them gets the real file."""
    save(buffer := BytesIO())
    with atomic(path) as scratch:
        scratch.write_bytes(buffer.getbuffer())


def write_text(path: str | Path, text: str) -> None:
    """Write `text` whole or not at all, and as the same bytes on every platform."""
    write_with(path, lambda file: file.write(text.encode()))


def missing_extra(what: str, extra: str) -> ValueError:
    """The error for an optional dependency. cafno is not on PyPI, so its name installs nothing."""
    return ValueError(
        f'{what} needs the extra [{extra}]: in a clone of cafno, run pip install ".[{extra}]"'
    )
