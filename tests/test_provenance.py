"""Stored results know the code that made them."""

import json
import subprocess
import sys

import pytest

from cafno_utils import provenance
from cafno_utils.data.pdes.burgers import Burgers
from cafno_utils.data.pdes.heat import Heat
from cafno_utils.storage import cache_dir
from cafno_utils.study import runner, trial
from cafno_utils.study.studies import STUDIES

OPTIMISER = "cafno_utils.training.precondition"


def after(module, old, new, problem=Burgers):
    """Whether this edit changes the code of a trial on `problem`."""
    source = provenance.SOURCES[module]
    assert old.encode() in source
    edited = provenance.SOURCES | {module: source.replace(old.encode(), new.encode())}
    roots = trial._measure, problem
    return provenance.fingerprint(*roots, sources=edited) != provenance.fingerprint(*roots)


@pytest.mark.parametrize(
    ("module", "old", "new"),
    [
        (OPTIMISER, "MEMORY = 0.6", "MEMORY = 0.7"),
        (OPTIMISER, "torch.optim.AdamW", "torch.optim.Adam"),
        (OPTIMISER, "import torch\n", "import torch\ntorch.set_flush_denormal(True)\n"),
        ("cafno_utils.training.parts.symmetries", "< 0.5)", "< 0.4)"),
        ("cafno_utils.model.fused", "y + r", "y - r"),  # reached through its module
        ("cafno_utils.kernels.cpu", "dW +=", "dW -="),  # a module handed over as a value
        ("cafno_utils.kernels.gpu", "PROGRAMS", "WORKERS"),  # imported inside a function
        ("cafno_utils.training.loop", "import partial", "import reduce as partial"),
        ("cafno_utils.data.pdes.stepping", "def march", "def stride"),  # the solver's base class
        ("cafno_utils.data.pdes.problem", "T: Positive", "T: Count"),  # a field's rule
        ("cafno_utils.data.metrics", ".mean()", ".median()"),
    ],
)
def test_an_edit_that_can_change_a_result_changes_the_code(module, old, new):
    assert after(module, old, new)


@pytest.mark.parametrize(
    ("module", "old", "new"),
    [
        (OPTIMISER, "# the share of H", "# how much of H"),
        (OPTIMISER, "One step. The gradients", "A step. The gradients"),
        (OPTIMISER, "Adam scales each coordinate", "Adam rescales each coordinate"),
        (OPTIMISER, "\n", "\r\n"),
        (OPTIMISER, "MEMORY = 0.6", "def unused(): ...\nMEMORY = (\n0.60)"),
        (OPTIMISER, "closure: Any = None) -> Any", "closure: object = None) -> object"),
        ("cafno_utils.training.task", "nothing to learn", "there is nothing to learn"),
        ("cafno_utils.model.files", "mask.clone()", "mask.detach()"),
        ("cafno_utils.plots.style", '"font.size"', '"font.weight"'),
        ("cafno_utils.progress", "sys.stdout", "sys.stderr"),
        ("cafno_utils.study.studies", "one_d(80)", "one_d(90)"),
        ("cafno_utils.data.pdes.darcy", "def solve", "def unravel"),  # another problem's solver
    ],
)
def test_an_edit_that_cannot_change_a_result_leaves_it(module, old, new):
    assert not after(module, old, new)


def test_a_solver_counts_only_for_its_own_problem():
    edit = "cafno_utils.data.pdes.burgers", "nu: Positive = 0.1", "nu: Positive = 0.2"
    assert after(*edit, Burgers) and not after(*edit, Heat)


def test_changing_the_optimiser_runs_a_cached_trial_again(clone):
    def run():
        script = "import sys; from cafno_utils.cli import main; sys.exit(main())"
        command = [
            sys.executable,
            "-c",
            script,
            "trials",
            "published_burgers",
            "--profile",
            "smoke",
        ]
        subprocess.run(command, check=True, capture_output=True)
        return json.loads(
            (clone / "build/smoke/results/published_burgers.smoke.jsonl").read_bytes()
        )

    def edit(old, new):
        path = clone / "cafno_utils/training/precondition.py"
        path.write_bytes(path.read_bytes().replace(old, new))

    def stored():
        return {path: path.read_bytes() for path in cache_dir("trials").iterdir()}

    first, before = run(), stored()
    edit(b"# the share of H", b"# how much of H")
    assert run() == first and stored() == before
    edit(b'(p) @ state["P"].T)', b'(p) @ state["P"].T / 2)')
    second = run()
    assert second["key"] == first["key"] and second["code"] != first["code"]
    assert second["test_error"] != first["test_error"] and len(stored()) == 2


def test_code_edited_under_a_running_kernel_stores_nothing(monkeypatch):
    edited = provenance.SOURCES | {OPTIMISER: provenance.SOURCES[OPTIMISER] + b"MEMORY = 0"}
    monkeypatch.setattr(provenance, "read_sources", lambda: edited)
    with pytest.raises(ValueError, match="restart the kernel"):
        runner.run_study(STUDIES["published_burgers"], "smoke")
    assert not cache_dir("trials").exists()
