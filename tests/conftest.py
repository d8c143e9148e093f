import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from cafno_utils.cli import main

ROOT = Path(__file__).parents[1]
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)  # the suite runs one process per core


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CAFNO_CACHE", os.fspath(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A copy of the project to edit. We stand in it, and new processes import its package."""
    copy = tmp_path / "clone"
    for name in ("cafno_utils", "notebooks", "figures", "results"):
        shutil.copytree(
            ROOT / name, copy / name, ignore=shutil.ignore_patterns(".*", "__pycache__")
        )
    shutil.copy(ROOT / ".gitignore", copy)
    monkeypatch.chdir(copy)
    monkeypatch.setenv("PYTHONPATH", os.fspath(copy))
    return copy


@pytest.fixture
def cafno(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder. Returns its JSON, or its error."""
    monkeypatch.chdir(tmp_path)

    def cafno(line, *more, fails=False):
        status = main([*line.split(), *map(str, more), "--json"])
        out, err = capsys.readouterr()
        if not fails:
            assert status == 0, err
            return json.loads(out)
        assert status != 0 and out == "" and err.count("cafno:") == 1
        assert err.splitlines()[-1].startswith("cafno: ")  # so it is one line
        return err.splitlines()[-1]

    return cafno
