import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import settings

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
