"""`ca.load` beside each format's own library, at two sizes that are ten times apart.

Both sides end with the same inputs and targets, as contiguous float32 arrays in memory. Each case
runs in a new process, so that its peak memory is its own.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import hdf5storage
import numpy as np
import xarray as xr
from memory import new_processes, peak_mib

RUNS = (16, 160)  # each is 2 MiB
RUN = (32, 128, 128)  # times, and the grid
DIMS = ("member", "time", "lat", "lon")
STEP = {"input_time": 0, "target_time": 1, "slide": 1}
Case = tuple[Callable[[], Any], Path, dict[str, Any]]  # the library's way, then ours


def steps(u: np.ndarray) -> list[np.ndarray]:
    return [np.array(side, np.float32, order="C") for side in (u[:, :-1], u[:, 1:])]


def labelled(name: str, land: bool = False, **options: Any) -> Callable[..., Case]:
    def case(folder: Path, u: np.ndarray | None) -> Case:
        if u is not None:
            u = np.where(u[0, 0] > 0.5, np.nan, u) if land else u
            data = xr.Dataset({"sst": (DIMS, u)})
            (data.to_zarr if "zarr" in name else data.to_netcdf)(folder / name, **options)
        own = {"consolidated": False} if "zarr" in name else {}
        return lambda: steps(xr.load_dataset(folder / name, **own).sst.values), folder / name, STEP

    return case


def npy_folder(folder: Path, u: np.ndarray | None) -> Case:
    for i, run in enumerate([] if u is None else u):
        np.save(folder / f"{i}.npy", run)
    files = list(folder.iterdir())
    return lambda: steps(np.stack([np.load(f) for f in files])), folder, STEP | {"axes": "ntxy"}


def netcdf_folder(folder: Path, u: np.ndarray | None) -> Case:
    for i, run in enumerate([] if u is None else u):
        xr.Dataset({"sst": (DIMS[1:], run)}).to_netcdf(folder / f"{i}.nc")
    files = list(folder.iterdir())
    return lambda: steps(np.stack([xr.load_dataset(f).sst for f in files])), folder, STEP


def links(folder: Path, u: np.ndarray | None) -> Case:
    for i, run in enumerate([] if u is None else u):
        with h5py.File(folder / f"{i}.h5", "w") as own, h5py.File(folder / "all.h5", "a") as file:
            own["u"], file[f"run_{i}"] = run, h5py.ExternalLink(f"{i}.h5", "/u")

    def library() -> Any:
        with h5py.File(folder / "all.h5") as file:
            return steps(np.stack([run[()] for run in file.values()]))

    return library, folder / "all.h5", STEP | {"axes": "ntxy"}


def complex_hdf5(folder: Path, u: np.ndarray | None) -> Case:
    if u is not None:
        with h5py.File(folder / "waves.h5", "w") as file:
            file["x"], file["y"] = u.view(np.complex64).reshape(2, -1, 64, 128)

    def library() -> Any:
        with h5py.File(folder / "waves.h5") as file:
            return [np.stack([z.real, z.imag], 1) for z in (file["x"][()], file["y"][()])]

    return library, folder / "waves.h5", {}


def matlab(folder: Path, u: np.ndarray | None) -> Case:
    if u is not None:
        x, y = u.reshape(2, -1, 64, 64)
        hdf5storage.savemat(str(folder / "a.mat"), {"x": x, "y": y}, format="7.3")

    def library() -> Any:
        with h5py.File(folder / "a.mat") as file:
            return [file[key][()].T.copy() for key in "xy"]

    return library, folder / "a.mat", {}


PACKED = {"dtype": "i2", "scale_factor": np.float32(1e-3), "_FillValue": -32767, "zlib": True}
CASES = {
    "NetCDF 3": labelled("a.nc", format="NETCDF3_64BIT"),
    "NetCDF 4": labelled("a.nc"),
    "NetCDF 4, packed, with land": labelled("a.nc", land=True, encoding={"sst": PACKED}),
    "Zarr": labelled("a.zarr", consolidated=False),
    "a folder of .npy": npy_folder,
    "a folder of NetCDF": netcdf_folder,
    "HDF5 links": links,
    "complex HDF5": complex_hdf5,
    "MATLAB v7.3, streamed": matlab,
}


def write(name: str, folder: Path, runs: int) -> None:
    CASES[name](folder, np.random.default_rng(0).standard_normal((runs, *RUN), np.float32))


def measure(name: str, folder: Path) -> dict[str, float]:
    from common import race

    import cafno_utils as ca
    from cafno_utils.progress import quietly

    library, path, options = CASES[name](folder, None)
    load, stream = ca.load, ca.stream  # so that their imports are not counted

    def ours() -> None:
        with quietly():
            if "streamed" in name:
                sum(len(x) for x, _ in stream(path, **options).batches())
            else:
                load(path, **options)

    before = peak_mib()
    ours()
    memory = peak_mib() - before
    return race({"ours": ours, "library": library}, seconds=1) | {"memory": memory}


def main() -> None:
    from common import report

    rows = []
    with new_processes(1) as pool:
        for name in CASES:
            for runs in RUNS:
                with tempfile.TemporaryDirectory() as folder:
                    pool.submit(write, name, Path(folder), runs).result()
                    found = pool.submit(measure, name, Path(folder)).result()
                row = {"format": name, "MiB": 2 * runs, "ms": found["ours"]}
                row |= {"library's ms": found["library"], "ratio": found["ours"] / found["library"]}
                rows.append(row | {"peak MiB added": found["memory"]})
                print(rows[-1], flush=True)
    report("reading", {"Reading": rows})


if __name__ == "__main__":
    main()
