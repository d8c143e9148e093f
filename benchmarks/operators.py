"""Problems outside the recipe's suite. `defaults.py` and the tests share them."""

import math
from collections.abc import Callable

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from scipy.signal import resample
from torch import Tensor

import cafno_utils as ca
from cafno_utils.data.pdes.kuramoto_sivashinsky import KuramotoSivashinsky
from cafno_utils.kernels.basis import BASES

Map = Callable[[Tensor], Tensor]


def smooth(n: int, grid: tuple[int, ...] = (64,), seed: int = 0, alpha: float = 4) -> Tensor:
    """Periodic fields of zero mean and unit variance, with power (|k|² + 9)^(-alpha/2)."""
    white = torch.randn(n, 1, *grid, generator=torch.Generator().manual_seed(seed)).double()
    v = multiply(white, lambda k: (k.norm(dim=0) ** 2 + 9) ** (-alpha / 4) * k.any(0))
    return v / v.std()


def multiply(v: Tensor, symbol: Map) -> Tensor:
    """The Fourier multiplier `symbol(k)`, where k is (dim, *grid), in cycles."""
    axes = tuple(range(2, v.ndim))
    cycles = [torch.fft.fftfreq(n, 1 / n, dtype=torch.float64) for n in v.shape[2:]]
    k = torch.stack(torch.meshgrid(cycles, indexing="ij"))
    return torch.fft.ifftn(torch.fft.fftn(v, dim=axes) * symbol(k), dim=axes).real


class RandomOperator:
    """Each target channel is a filter of: a linear term, perhaps a nonlinear one, perhaps times a
    fixed medium. The seed decides everything, and `traits` says what it chose."""

    def __init__(self, seed: int) -> None:
        self.seed, self.rng = seed, np.random.default_rng([seed, 17])
        self.grid = (64,) if self.rng.random() < 0.85 else (16, 16)
        self.traits = {
            "walls": self.choose(None, None, "zero value", "zero slope"),
            "medium": self.choose(None, "gain", "source"),
            "nonlinear": self.choose(None, "product", "square", "tanh"),
            "targets": self.choose("smooth", "rough"),
            "alpha": self.choose(0, 2, 4, 4),
            "inputs": self.choose(1, 1, 2, 3),
            "outputs": self.choose(1, 1, 2),
        }

    def choose(self, *options):
        return options[self.rng.integers(len(options))]

    def filtered(self, v: Tensor, *kinds: str) -> Tensor:
        """A random filter of one of these kinds, scaled to unit variance."""
        top = min(self.grid) / 2
        width, low = self.rng.uniform(1.5, top / 3), self.rng.uniform(0, top / 4)
        shift = self.rng.uniform(-0.2, 0.2)
        symbol = {
            "identity": lambda k: 1,
            "blur": lambda k: torch.exp(-((k.norm(dim=0) / width) ** 2)),
            "inverse": lambda k: 1 / (1 + k.norm(dim=0) ** 2),
            "band": lambda k: (k.norm(dim=0) >= low) & (k.norm(dim=0) <= low + 4),
            "slope": lambda k: 1j * k[0] * torch.exp(-((k.norm(dim=0) / (2 * width)) ** 2)),
            "shift": lambda k: torch.exp(2j * math.pi * shift * k[-1]),
        }[self.choose(*kinds)]
        if walls := self.traits["walls"]:  # a wall is a mirror, with or without a change of sign
            sign = -1 if walls == "zero value" else 1
            for dim in range(2, v.ndim):
                v = torch.cat([v, sign * v.flip(dim)], dim)
        u = multiply(v, lambda k: symbol(k / 2 if walls else k))[..., *map(slice, self.grid)]
        return u / u.std()

    def pairs(self, n: int) -> ca.Pairs:
        """Call it once: it draws the operator as it goes."""
        t, count = self.traits, self.traits["inputs"]
        # Between walls, the inputs are a piece of a larger field, and so are not periodic.
        larger = tuple(m * 3 // 2 if t["walls"] else m for m in self.grid)
        v = smooth(n * count, larger, self.seed, t["alpha"])[..., *map(slice, self.grid)]
        v = v.reshape(n, count, *self.grid)
        u = torch.cat([self.channel(v) for _ in range(t["outputs"])], 1)
        return ca.Pairs(self.in_units(v), self.in_units(u))

    def channel(self, v: Tensor) -> Tensor:
        def term() -> Tensor:
            c = self.rng.integers(v.shape[1])
            return self.filtered(v[:, c : c + 1], "identity", "blur", "band", "slope", "shift")

        t = self.traits
        u = term() + sum(self.rng.random() * term() for _ in range(v.shape[1] - 1))
        if t["nonlinear"]:
            a, b = term(), term()
            extra = {"product": a * b, "square": a * a, "tanh": (2 * a).tanh()}[t["nonlinear"]]
            u = self.choose(0, 1, 3) * u + extra
        if t["medium"]:
            pattern = smooth(1, self.grid, 1000 + self.seed, alpha=8) * self.choose(0.05, 0.5, 2)
            u = u * (1 + pattern) if t["medium"] == "gain" else u + pattern * u.std()
        return self.filtered(
            u, *(("blur", "inverse") if t["targets"] == "smooth" else ("identity",))
        )

    def in_units(self, fields: Tensor) -> Tensor:
        shape = (fields.shape[1], *[1] * len(self.grid))
        offsets = [self.choose(0, 0, 3, 100) for _ in range(shape[0])]
        scales = 10 ** self.rng.uniform(-4, 4, shape[0])
        return (
            (fields + torch.tensor(offsets).view(shape)) * torch.tensor(scales).view(shape)
        ).float()


def rod(n: int, points: int, centres: bool = False, seed: int = 0) -> ca.Pairs:
    """a → u for -(a u′)′ = 1 with u = 0 on both walls, by quadrature of its exact solution."""
    fine = torch.linspace(0, 1, 4097, dtype=torch.float64)
    k = torch.arange(1, 7)[:, None]
    waves = torch.cat([(math.pi * k * fine).cos(), (math.pi * k * fine).sin()]) / k.repeat(2, 1)
    weights = torch.randn(n, 12, generator=torch.Generator().manual_seed(seed)).double()
    a = (0.4 * weights @ waves).exp()
    first, second = (
        torch.cat([torch.zeros(n, 1), torch.cumulative_trapezoid(f / a, fine)], 1)
        for f in (1, fine)
    )
    u = second[:, -1:] / first[:, -1:] * first - second
    step = 4096 // (points if centres else points - 1)
    places = slice(step // 2 if centres else 0, None, step)
    return ca.Pairs(a[:, places].float(), u[:, places].float())


def interpolated(u: Tensor, points: int, kind: str) -> Tensor:
    """Fields on `points` an axis: by their Fourier series if `kind` is "periodic", and by a cubic
    spline if the grid has its "ends" on walls or lies at cell "centres"."""
    values = u.detach().double().numpy()
    for axis, n in enumerate(u.shape[2:], start=2):
        if kind == "periodic":
            values = resample(values, points, axis=axis)
        else:
            old, new = (BASES[kind].points(np.arange(m)) for m in (n, points))
            values = CubicSpline(old, values, axis)(new)
    return torch.from_numpy(values)


def kuramoto_sivashinsky(n: int, frames: int, dt: float, seed: int = 0) -> Tensor:
    """Runs of u_t = -u u_x - u_xx - u_xxxx on 64 points of a length 22, (n, frames, 1, 64). They
    start from small waves, which grow until the flow is chaotic."""
    u0 = 0.3 * smooth(n, seed=seed, alpha=8)
    pde = KuramotoSivashinsky(length=22, T=dt * (frames - 1))
    later = pde.march(u0, 64, math.ceil(dt / 0.25), frames - 1)
    return torch.cat([u0[None], later]).transpose(0, 1).float().contiguous()
