"""Seeded datasets from the solvers in `pdes`. The problems and options are in docs/problems.md."""

import json
import math
import warnings
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from cafno_utils.data.fields import Draws
from cafno_utils.data.pairs import Pairs
from cafno_utils.data.pdes.advection_diffusion import AdvectionDiffusion
from cafno_utils.data.pdes.anisotropic_diffusion import AnisotropicDiffusion
from cafno_utils.data.pdes.burgers import Burgers
from cafno_utils.data.pdes.darcy import Darcy
from cafno_utils.data.pdes.heat import Heat
from cafno_utils.data.pdes.helmholtz import Helmholtz
from cafno_utils.data.pdes.kuramoto_sivashinsky import KuramotoSivashinsky
from cafno_utils.data.pdes.navier_stokes import NavierStokes
from cafno_utils.data.pdes.poisson import Poisson
from cafno_utils.data.pdes.problem import Evolution, Problem
from cafno_utils.data.pdes.reaction_diffusion import ReactionDiffusion
from cafno_utils.data.pdes.shallow_water import ShallowWater
from cafno_utils.data.pdes.variable_wave import VariableWave
from cafno_utils.data.pdes.wave import Wave
from cafno_utils.data.trajectories import Trajectories
from cafno_utils.devices import Device, for_float64, memory_advice
from cafno_utils.modes import Grid
from cafno_utils.options import Count, Natural, NonNegative, Options, Points, checked
from cafno_utils.progress import bar
from cafno_utils.provenance import SOURCES, fingerprint
from cafno_utils.storage import atomic, cache_dir, digest

PROBLEMS: dict[str, type[Problem]] = {
    "heat": Heat,
    "poisson": Poisson,
    "wave": Wave,
    "anisotropic_diffusion": AnisotropicDiffusion,
    "advection_diffusion": AdvectionDiffusion,
    "variable_wave": VariableWave,
    "burgers": Burgers,
    "darcy": Darcy,
    "navier_stokes": NavierStokes,
    "kuramoto_sivashinsky": KuramotoSivashinsky,
    "reaction_diffusion": ReactionDiffusion,
    "shallow_water": ShallowWater,
    "helmholtz": Helmholtz,
}
MAX_POINTS, MAX_SAMPLE_VALUES, MAX_VALUES = 2**22, 2**26, 2**31
CACHE_BYTES = 2**32
BATCH_POINTS = 2**18
INPUT_NOISE, OUTPUT_NOISE = 100, 101  # random streams, clear of those that PDEs use
MEMORY_REMEDY = "generate fewer samples, or on a coarser grid, or with device='cpu'"


@dataclass(frozen=True, kw_only=True)
class Measurement(Options):
    """How clean fields are observed. Noise is white, and relative to the RMS of each field."""

    sensors: Count = 1
    input_noise: NonNegative = 0.0
    output_noise: NonNegative = 0.0


def describe(problem: str, **options: Any) -> dict[str, Any]:
    """All that decides a dataset besides n, grid and seed, with the defaults filled in, as JSON.

    Its `revision` is a fingerprint of the code that solves the problem.
    """
    pde, measurement = _configure(problem, options)
    revision = fingerprint(_solve_all, Draws, type(pde))
    config = {"problem": problem, "revision": revision, **asdict(pde), **asdict(measurement)}
    return json.loads(json.dumps(config))


@memory_advice(MEMORY_REMEDY)
def generate(
    problem: str,
    n: int,
    grid: int | Sequence[int],
    seed: int = 0,
    *,
    device: Device = "cpu",
    cache: bool = True,
    **options: Any,
) -> Pairs:
    """`n` float32 input and target fields of `problem`; `describe(problem)` lists its options.

    Sample i of a seed is the same function whatever `n`, `grid` and the noise are.
    """
    pde, seen = _configure(problem, options)
    inputs, targets = _clean(problem, pde, n, grid, seed, 0, device, cache, seen.sensors)
    _add_noise(inputs, seen.input_noise, seed, INPUT_NOISE)
    _add_noise(targets, seen.output_noise, seed, OUTPUT_NOISE)
    return Pairs(inputs, targets).to(device)


@memory_advice(MEMORY_REMEDY)
def generate_trajectories(
    problem: str,
    n: int,
    grid: int | Sequence[int],
    seed: int = 0,
    *,
    frames: int = 10,
    device: Device = "cpu",
    cache: bool = True,
    **options: Any,
) -> Trajectories:
    """The samples of `generate`, at t = 0, T/frames, ..., T. Every frame gets `output_noise`."""
    pde, seen = _configure(problem, options)
    if seen.sensors > 1 or seen.input_noise:
        raise ValueError("a frame is both input and target: use output_noise, and no sensors")
    frames = checked("frames", frames, Count)
    fixed, states = _clean(problem, pde, n, grid, seed, frames, device, cache)
    _add_noise(states.flatten(1, 2), seen.output_noise, seed, OUTPUT_NOISE)
    return Trajectories(states.to(device), fixed if fixed.numel() else None)


def _configure(problem: str, options: dict[str, Any]) -> tuple[Problem, Measurement]:
    kind = PROBLEMS[checked("problem", problem, Literal[*PROBLEMS])]
    own, shared = ([field.name for field in fields(c)] for c in (kind, Measurement))
    if unknown := sorted(options.keys() - {*own, *shared}):
        raise ValueError(f"{problem} has no option {unknown[0]}; it has {', '.join(own + shared)}")
    if options.get("sensors", 1) != 1:  # without noise they would be copies of one another
        options = {"input_noise": 0.15} | options
    pde, seen = ({k: v for k, v in options.items() if k in names} for names in (own, shared))
    return kind(**pde), Measurement(**seen)


def _clean(
    problem: str,
    pde: Problem,
    n: int,
    grid: int | Sequence[int],
    seed: int,
    frames: int,
    device: Device,
    cache: bool,
    sensors: int = 1,
) -> tuple[Tensor, Tensor]:
    """Noise-free (inputs, targets), or with frames (fixed fields, states), on the host."""
    n, seed = checked("n", n, Count), checked("seed", seed, Natural)
    grid = checked("grid", np.atleast_1d(grid), tuple[Points, ...])
    if math.prod(grid) > MAX_POINTS:
        raise ValueError(f"a grid has at most {MAX_POINTS:,} points in all, unlike {grid}")
    if len(grid) not in pde.cutoffs:
        dims = " or ".join(f"{dim}D" for dim in pde.cutoffs)
        raise ValueError(f"{problem} needs a {dims} grid, not {grid}")
    try:
        exact = torch.zeros(1, dtype=torch.float64, device=for_float64(torch.device(device)))
        draws = Draws(seed, range(n), exact.device)
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise ValueError(f"device {device!r} is not available: use 'cpu'") from error
    values = pde.draw(Draws(seed, range(1)), grid).numel() * (frames + 1 + sensors)
    if values > MAX_SAMPLE_VALUES or n * values > MAX_VALUES:
        raise ValueError(
            f"{n:,} samples of {values / 2**18:,.3f} MiB pass the limit (256 MiB each, 8 GiB in "
            "all): lower n, grid, frames or sensors"
        )
    if frames and not isinstance(pde, Evolution):
        raise ValueError(f"{problem} does not depend on time: use generate")
    compute = partial(_solve_all, problem, pde, draws, grid, frames, sensors)
    if not (cache and pde.slow and type(pde).__module__ in SOURCES):  # else no fingerprint sees it
        return compute()
    key = digest([describe(problem, **asdict(pde)), n, grid, seed, frames, sensors])
    return _cached(f"{problem}-{key}", compute)


def _solve_all(
    problem: str, pde: Problem, draws: Draws, grid: Grid, frames: int, sensors: int
) -> tuple[Tensor, Tensor]:
    def solve(batch: Draws) -> tuple[Tensor, Tensor]:
        if not (frames and isinstance(pde, Evolution)):
            inputs, targets = pde.sample(batch, grid)
            return torch.cat([inputs] * sensors, 1), targets
        inputs = pde.draw(batch, grid)
        later = pde.evolve(inputs, torch.arange(1, frames + 1).to(inputs) * pde.T / frames)
        initial, fixed = inputs.tensor_split([later.shape[2]], 1)
        return fixed, torch.cat([initial[None], later]).transpose(0, 1)

    n, size = (
        len(draws.samples),
        min(256, 1 + BATCH_POINTS // (math.prod(grid) * (frames + sensors))),
    )
    # One sample goes first, alone: it gives the shapes, and bad parameters fail sooner.
    first = solve(Draws(draws.seed, range(1), draws.device))
    x, y = (torch.empty(n, *part.shape[1:], dtype=torch.float32) for part in first)
    x[:1], y[:1] = first
    with bar(desc=problem, total=n, initial=1, delay=2, leave=False, disable=None) as progress:
        for batch in Draws(draws.seed, range(1, n), draws.device).split(size):
            rows = slice(batch.samples.start, batch.samples.stop)
            x[rows], y[rows] = solve(batch)
            progress.update(len(batch.samples))
    return x, y


def _add_noise(u: Tensor, level: float, seed: int, stream: int) -> None:
    if level:
        for i, sample in enumerate(u.flatten(2)):
            noise = Draws(seed, range(i, i + 1)).normal(stream, sample.numel()).view_as(sample)
            sample += level * sample.double().square().mean(1, keepdim=True).sqrt() * noise


def _cached(name: str, compute: Callable[[], tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Read a dataset from disk if it is there and whole; otherwise compute it and keep it."""

    def checksum(*tensors: Tensor) -> Tensor:
        return torch.tensor([zlib.crc32(tensor.numpy().data) for tensor in tensors])

    path = cache_dir("data") / f"{name}.safetensors"
    with suppress(OSError, SafetensorError, KeyError):
        saved = load_file(path)
        if torch.equal(checksum(saved["x"], saved["y"]), saved["checksum"]):
            with suppress(OSError):
                path.touch()
            return saved["x"].clone(), saved["y"].clone()  # not views of a file that can change
    x, y = compute()
    if x.nbytes + y.nbytes > CACHE_BYTES:
        return x, y
    try:
        with atomic(path) as scratch:
            save_file({"x": x, "y": y, "checksum": checksum(x, y)}, scratch)
    except (OSError, SafetensorError) as error:
        warnings.warn(f"the dataset was not cached ({error}); set CAFNO_CACHE", stacklevel=4)
    with suppress(OSError):  # another process may be pruning too
        total = 0
        for file in sorted(path.parent.glob("*.safetensors"), key=lambda f: -f.stat().st_mtime):
            if (total := total + file.stat().st_size) > CACHE_BYTES:
                file.unlink()
    return x, y
