"""`cafno analyze`, `fit` and `predict`, called as a user calls them."""

import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import torch
from matplotlib.image import imread

import cafno_utils as ca
from cafno_utils.cli import main
from cafno_utils.training.checkpoint import Checkpoint

FIT = "fit heat.npz --out m.safetensors --epochs 4 --width 4 --scheme static"


def heat(n, points, seed=0):
    """Five random waves, and the same after each has decayed by exp(-k²/20)."""
    k = np.arange(1, 6)[:, None]
    waves = np.exp(2j * np.pi * k * np.arange(points) / points)
    c = np.random.default_rng(seed).standard_normal((n, 10)).view(complex)
    return {"x": (c @ waves).real, "y": (c @ (waves * np.exp(-(k**2) / 20))).real}


@pytest.fixture
def cafno(cafno):
    """Runs in a folder that holds heat.npz."""
    np.savez("heat.npz", **heat(100, 32))
    return cafno


def files():
    return sorted(path.name for path in Path().iterdir())


def test_help_does_not_import_torch_and_errors_reach_the_shell():
    script = "from cafno_utils.cli import main; import sys; main(['fit', '-h']); main([]);"
    script += "assert 'torch' not in sys.modules; sys.exit(main(['[bold]nothing']))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2 and "--target-time" in done.stdout and "analyze" in done.stdout
    assert done.stderr == "cafno: No such command '[bold]nothing'.\n"


def test_analyze_finds_the_modes_and_prints_a_verdict(cafno, capsys):
    facts = cafno("analyze heat.npz")
    assert facts["wavenumbers"] == [[k] for k in range(6)] and facts["modes"] == 6
    assert facts["ridge_explained"] == pytest.approx(1)
    assert (
        "the mean" in facts["reasons"][0]
        and facts["reasons"][1:] == ["follows the inputs linearly"] * 5
    )
    assert cafno("analyze heat.npz --rule energy --budget 1")["wavenumbers"] == [[1]]
    assert cafno("analyze heat.npz --inputs x --inputs y --targets y")["channels"] == [2, 1]
    assert main(["analyze", "heat.npz", "--stride", "2"]) == 0
    out, err = capsys.readouterr()
    assert "6 of 9 modes" in out and "(100, 32)" in err and "(100, 1, 16)" in err


def test_a_signal_only_at_k_20_is_found(cafno):
    x = np.random.default_rng(0).standard_normal((50, 64))
    np.savez("band.npz", x=x, y=np.fft.irfft(np.fft.rfft(x) * (np.arange(33) == 20)))
    assert cafno("analyze band.npz")["wavenumbers"] == [[0], [20]]


def test_fit_then_predict_on_a_finer_grid(cafno):
    facts = cafno("fit heat.npz --out models/m.safetensors --epochs 1 --width 4")
    assert facts["modes"] == 6 and facts["samples"] == {"train": 80, "val": 10, "test": 10}
    assert max(facts["test_relative_l2"], facts["ridge_relative_l2"]) < 1e-4
    assert facts["mean_relative_l2"] == pytest.approx(1, abs=0.1)
    fine = heat(7, 81, seed=1)
    np.save("fine.npy", fine["x"])
    assert "relative_l2" not in cafno("predict models/m.safetensors fine.npy --out u.npy")
    np.testing.assert_allclose(np.load("u.npy")[:, 0], fine["y"], atol=1e-3)
    np.save("twice.npy", 2 * fine["y"])
    scored = cafno("predict models/m.safetensors fine.npy --targets twice.npy --out v.npy")
    assert scored["relative_l2"] == pytest.approx(0.5, abs=1e-3)
    assert [path.name for path in Path("models").iterdir()] == ["m.safetensors"]


def test_copies_do_not_flatter_the_score(cafno):
    x, y = np.random.default_rng(0).standard_normal((2, 20, 16))  # only recall can predict y
    np.savez("copies.npz", x=np.tile(x, (5, 1)), y=np.tile(y, (5, 1)))
    facts = cafno("fit copies.npz --out m --scheme standard --epochs 20 --width 16")
    assert facts["test_relative_l2"] > 0.9


def test_every_output_format_holds_the_predictions(cafno):
    cafno("fit heat.npz --out m --scheme ridge")
    readers = {
        "u.npz": np.load,
        "u.pt": torch.load,
        "u.mat": scipy.io.loadmat,
        "u.h5": h5py.File,
    }
    for name, read in readers.items():
        cafno(f"predict m heat.npz --out {name}")
        np.testing.assert_allclose(read(name)["predictions"][:, 0], heat(100, 32)["y"], atol=1e-6)


@pytest.mark.parametrize("grid", [(9,), (8, 5), (6, 5, 7)])
def test_pictures_in_every_dimension(cafno, grid):
    x = np.random.default_rng(0).standard_normal((12, 2, *grid))
    np.savez("$^_$.npz", x=x, y=x.cumsum(-1))  # the name is not to be read as mathematics
    data = f"$^_$.npz --axes nc{'xyz'[: len(grid)]}"
    cafno(f"analyze {data} --report report.pdf")
    assert b"/Count 1 " in Path("report.pdf").read_bytes()  # pages
    cafno(f"fit {data} --out m --scheme ridge --plot fit.png")
    cafno(f"predict m {data} --out u.npy --plot predict.png")
    assert imread("fit.png").shape[1] == 2 * imread("predict.png").shape[1]  # targets and errors


def test_an_interrupted_fit_resumes_to_the_same_model(cafno, monkeypatch, capsys):
    cafno(FIT.replace("m.safetensors", "whole"))
    save, epochs = Checkpoint.save, []

    def interrupt(self, trainer, parts):
        save(self, trainer, parts)
        epochs.append(len(trainer.history))
        if epochs == [1, 2]:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", interrupt)
    assert "repeat the command to resume" in cafno(FIT, fails=True)
    assert files() == ["heat.npz", "m.safetensors", "m.safetensors.checkpoint", "whole"]
    assert (
        cafno("predict m.safetensors heat.npz --targets y --out ../u.npy --force")["relative_l2"]
        < 1
    )
    assert "delete the file" in cafno(FIT, "--seed", 1, fails=True)
    cafno(FIT)
    assert epochs == [1, 2, 3, 4] and files() == ["heat.npz", "m.safetensors", "whole"]
    x = heat(3, 32)["x"]
    assert torch.equal(*(ca.predict(ca.load_model(m), x) for m in ("whole", "m.safetensors")))


def test_a_diverging_fit_stops_and_keeps_its_best_model(cafno):
    message = cafno(FIT, "--lr", 1e6, fails=True)
    assert "diverged" in message and "saved as m.safetensors" in message
    assert cafno("predict m.safetensors heat.npz --targets y --out u.npy")["relative_l2"] < 2
    assert cafno(FIT, "--force")["epochs"] == 4  # no checkpoint is left in the way


def test_no_file_is_replaced_unasked(cafno, monkeypatch):
    cafno("fit heat.npz --out m --scheme ridge")
    Path("mine.npy").write_text("mine")
    Path("mine.png").write_text("mine")
    before = {name: Path(name).read_bytes() for name in files()}
    monkeypatch.setattr(
        "cafno_utils.workflows.fit.fit", lambda *_, **__: pytest.fail("trained before checking")
    )
    for line in (
        "fit heat.npz --out m",
        "fit heat.npz --out new --plot mine.png",
        "analyze heat.npz --report mine.png",
        "predict m heat.npz --out mine.npy",
    ):
        assert "--force" in cafno(line, fails=True)
    for line in ("fit heat.npz --out ./heat.npz", "predict m heat.npz --out heat.npz"):
        assert "another of this command's files" in cafno(line, "--force", fails=True)
    assert {name: Path(name).read_bytes() for name in files()} == before
    cafno("predict m heat.npz --out mine.npy --force")
    assert np.load("mine.npy").shape == (100, 1, 32)


def spoilt(x, y):
    y[41, 3] = np.nan
    return x, y


@pytest.mark.parametrize("command", ["analyze bad.npz", "fit bad.npz --out m"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (spoilt, "targets hold NaN or Inf, first in sample 41"),
        (lambda x, y: (x[:1], y[:1]), "one sample"),
        (lambda x, y: (x, 0 * y + 3), "targets are constant"),
        (lambda x, y: (x, y[:-1]), "unequal numbers of samples"),
        (lambda x, y: (x, y[:, ::2]), "must share a grid"),
        (lambda x, y: (x, np.stack([y] * 9, 1)), "--axes nx,ntx --target-time -1"),
    ],
)
def test_bad_data(cafno, command, spoil, message):
    np.savez("bad.npz", **dict(zip("xy", spoil(**heat(100, 32)), strict=True)))
    assert message in cafno(command, fails=True)
    assert files() == ["bad.npz", "heat.npz"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("analyze none.npz", "there is no file none.npz"),
        ("analyze heat.npz --inputs [red]a", "no array is named '[red]a': heat.npz holds x (100"),
        ("analyze heat.npz --stride two", "--stride"),
        ("analyze heat.npz --rule best", "--rule"),
        ("analyze heat.npz --eta 0", "eta is a share"),
        ("analyze heat.npz --budget 18", "which has 17"),
        ("analyze heat.npz --report r.doc", "must end in one of .png"),
        ("fit heat.npz", "Missing option '--out'"),
        ("fit heat.npz --out m --stride 2 --modes 64", "the limit on grid (16,) is (8,)"),
        ("fit heat.npz --out m --modes 0", "equal to 1"),
        ("fit heat.npz --out m --width 100000", "the limit is"),
        ("fit heat.npz --out m --epochs 0", "epochs must be"),
        ("fit heat.npz --out m --lr nan", "lr must be"),
        ("fit heat.npz --out m --scheme best", "the schemes are"),
        ("fit heat.npz --out m --device tpu", "no device 'tpu'"),
        ("fit heat.npz --out m --samples 2", "cannot be split"),
        ("fit heat.npz --out . --force", "not a regular file"),
        ("fit heat.npz --out heat.npz/m", "not a writable folder"),
        ("predict none heat.npz --out u.npy", "none"),
        ("predict heat.npz heat.npz --out u.npy", "not a cafno model"),
    ],
)
def test_bad_options(cafno, line, message):
    assert message in cafno(line, fails=True)
    assert files() == ["heat.npz"]


def test_requests_that_cannot_fit_are_refused_before_reading(cafno):
    cafno("fit heat.npz --out m --scheme ridge")
    assert "maps 1 to 1 channel(s) in 1D" in cafno(
        "predict m heat.npz --inputs x,y --out u.npy", fails=True
    )
    with h5py.File("vast.h5", "w") as file:  # unwritten chunks take no room on disk
        for keys, shape in (("xy", (2**30, 32)), ("pq", (9, 512, 512, 512))):
            for key in keys:
                file.create_dataset(key, shape, "f4", chunks=True)
    for line, remedy in (
        ("analyze vast.h5 --inputs p --targets q", "--stride"),
        ("fit vast.h5 --inputs x --targets y --out new", "--samples"),
        ("predict m vast.h5 --inputs x --out u.npy", "--samples"),
    ):
        message = cafno(line, fails=True)
        assert "GiB and the limit is 4 GiB" in message and remedy in message


def write_darcy():
    """As neuraloperator stores it: a boolean medium, and no channel axis."""
    data = ca.generate("darcy", 300, (16, 16), solve_grid=16)
    torch.save({"x": data.inputs[:, 0] > 5, "y": data.targets[:, 0]}, "data.pt")
    return "data.pt", "--targets y", [300, 1, 16, 16]


def write_burgers():
    """Likewise: first states beside whole trajectories, in float64, with a parameter."""
    states = ca.generate_trajectories("burgers", 300, 16, frames=3).states[:, :, 0].double()
    torch.save({"x": states[:, 0], "y": states, "visc": 0.1}, "data.pt")
    return "data.pt", "--axes nx,ntx --target-time -1", [300, 1, 16]


@pytest.mark.parametrize("write", [write_darcy, write_burgers])
def test_common_layouts_go_through_every_command(cafno, write):
    path, layout, shape = write()
    facts = cafno(f"analyze {layout}", path)
    assert facts["samples"] == shape[0] and 1 < facts["modes"] <= facts["candidates"]
    assert ("not periodic" in facts["boundaries"].values()) == (write is write_darcy)
    facts = cafno(f"fit {layout} --out m --width 8 --epochs 6", path)
    assert facts["test_relative_l2"] < 0.7 * facts["mean_relative_l2"]
    predicted = cafno(f"predict m {layout} --out u.npy", path)
    assert predicted["shape"] == shape and predicted["relative_l2"] < facts["mean_relative_l2"]


def test_a_file_too_large_to_hold_gives_the_same_model(cafno, monkeypatch):
    held = cafno(FIT, "--plot", "p.png")
    monkeypatch.setattr("cafno_utils.workflows.fit.STREAM_BYTES", 0)
    monkeypatch.setattr(ca.stream, "pairs", None)  # which would load it whole
    assert cafno(FIT, "--plot", "p.png", "--force") == held
