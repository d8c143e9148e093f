"""The Fourier transform on the kept modes only, by matrix products or, where cheaper, the FFT.

Fields are channels-last and held as *lines* along the last axis: (batch * other axes, n, C).
Coefficients are real tensors (modes, 2, batch, C), real part first, normalised as
`norm="forward"`. Each direction is split in two, so that its line step can fuse with a layer:

    coefficients = t.analyse(along(t.A, field))      field = along(t.S, t.synthesise(coefficients))
"""

import math
import operator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cafno_utils.kernels.basis import BASES
from cafno_utils.modes import Grid, ModeSet

# By dimension: the flops per field value that matrix products do in the time of an FFT with its
# copies. It hardly depends on the grid's size. `benchmarks/crossover.py` measures it for the
# transform alone; in 2D and 3D we go further, since only the products fuse with the layer.
FFT_FLOPS = {1: 200, 2: 550, 3: 550}


def traced() -> bool:
    """Whether a compiler, an exporter or vmap is at work: each needs plain operations."""
    return torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()


def along(matrix: Tensor | None, lines: Tensor) -> Tensor:
    """Apply `matrix` along each line; None is the identity."""
    return lines if matrix is None else torch.bmm(matrix.expand(lines.shape[0], -1, -1), lines)


def matrix_flops(k: np.ndarray, grid: Grid) -> float:
    """Flops per field value to transform wavenumbers `k` one axis at a time, last axis first."""
    flops, share = 0.0, 1.0
    for axis in reversed(range(len(grid))):
        rows = 2 * len(np.unique(k[:, axis]))
        flops += 2 * rows * share
        share *= rows / grid[axis] / (1 if axis == len(grid) - 1 else 2)
    return flops


class Space(NamedTuple):
    """Where fields are: their grid, each axis's basis by name, their type and their device."""

    grid: Grid
    bases: tuple[str, ...]
    dtype: torch.dtype
    device: torch.device

    @property
    def span(self) -> Grid:
        """The periodic grid that holds the same wavenumbers."""
        return tuple(BASES[name].span(n) for name, n in zip(self.bases, self.grid, strict=True))


class Transform:
    """What both methods share: which modes the grid holds, and the weight of each."""

    A: Tensor | None = None
    S: Tensor | None = None
    flops: float

    def __init__(self, modes: ModeSet, space: Space):
        self.grid, self.dtype, self.device = space.grid, space.dtype, space.device
        span = space.span
        held = modes.held_by(span)
        self.k = modes.numpy()[held]
        self.held = None if held.all() else self.index(np.flatnonzero(held))
        here, mirror = (np.ravel_multi_index((s * self.k % span).T, span) for s in (1, -1))
        # Modes such as (3, n/2) and (-3, n/2) are one mode on this grid, and share it evenly.
        _, pair, sharers = np.unique(
            np.minimum(here, mirror), return_inverse=True, return_counts=True
        )
        weight = modes.multiplicity(span)[held] / sharers[pair]
        self.weight = self.real(weight).view(-1, 1, 1, 1)
        self.times_i = self.real(np.array([-1, 1])).view(2, 1, 1)

    def real(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=self.dtype, device=self.device)

    def index(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self.device)

    def mix(self, c: Tensor, M: Tensor) -> Tensor:
        """c(k) M(k) for every mode, as one real product. M is (modes, 2, in, out)."""
        M = M if self.held is None else M.index_select(0, self.held)
        both = torch.stack([c, c.flip(1) * self.times_i], 3)
        mixed = torch.bmm(both.flatten(3).flatten(1, 2), M.flatten(1, 2))
        # The flat view makes the gradient contiguous: on a strided one, bmm is seven times slower.
        return mixed.view(-1).view(*c.shape[:3], M.shape[3])

    def analyse(self, lines: Tensor) -> Tensor:
        raise NotImplementedError

    def synthesise(self, c: Tensor) -> Tensor:
        raise NotImplementedError


class MatrixTransform(Transform):
    """One real cosine/sine matrix per axis, with rows only for the wavenumbers in use there."""

    def __init__(self, modes: ModeSet, space: Space):
        super().__init__(modes, space)
        grid = space.grid
        self.flops = matrix_flops(self.k, grid)
        self.forward: list[Tensor] = []
        self.inverse: list[Tensor] = []
        self.sizes: list[int] = []
        place = np.zeros(len(self.k), dtype=np.int64)
        for axis, n in enumerate(grid):
            # A grid that holds none of the modes still needs a row, which then stays zero.
            used = np.unique(self.k[:, axis]) if len(self.k) else np.zeros(1, dtype=np.int64)
            place = place * len(used) + np.searchsorted(used, self.k[:, axis])
            basis = BASES[space.bases[axis]]
            turns = basis.turns(used, n)
            cos = np.cos(2 * np.pi * turns)
            sin = np.where(turns == 0.5, 0, np.sin(2 * np.pi * turns))  # Nyquist is exactly real
            # Rows are (re/im, k); columns are (x, re/im), or x alone where the field is real.
            E = np.stack([np.vstack([cos, -sin]), np.vstack([sin, cos])], -1)
            E = E[..., :1] if axis == len(grid) - 1 else E
            self.forward.append(self.real(E * basis.weights(n)[:, None]).flatten(1))
            self.inverse.append(self.real(E).flatten(1).T.contiguous())
            self.sizes.append(len(used))
        self.A, self.S = self.forward.pop(), self.inverse.pop()
        self.cells, self.cell = math.prod(self.sizes), place
        # Where the modes stand among all combinations of those wavenumbers; in 1D they are all.
        rows = np.stack([place, place + self.cells], 1).ravel()
        self.rows = None if len(place) == self.cells else self.index(rows)

    def analyse(self, lines: Tensor) -> Tensor:
        return self.pick(self.contract(lines))

    def synthesise(self, c: Tensor) -> Tensor:
        return self.expand(self.place(c))

    def contract(self, lines: Tensor) -> Tensor:
        """To the cells, (batch, 2 * cells, C): every combination of the axes' wavenumbers."""
        h, width = lines, lines.shape[-1]
        for axis in reversed(range(len(self.forward))):
            inner = math.prod(self.sizes[axis + 1 :]) * width
            h = along(self.forward[axis], h.reshape(-1, 2 * self.grid[axis], inner))
        return h.reshape(-1, 2 * self.cells, width)

    def pick(self, h: Tensor) -> Tensor:
        if self.rows is None:
            return h.unflatten(1, (2, self.cells)).permute(2, 1, 0, 3)
        return h.transpose(0, 1).index_select(0, self.rows).unflatten(0, (len(self.k), 2))

    def place(self, c: Tensor) -> Tensor:
        batch, width = c.shape[2:]
        g = (c * self.weight).permute(2, 1, 0, 3)
        if self.rows is None:
            return g.flatten(1, 2)
        cells = c.new_zeros(batch, 2 * self.cells, width)
        return cells.index_copy(1, self.rows, g.transpose(1, 2).flatten(1, 2))

    def expand(self, g: Tensor) -> Tensor:
        width = g.shape[-1]
        for axis, E in enumerate(self.inverse):
            inner = math.prod(self.sizes[axis + 1 :]) * width
            g = along(E, g.reshape(-1, 2 * self.sizes[axis], inner))
        return g.reshape(-1, 2 * self.sizes[-1], width)


class FFTTransform(Transform):
    """The whole half spectrum by FFT, for periodic axes and sets with many wavenumbers."""

    def __init__(self, modes: ModeSet, space: Space):
        super().__init__(modes, space)
        grid = space.grid
        self.flops = FFT_FLOPS[len(grid)]
        self.half = (*grid[:-1], grid[-1] // 2 + 1)
        self.axes = tuple(range(-len(grid), 0))
        self.exact = torch.promote_types(self.dtype, torch.float32)  # there is no bfloat16 FFT
        # Where -k also lies in the half spectrum it is filled in too: inverse FFTs disagree on
        # what a spectrum means that is not Hermitian.
        edge = np.flatnonzero(2 * self.k[:, -1] % grid[-1] == 0)
        self.edge = self.index(edge)
        self.cells, self.mirrors = (
            self.index(np.ravel_multi_index((k % grid).T, self.half))
            for k in (self.k, -self.k[edge])
        )

    def analyse(self, lines: Tensor) -> Tensor:
        # Autograd would undo a real FFT by a complex one of twice the size.
        return self.gather(lines) if traced() else _Analyse.apply(lines, self)

    def gather(self, lines: Tensor) -> Tensor:
        v = lines.reshape(-1, *self.grid, lines.shape[-1]).movedim(-1, 1).to(self.exact)
        c = torch.fft.rfftn(v, dim=self.axes, norm="forward").flatten(2)
        c = c.gather(2, self.cells.expand(*c.shape[:2], -1))
        return torch.view_as_real(c).permute(2, 3, 0, 1).to(self.dtype).contiguous()

    def synthesise(self, c: Tensor) -> Tensor:
        return self.scatter(c * (self.weight / 2))

    def scatter(self, c: Tensor) -> Tensor:
        """Σ c(k) exp(2πi k·x) + its conjugate."""
        batch, width = c.shape[2:]
        c = torch.complex(*c.to(self.exact).permute(1, 2, 3, 0))
        spectrum = c.new_zeros(batch, width, math.prod(self.half))
        spectrum.scatter_add_(2, self.cells.expand(batch, width, -1), c)
        spectrum.scatter_add_(2, self.mirrors.expand(batch, width, -1), c[..., self.edge].conj())
        v = torch.fft.irfftn(spectrum.unflatten(2, self.half), self.grid, self.axes, "forward")
        return v.movedim(1, -1).to(self.dtype).reshape(-1, self.grid[-1], width).contiguous()


class _Analyse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, lines: Tensor, t: FFTTransform) -> Tensor:
        ctx.t = t
        return t.gather(lines)

    @staticmethod
    def backward(ctx: Any, dc: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return ctx.t.scatter(dc / (2 * math.prod(ctx.t.grid))), None


def _build(key: bytes, *where: Any) -> Transform:
    space = Space(*where)
    modes = ModeSet(np.frombuffer(key, np.int64).reshape(-1, len(space.grid)))
    flops = matrix_flops(modes.numpy()[modes.held_by(space.span)], space.grid)
    by_fft = flops > FFT_FLOPS[modes.dim] and set(space.bases) == {"periodic"}
    by_fft &= space.device.type != "mps"  # real products need none of its complex arithmetic
    with torch.inference_mode(False):  # a cached transform may be used for training later
        return (FFTTransform if by_fft else MatrixTransform)(modes, space)


_cached = lru_cache(maxsize=128)(_build)


class _Pinned:
    """Transforms as attributes: torch.compile can look one up, but cannot trace its making."""


def _pin(*where: Any) -> str:
    name = f"t{id(t := _cached(*where))}"
    setattr(_Pinned, name, t)
    return name


# What `torch.compiler.assume_constant_result` sets, without the second that importing it takes.
_pin._dynamo_marked_constant = True  # type: ignore[attr-defined]


def transform(modes: ModeSet, grid: Grid, bases: tuple[str, ...], like: Tensor) -> Transform:
    """The cheaper transform for these modes on this grid. Modes too fine for it are left out."""
    # `index` makes a compiler fix the grid's size, which the transform's matrices depend on.
    where = (modes.key, tuple(operator.index(n) for n in grid), bases, like.dtype, like.device)
    if torch.compiler.is_dynamo_compiling():
        return getattr(_Pinned, _pin(*where))
    # An exporter's tensors are placeholders, which must not stay in the cache.
    return (_build if torch.compiler.is_compiling() else _cached)(*where)
