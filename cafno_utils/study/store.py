"""This user's finished trials, a file each, and the tables of trials that are published."""

import json
import time
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from cafno_utils.storage import cache_dir, write_text
from cafno_utils.study.trial import Record

FORMAT = 1


class Store:
    """Records by key. Those written before the time `since` count as missing."""

    def __init__(self, since: float = 0) -> None:
        self.folder, self.since = cache_dir("trials"), since

    def get(self, key: str) -> Record | None:
        try:
            stored = json.loads((self.folder / f"{key}.json").read_bytes())
            current = stored["format"] == FORMAT and stored["written"] >= self.since
            return stored["record"] if current else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):  # damaged: it is run again
            return None

    def put(self, key: str, config: Record, record: Record) -> None:
        stored = {"format": FORMAT, "written": time.time(), "config": config, "record": record}
        write_text(self.folder / f"{key}.json", json.dumps(stored))


def read_rows(path: Path) -> list[Record]:
    rows = [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
    if any(row.get("format") != FORMAT for row in rows):
        raise ValueError(f"{path} is not a table of trials in format {FORMAT}: upgrade cafno")
    return rows


def write_rows(path: Path, rows: Iterable[Record]) -> None:
    lines = (json.dumps({"format": FORMAT} | row, separators=(",", ":")) + "\n" for row in rows)
    write_text(path, "".join(lines))


def read_table(path: Path) -> pd.DataFrame:
    return pd.DataFrame(read_rows(path))
