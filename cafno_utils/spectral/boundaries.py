"""Signs that a problem does not live on a torus, where every point is like every other."""

import torch
from torch import Tensor

from cafno_utils.data.pairs import Pairs
from cafno_utils.spectral.analysis import Spectrum, power

JUMP = 1.5  # a periodic field's jump is about 1
ROUND_OFF = 1e-5  # relative; generous for values that passed through float32
MEAN_SAMPLES = 64
MEAN_MARGIN = 2  # the mean field's jump counts this many times less
LEAST_POINTS = 8  # of an axis, for its edges to be told from its inside
GAPS = (0, 0.5, 1)  # cells from a wall to the first point: on it, a cell's centre, or one inside
CLEAR = 0.2  # how much better than any other gap the true one must fit


def edge_jump(*sides: Tensor) -> Tensor:
    """Per axis, the RMS second difference across the domain's edge over that just inside it.

    It is about 1 for periodic fields, and larger where they jump or kink on wrapping round. The
    largest over all channels is returned. A channel that is the same in every sample, such as a
    coordinate, does not count.
    """

    def bends(fields: Tensor, axis: int) -> Tensor:
        """(samples, 4 places about the edge, channels, points of the edge)."""
        places = torch.arange(-3, 3, device=fields.device) % fields.shape[axis]
        bend = fields.index_select(axis, places).double().diff(n=2, dim=axis).movedim(axis, 1)
        return bend.reshape(*bend.shape[:3], -1)

    jumps = []
    for axis in range(2, sides[0].ndim):
        bend = torch.cat([bends(side, axis) for side in sides], 2)
        bend = bend - bend[:1]  # now exactly zero where the samples agree
        bend = bend.masked_fill(bend.isnan().any(1, keepdim=True), 0)
        squares = (bend - bend.mean(0)).square().sum(3)
        # Each sample has one vote, or a shock that happens to lie on the edge would decide.
        squares = (squares / squares.sum(1, keepdim=True)).nansum(0)
        across, inside = squares[1:3].sum(0), squares[::3].sum(0)
        jumps.append(torch.where(across > 0, across / inside, 1).max().sqrt())
    return torch.stack([torch.stack(jumps), *map(_mean_jump, sides)]).amax(0)


def _mean_jump(fields: Tensor) -> Tensor:
    """The same for the mean field, as where two walls hold different values. It has no samples to
    average over, so its edge must stand out from every other place."""
    few = fields[:MEAN_SAMPLES].double()
    mean = few.nanmean(0)[(few - few[:1]).nan_to_num().flatten(2).any((0, 2))]
    jumps = []
    for axis in range(1, mean.ndim):
        bend = mean.roll(1, axis) - 2 * mean + mean.roll(-1, axis)
        sizes = bend.nan_to_num().square().movedim(axis, 1).unsqueeze(-1).flatten(2).sum(2).sqrt()
        across = torch.maximum(sizes[:, 0], sizes[:, -1])
        inside = torch.cat([sizes[:, 1:-1], ROUND_OFF * across[:, None]], 1).amax(1)
        ratios = (across / inside / MEAN_MARGIN).nan_to_num(0) * (mean.shape[axis] >= LEAST_POINTS)
        jumps.append(torch.cat([ratios, ratios.new_zeros(1)]).max())
    return torch.stack(jumps)


def _variation(data: Pairs, axis: int, places: list[int]) -> Tensor:
    """(places along the axis, channels, all else): the fields there, less the first sample's."""
    sides = (side.movedim(2 + axis, 0)[places].double() for side in (data.inputs, data.targets))
    fields = torch.cat(list(sides), 2)
    return (fields - fields[:, :1]).nan_to_num().movedim(2, 1).flatten(2)


def repeats_endpoint(data: Pairs, axis: int) -> bool:
    """Whether the last point copies the first, and the fields wrap smoothly without it."""
    if (n := data.grid[axis]) < 4:
        return False
    first, second, *_, last = lines = _variation(data, axis, [0, 1, n // 3, n // 2, n - 1])
    tolerance = ROUND_OFF * lines.abs().amax((0, 2))
    closes = ((last - first).abs().amax(1) <= tolerance).all()
    moves = ((second - first).abs().amax(1) > 100 * tolerance).any()  # not just flat there
    shorter = (side.narrow(2 + axis, 0, n - 1) for side in (data.inputs, data.targets))
    return bool(closes and moves and edge_jump(*shorter)[axis] <= JUMP)


def wall_gap(data: Pairs, axis: int, far: bool) -> float | None:
    """How many cells lie between a wall and the nearest grid point, if the fields show it.

    A boundary condition fixes a value or a slope on the wall. So we continue the fields by a cubic,
    and look for the place where one of the two is the same in every sample.
    """
    if data.grid[axis] < LEAST_POINTS:
        return None
    near = _variation(data, axis, [-1, -2, -3, -4] if far else [0, 1, 2, 3]).cpu()
    places = torch.tensor(GAPS)[:, None] + torch.arange(4)  # of the points, from each wall
    to_cubic = torch.linalg.inv(torch.linalg.vander(places.double()))
    misfit = torch.tensordot(to_cubic[:, :2], near, 1).norm(dim=3).flatten(1)
    misfit += ROUND_OFF * near.norm(dim=(0, 2)).repeat(2)
    (best, second), which = misfit.topk(2, 0, largest=False)
    contrast, clearest = (best / second).nan_to_num(1).min(0)
    return GAPS[which[0, clearest]] if contrast < CLEAR else None


def has_mean_field(spectrum: Spectrum, C: Tensor | None = None) -> bool:
    """Whether the mean of the targets, less what the maps C_k predict, varies in space by more
    than chance would make it."""
    mean, Y = spectrum.y_mean, spectrum.Y
    if C is not None:
        mean = mean - spectrum.x_mean @ C.mH
        Y = Y - (spectrum.X * spectrum.x_scale) @ C.mH / spectrum.y_scale
    waves = spectrum.multiplicity * spectrum.wavenumbers.any(1).to(Y.device)
    found, scatter = (waves @ power(z).sum((1, 2)) for z in (mean / spectrum.y_scale, Y))
    # By chance the mean of N samples holds 1/N of one sample's energy, which is scatter/N.
    return bool(found > 10 * scatter / spectrum.samples**2)
