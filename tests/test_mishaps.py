"""A full disk, cut files and a killed process: one line that names the cause, and nothing lost."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import psutil
import pytest
import scipy.io
from test_cli import FIT, cafno, files, heat  # noqa: F401

import cafno_utils as ca

# ruff: noqa: F811


@contextmanager
def full_disk():
    """No file can grow beyond 2 kB."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("out", ["u.npy", "u.npz", "u.pt", "u.mat", "u.h5", "u.nc", "u.zarr"])
def test_a_full_disk_leaves_the_old_predictions(cafno, out):
    cafno("fit heat.npz --out m --scheme ridge")
    cafno(f"predict m heat.npz --out {out} --samples 2")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    with full_disk():
        message = cafno(f"predict m heat.npz --out {out} --force", fails=True)
    assert message == f"cafno: {out} cannot be written: File too large"
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_full_disk_under_a_checkpoint(cafno):
    cafno(FIT, "--epochs", 1, "--out", "first")  # so that nothing is left to import
    with full_disk():
        assert "m.safetensors.checkpoint cannot be written" in cafno(FIT, fails=True)
    assert files() == ["first", "heat.npz"]


@pytest.mark.parametrize("kept", [0, 0.1, 0.5, 0.99])
def test_a_cut_checkpoint(cafno, kept):
    path = Path("m.safetensors.checkpoint")
    ca.fit(ca.load("heat.npz"), epochs=1, width=4, checkpoint=path)
    os.truncate(path, int(kept * path.stat().st_size))
    assert f"{path} is cut short or damaged" in cafno(FIT, fails=True)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("kept", [0.3, 0.49, 0.9])
def test_a_cut_matlab_file(cafno, compressed, kept):
    scipy.io.savemat("a.mat", heat(50, 32), do_compression=compressed)
    os.truncate("a.mat", int(kept * os.path.getsize("a.mat")))
    assert "a.mat cannot be read: it is truncated" in cafno("analyze a.mat", fails=True)


@pytest.mark.parametrize("count", [10**30, 10**12, -5])
def test_an_absurd_header(cafno, count):
    with open("x.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (count, 32)}
        np.lib.format.write_array_header_1_0(file, header)
    assert "x.npy cannot be read" in cafno("analyze x.npy --targets heat.npz:y", fails=True)


def test_a_control_character_in_a_name(cafno):
    os.rename("heat.npz", "a\x01\x7f.npz")
    cafno("analyze --report r.svg", "a\x01\x7f.npz")
    assert ElementTree.parse("r.svg").getroot().tag.endswith("svg")


def test_a_file_that_is_named_but_not_read_is_not_replaced(cafno):
    for name, values in heat(20, 32).items():
        np.save(name, values)
    line = "fit heat.npz --inputs x.npy --targets y.npy --out heat.npz --force"
    assert "another of this command's files" in cafno(line, fails=True)


def test_workers_end_when_their_parent_is_killed(tmp_path):
    script = tmp_path / "parent.py"
    script.write_text(
        "import os, time\nfrom cafno_utils.study.workers import _processes\n"
        "if __name__ == '__main__':\n"
        "    with _processes(1) as pool:\n"
        "        print(pool.submit(os.getpid).result(), flush=True)\n"
        "        pool.submit(time.sleep, 600).result()\n"
    )
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    for _ in range(300):  # only a worker that lives on makes this take long
        if not (alive := worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE):
            break
        time.sleep(0.1)
    assert not alive


def test_an_absurd_hdf5_file(cafno):
    with h5py.File("vast.h5", "w") as file:  # unwritten chunks take no room on disk
        for key in "xy":
            file.create_dataset(key, (10**15, 32), "f4", chunks=(1, 32))
    for line in ("analyze vast.h5", "fit vast.h5 --out m"):
        assert "samples in vast.h5 needs" in cafno(line, fails=True)
