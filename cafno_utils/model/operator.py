"""A trained operator: raw units in and out, on any grid."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from cafno_utils.data.missing import filled
from cafno_utils.kernels.transform import along, transform
from cafno_utils.model.fno import FNO
from cafno_utils.model.layer import LAYERS
from cafno_utils.model.origin import Origin
from cafno_utils.model.spectral_conv import check_fields, from_lines, to_lines
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.analysis import Spectrum
from cafno_utils.spectral.boundaries import has_mean_field
from cafno_utils.spectral.ridge import ridge

PREDICT_POINTS = 2**16  # grid points in one batch of `predict`


class RidgeBranch(nn.Module):
    """F⁻¹(C_k v̂ + c_k): the closed-form fit with its mean field. It is never trained."""

    weight: Tensor
    offset: Tensor

    def __init__(self, in_channels: int, out_channels: int, modes: ModeSet) -> None:
        super().__init__()
        self.modes = modes
        zeros = torch.zeros(len(modes), 2, in_channels + 1, out_channels, dtype=torch.float64)
        self.register_buffer("weight", zeros[:, :, 1:].clone())
        self.register_buffer("offset", zeros[:, :, :1].clone())

    @classmethod
    def fit(cls, spectrum: Spectrum, lam: float | Tensor = 0.0) -> "RidgeBranch":
        C = ridge(spectrum, lam)
        # An amplitude, not a coefficient: a Nyquist mode becomes a pair on any finer grid.
        offset = (spectrum.y_mean - spectrum.x_mean @ C.mH) * spectrum.multiplicity[:, None, None]
        if not has_mean_field(spectrum, C):  # it is sampling noise, which no network could undo
            offset[spectrum.wavenumbers.any(1)] = 0
        branch = cls(C.shape[2], C.shape[1], spectrum.modes)
        branch.weight = torch.stack([C.real, C.imag], 1).mT.contiguous()
        branch.offset = torch.stack([offset.real, -offset.imag], 1)  # the data rows are conjugates
        return branch

    def scaled(self, spectrum: Spectrum, factor: Tensor) -> "RidgeBranch":
        """A copy with its weights times `factor`, which broadcasts to (modes, in, out). It still
        takes the mean input of `spectrum` to the same output."""
        lost = torch.complex(*self.weight.unbind(1)) * (1 - factor)
        change = spectrum.x_mean.conj() @ lost * spectrum.multiplicity[:, None, None]
        change[spectrum.wavenumbers.any(1).to(lost.device) & ~self.offset.any((1, 2, 3))] = 0
        branch = deepcopy(self)
        branch.weight -= torch.stack([lost.real, lost.imag], 1)
        branch.offset += torch.stack([change.real, change.imag], 1)
        return branch

    def forward(self, x: Tensor) -> Tensor:
        # Its worth is its precision, and a float32 transform spreads an offset's round-off widely.
        grid, v = tuple(x.shape[2:]), x.to(torch.promote_types(x.dtype, self.weight.dtype))
        t = transform(self.modes, grid, ("periodic",) * len(grid), v)
        offset = (self.offset if t.held is None else self.offset[t.held]).to(v.dtype)
        with torch.autocast(x.device.type, enabled=False):
            c = t.mix(t.analyse(along(t.A, to_lines(v))), self.weight.to(v.dtype))
            return from_lines(along(t.S, t.synthesise(c + offset / t.weight)), grid)


class Operator(nn.Module):
    """u = ridge(v) + y_shift + y_scale · network((v - x_shift) / x_scale); either part may be
    absent. Shifts and scales are per channel, so that they hold on any grid.

    It maps (N, in_channels, *grid) to (N, out_channels, *grid), in the units of the data.
    `origin` is what it remembers of that data: the grid, the range and any missing points.
    """

    x_shift: Tensor
    x_scale: Tensor
    y_shift: Tensor
    y_scale: Tensor

    def __init__(
        self, network: FNO | None, ridge: RidgeBranch | None = None, origin: Origin | None = None
    ) -> None:
        super().__init__()
        self.network, self.ridge, self.origin = network, ridge, origin
        # If inputs can be missing, the network has one more channel, which says where.
        self.masked = origin is not None and origin.no_input is not None
        if network is not None:
            self.in_channels = network.in_channels - self.masked
            self.out_channels = network.out_channels
        elif ridge is not None:
            self.in_channels, self.out_channels = ridge.weight.shape[2:]
        else:
            raise ValueError("an operator needs a network, a ridge branch or both")
        self.dim = self.modes[0].dim
        for side, channels in (("x", self.in_channels), ("y", self.out_channels)):
            ones = torch.ones(channels, *[1] * self.dim, dtype=torch.float64)
            self.register_buffer(f"{side}_shift", 0 * ones)
            self.register_buffer(f"{side}_scale", ones)

    @property
    def modes(self) -> list[ModeSet]:
        """The set of each of the network's layers; without a network, the ridge branch's one."""
        return [self.ridge.modes] if self.network is None else self.network.modes  # type: ignore[union-attr]

    def normalise(self, x: Tensor) -> Tensor:
        dtype = x.dtype if x.is_floating_point() else torch.float32
        return ((x - self.x_shift) / self.x_scale).to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        check_fields(x, self.in_channels, self.dim)
        x = x if x.dtype == torch.float64 else x.float()
        if self.origin is None:
            return self._sum(x).to(x.dtype).contiguous()
        # All but the network works in the shifts' float64, so that an offset costs no digits.
        exact = x.to(torch.promote_types(x.dtype, self.x_shift.dtype))
        u = self.origin.apply(partial(self._sum, dtype=x.dtype), exact)
        return (u if self.origin.exact else u.to(x.dtype)).contiguous()

    def _sum(self, x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        u = self.y_shift
        if self.ridge is not None:
            u = u + self.ridge(filled(x) if self.masked else x)
        if self.network is not None:
            u = u + self.y_scale * self.network(self.network_input(x, dtype)).to(x.device)
        return u

    def network_input(self, x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        """`normalise`, on the network's device: while it trains on mps, the rest is on the CPU."""
        assert self.network is not None
        x, weight = self.normalise(x).to(dtype or x.dtype), self.network.lift.weight
        if self.masked:
            x = torch.cat([filled(x), x.isnan().to(x.dtype).mean(1, keepdim=True)], 1)
        # Torch's own modules, which a user's layer may hold, take only their weights' precision.
        if weight.device.type == "mps" or type(self.network.layers[0]) not in LAYERS:
            x = x.to(weight.dtype)
        return x.to(weight.device)

    def use_ridge_alone(self, ridge: RidgeBranch, channels: Any = slice(None)) -> None:
        """Take this branch, and silence the network in these output channels."""
        self.ridge = ridge
        self.y_shift[channels] = self.y_scale[channels] = 0

    def to_device(self, device: torch.device) -> "Operator":
        """`to`, which for mps first rounds the float64 scales and ridge branch to float32."""
        return (self.float() if device.type == "mps" else self).to(device)


def batch_size(x: Tensor) -> int:
    return max(1, PREDICT_POINTS // x[0, 0].numel())


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode, which matters to a user's dropout or batch normalisation, and then back."""
    training = [module for module in model.modules() if module.training]
    try:
        for module in training:
            module.training = False
        yield
    finally:
        for module in training:
            module.training = True


@torch.no_grad()
def evaluate(model: nn.Module, x: Tensor) -> Tensor:
    """`predict` for fields that need no checks, such as the training samples."""
    device = next(iter(model.state_dict().values())).device
    x = filled(x) if isinstance(model, RidgeBranch) else x
    with evaluating(model):
        return torch.cat([model(part.to(device)).to(x.device) for part in x.split(batch_size(x))])
