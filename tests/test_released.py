"""What users stored with a released cafno. Each folder in `stored` was written by that commit."""

import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils.study import tables
from cafno_utils.study.store import read_table

STORED = Path(__file__).parent / "stored" / "510fd9e"
DATA = load_file(STORED / "data.safetensors")


def test_a_released_model_predicts_what_it_did():
    model = ca.load_model(STORED / "model.safetensors")
    assert model.ridge is not None and model.network.coordinates and any(model.network.padding)
    assert_close(model(DATA["inputs"][50:]), DATA["predictions"])


def test_a_released_checkpoint_resumes_halfway(tmp_path):
    data = ca.Pairs(DATA["inputs"], DATA["targets"])
    run = ca.fit(
        data[:50], data[50:], epochs=6, width=3, layers=2, modes=3, batch_size=10,
        coordinates=True, padding=0.25, checkpoint=shutil.copy(STORED / "checkpoint.pt", tmp_path),
    )  # fmt: skip
    errors = run.history.val_error.tolist()
    assert errors[:3] == DATA["val_error"][:3].tolist()
    assert errors == pytest.approx(DATA["val_error"].tolist(), rel=1e-4)


def test_a_released_table_of_trials_opens():
    trials = read_table(STORED / "trials.jsonl")
    assert len(trials) == 4 and trials.test_error[0] == 0.16384926438331604
    table = tables.paired(trials)
    assert table.cells.test_error.tolist() == trials.test_error.tolist()
    assert "predate the current training code" in table.caption
