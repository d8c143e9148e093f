"""The data and the mask of the write-up's own experiment, from its author's public code:
dvdawg/smoothoperator, datasets.py at commit 7d65f47 and condition_aware_fno.py at e25d32b.
"white heat", whose inputs are nearly white noise, is from datasets.py at e1125a2.

Frequencies f are in cycles per grid point, so these fields belong to their grid. In "steady heat"
and "steady wave" the target comes from a random source that the input says nothing about.
"""

import math

import torch
from torch import Tensor

from cafno_utils.data.fields import Draws
from cafno_utils.data.pairs import Pairs
from cafno_utils.data.pdes.fourier import Torus
from cafno_utils.modes import Grid, ModeSet
from cafno_utils.spectral.analysis import analyze
from cafno_utils.spectral.selection import select

MASK_SAMPLES = 200


def pairs(name: str, n: int, grid: Grid, seed: int) -> Pairs:
    torus, axes = Torus(grid), tuple(range(-len(grid), 0))
    f2 = torch.stack([(k / m).double() ** 2 for k, m in zip(torus.cycles, grid, strict=True)]).sum(
        0
    )
    inverse = torch.where(f2 > 0, 1 / f2, 0)

    def field(stream: int, p: float) -> Tensor:
        """Power 1/(1 + |f|^p), zero mean, unit variance."""
        white = Draws(seed, range(n)).normal(stream, math.prod(grid)).view(n, 1, *grid)
        u = torus.ifft(torus.fft(white) * (f2 > 0) / (1 + f2 ** (p / 2)).sqrt())
        return u / u.std(axes, keepdim=True)

    def medium(p: float, least: float, span: float) -> tuple[Tensor, Tensor]:
        g = field(0, p)
        a = least + span * (g - g.amax(axes, keepdim=True)).exp()
        return a, a.mean(axes, keepdim=True)

    if name == "poisson":
        inputs = source = field(0, 2)
        gain = inverse
    elif name == "white heat":
        inputs = source = field(0, 2)
        gain = torch.exp(-0.04 * math.pi**2 * f2)
    elif name == "steady heat":
        (inputs, mean), source = medium(2.5, 0.1, 5), field(1, 1)
        gain = inverse / mean
    else:
        (inputs, mean), source = medium(2, 0.5, 3), field(1, 1.5)
        gain = -1 / (f2 - (4 * math.pi / mean) ** 2)
    return Pairs(inputs.float(), torus.ifft(gain * torus.fft(source)).float())


def first_layer_mask(train: Pairs, box: ModeSet, layers: int = 4) -> list[ModeSet]:
    """The rule as written, applied inside the box and to the first layer alone."""
    spectrum = analyze(train[:MASK_SAMPLES], standardize=False, modes=box)
    return [select(spectrum, "score"), *[box] * (layers - 1)]
