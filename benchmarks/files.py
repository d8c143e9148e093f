"""Memory and time of `cafno analyze` and `cafno fit` on a 4 GiB file, of loading, and of start-up.

    python benchmarks/files.py        # needs 8 GiB of temporary disk

Every measurement is a new process. This one never imports torch, since a child's peak memory
starts from its parent's.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import h5py
import numpy as np

from cafno_utils.storage import atomic

SAMPLES, GRID, BLOCK = 32768, (128, 128), 128  # inputs and targets are 2 GiB each
HELD = 4096  # samples: 512 MiB, the most that `fit` trains on in memory
# The smaller the model, the more of its time goes to reading.
MODELS = {"default": [], "small": ["--scheme", "standard", "--width", "8", "--modes", "8"]}
CAFNO = """
import sys
from memory import peak_mib
from cafno_utils.cli import main
status = main()
print(peak_mib())
sys.exit(status)
"""
RESULT = Path(__file__).parents[1] / "results" / "benchmarks" / "files.json"
LOAD = """
import json, sys, time, h5py
from cafno_utils import load
def seconds(read):
    started = time.perf_counter(); read(); return round(time.perf_counter() - started, 3)
with h5py.File(sys.argv[1]) as file:
    plain = min(seconds(lambda: [file[key][:4096] for key in "xy"]) for _ in range(3))
ours = min(seconds(lambda: load(sys.argv[1], samples=4096)) for _ in range(3))
print(json.dumps({"mib": 512, "load_seconds": ours, "h5py_seconds": plain}))
"""


def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """White inputs, and targets that are their local averages."""
    rng = np.random.default_rng(0)
    for _ in range(SAMPLES // BLOCK):
        x = rng.standard_normal((BLOCK, *GRID), dtype=np.float32)
        yield x, (x + np.roll(x, 1, 1) + np.roll(x, 1, 2)) / 3


def write_hdf5(folder: Path) -> list[str]:
    with h5py.File(folder / "data.h5", "w") as file:
        sides = [file.create_dataset(key, (SAMPLES, *GRID), "f4") for key in "xy"]
        for i, block in enumerate(blocks()):
            for side, values in zip(sides, block, strict=True):
                side[i * BLOCK : (i + 1) * BLOCK] = values
    return [str(folder / "data.h5")]


def write_npy(folder: Path) -> list[str]:
    header = {"descr": "<f4", "fortran_order": False, "shape": (SAMPLES, *GRID)}
    with open(folder / "x.npy", "wb") as x, open(folder / "y.npy", "wb") as y:
        for file in (x, y):
            np.lib.format.write_array_header_1_0(file, header)
        for inputs, targets in blocks():
            inputs.tofile(x)
            targets.tofile(y)
    return [x.name, "--targets", y.name]


def measure(*args: str, repeats: int = 1) -> dict[str, float]:
    """The command's least wall time and greatest resident memory."""
    seconds, peaks = [], []
    for _ in range(repeats):
        started = time.perf_counter()
        command = [sys.executable, "-c", CAFNO, *args]
        printed = subprocess.check_output(command, cwd=Path(__file__).parent)
        seconds.append(time.perf_counter() - started)
        peaks.append(float(printed.splitlines()[-1]))
    return {"seconds": round(min(seconds), 2), "peak_mib": round(max(peaks))}


def one_epoch(file: list[str], options: list[str]) -> dict[str, object]:
    """The whole command, on as many samples as it holds in memory and on all of them."""
    model = Path(file[0]).with_name("model")
    command = ["fit", *file, *options, "--epochs", "1", "--out", str(model), "--force"]
    held, whole = measure(*command, "--samples", str(HELD)), measure(*command)
    share = held["seconds"] / HELD / (whole["seconds"] / SAMPLES)
    return {"in_memory": held, "on_disk": whole, "share_of_speed": round(share, 2)}


def main() -> None:
    results: dict[str, object] = {
        "machine": {"cores": os.cpu_count(), "cpu": platform.machine(), "torch": version("torch")},
        "data": {"samples": SAMPLES, "grid": GRID, "gib": 4},
        "help": measure("--help", repeats=5),
    }
    for name, write in (("hdf5", write_hdf5), ("npy", write_npy)):
        with tempfile.TemporaryDirectory() as folder:
            file = write(Path(folder))
            for path in Path(folder).iterdir():  # so that writing does not compete with reading
                with path.open("r+b") as written:
                    os.fsync(written.fileno())
            runs = {
                count: measure("analyze", *file, "--samples", str(count), repeats=repeats)
                for count, repeats in ((4, 2), (SAMPLES // 10, 2), (SAMPLES, 1))
            }
            start, tenth, whole = (run["seconds"] for run in runs.values())
            results[name] = {
                "analyze": runs,
                "ten_times_the_samples": round(whole / tenth, 1),
                "without_start_up": round((whole - start) / (tenth - start), 1),
            }
            if name == "hdf5":
                results["fit"] = {model: one_epoch(file, more) for model, more in MODELS.items()}
                results["load"] = json.loads(
                    subprocess.check_output([sys.executable, "-c", LOAD, *file])
                )
    text = json.dumps(results, indent=2)
    print(text)
    with atomic(RESULT) as scratch:
        scratch.write_text(text + "\n")


if __name__ == "__main__":
    main()
