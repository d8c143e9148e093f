import re
from functools import partial
from importlib import import_module
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import torch

import cafno_utils as ca
from cafno_utils.data.pdes import heat, problem

ROOT = Path(__file__).parents[1]


def run_page(page, names):
    for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(example, names)


@pytest.mark.filterwarnings("ignore::UserWarning")  # neuraloperator's, about its own batches
def test_the_interface_page_runs(tmp_path, monkeypatch):
    pytest.importorskip("neuralop")
    monkeypatch.chdir(tmp_path)
    run_page("docs/interface.md", names := {})
    assert names["scores"]["val_l2"] < 0.5 and len(names["runs"]) == 4


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_notation_page_names_real_code():
    page = (ROOT / "docs" / "notation.md").read_text("utf-8")
    rows = re.findall(r"\| `(\w+)` \| `([\w/]+)\.py` \|", page)
    assert len(rows) >= 14
    for name, file in rows:
        assert hasattr(import_module("cafno_utils." + file.replace("/", ".")), name)


def test_the_problems_page_and_the_readme_run(monkeypatch):
    """At a size that takes seconds: fewer samples, frames of a shorter run, one epoch."""

    def smaller(make, **changes):
        return lambda problem, n, grid, **options: make(
            problem, 100, [16] * len(grid), **options | changes
        )

    monkeypatch.setattr(ca, "generate", smaller(ca.generate))
    monkeypatch.setattr(
        ca,
        "generate_trajectories",
        smaller(ca.generate_trajectories, T=0.2, solve_grid=24, cutoff=4),
    )
    monkeypatch.setattr(ca, "fit", partial(ca.fit, epochs=1, width=4))
    names = vars(problem) | vars(heat)  # what a new module in pdes/ would import
    for page in ("README.md", "docs/problems.md"):
        run_page(page, names)
    wave = torch.cos(torch.arange(8).double() * torch.pi / 4)[None, None]
    assert torch.allclose(names["Screened"]().solve(wave), wave / (1 + (0.2 * torch.pi) ** 2))


def test_the_data_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    a, u = np.random.default_rng(0).random((2, 12, 41, 41))
    scipy.io.savemat("darcy.mat", {"coeff": a, "sol": u})
    with h5py.File("big.h5", "w") as file:
        file["a"], file["u"] = a, u
    names = {"ca": ca}
    run_page("docs/data.md", names)
    assert names["data"].grid == (9, 9) and names["spectrum"].samples == 12
