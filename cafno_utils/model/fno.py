"""The Fourier neural operator, for any sets of modes in 1D, 2D and 3D."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from cafno_utils.kernels.basis import BasisName, per_axis
from cafno_utils.model import fused
from cafno_utils.model.coordinates import (
    Coordinate,
    LearnedCoordinates,
    channels_of,
    joined,
    positions,
)
from cafno_utils.model.layer import FourierLayer, Pointwise, at_each_point, identity
from cafno_utils.model.spectral_conv import SpectralConv, check_fields, working_dtype
from cafno_utils.modes import Grid, ModeSet
from cafno_utils.options import checked, plain


class FNO(nn.Module):
    """A linear lift, `layers` Fourier layers, and a head of two linear maps with a GELU between.

    It maps (N, in_channels, *grid) to (N, out_channels, *grid), on any grid.

    `modes` is one set, or a list with a set per layer; the standard FNO is `ModeSet.box(...)`.
    `layer` is `FourierLayer`, whose last has no activation, or a subclass such as `ProductLayer`.

    `coordinates` adds each point's position as input channels. It may say for each axis whether
    that is a "line", which is x itself, or a "circle", which is cos 2πx and sin 2πx and so has no
    jump on a periodic axis. True means lines. `learned_coordinates` adds four more channels,
    which are learned fields with those modes.

    Two options are for problems that are not periodic. `padding` extends the lifted field with
    zeros by that fraction of each axis, and wavenumbers then count periods of the padded domain.
    `bases` are as in `SpectralConv`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        width: int,
        modes: ModeSet | Sequence[ModeSet],
        layers: int | None = None,
        coordinates: bool | Sequence[Coordinate] = False,
        padding: float | Sequence[float] = 0.0,
        layer: type[FourierLayer] = FourierLayer,
        bases: BasisName | Sequence[BasisName] = "periodic",
        learned_coordinates: ModeSet | None = None,
    ) -> None:
        super().__init__()
        sets, padding = per_layer(modes, layers), plain(padding)
        self.dim = sets[0].dim
        self.padded((1,) * self.dim, padding)  # refuses a bad padding now, not at first use
        self.padding = padding if isinstance(padding, tuple) else (padding,) * self.dim
        self.bases = per_axis(bases, self.dim)
        if any(p and name != "periodic" for p, name in zip(self.padding, self.bases, strict=True)):
            raise ValueError("an axis with a basis for walls needs no padding: give one of the two")
        if min(in_channels, out_channels, width) < 1:
            raise ValueError("the channel counts and the width must be at least 1")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.width = width
        self.coordinates = checked("coordinates", coordinates, bool | tuple[Coordinate, ...])
        lines = tuple[Coordinate, ...](["line"] * self.dim)
        self.kinds = lines if self.coordinates is True else self.coordinates or ()
        if len(self.kinds) not in (0, self.dim):
            raise ValueError(f"coordinates must name one kind for each of the {self.dim} axes")
        lifted = in_channels + channels_of(self.kinds)
        self.learned_coordinates = None
        if learned_coordinates is not None:
            if not isinstance(learned_coordinates, ModeSet) or learned_coordinates.dim != self.dim:
                raise ValueError(f"learned_coordinates must be a ModeSet in {self.dim}D")
            self.learned_coordinates = LearnedCoordinates(learned_coordinates, self.bases)
            lifted += LearnedCoordinates.channels

        # Spectral weights are drawn last, so that one seed gives any two sets the same others.
        self.lift = Pointwise(lifted, width)
        pointwise = [Pointwise(width, width) for _ in sets]
        for W in pointwise:  # under torch's smaller default, features fade with depth
            nn.init.kaiming_uniform_(W.weight, nonlinearity="linear")
        head, readout = Pointwise(width, 2 * width), Pointwise(2 * width, out_channels)
        spectral = [SpectralConv(width, width, s, bases) for s in sets]
        activations = [F.gelu] * (len(sets) - 1) + [identity]
        self.layers: Any = nn.ModuleList(map(layer, spectral, pointwise, activations))
        self.head, self.readout = head, readout
        self.register_load_state_dict_pre_hook(_rename_format_1)

    def forward(self, x: Tensor) -> Tensor:
        if fused.applies(self) and type(self).features is FNO.features:
            y = fused.forward(self, self._with_coordinates(x))
        else:
            (v,) = deque(self.features(x), maxlen=1)  # the last, without holding the others
            y = at_each_point(self.readout, F.gelu(at_each_point(self.head, v)))
        return _unpadded(y, x.shape[2:]).contiguous()

    def features(self, x: Tensor) -> Iterator[Tensor]:
        """The fields v_0 … v_L, each (N, width, *padded grid)."""
        v = self.pad(at_each_point(self.lift, self._with_coordinates(x)))
        yield v
        for layer in self.layers:
            v = layer(v)
            yield v

    @property
    def modes(self) -> list[ModeSet]:
        """The set of each layer."""
        return [layer.spectral.modes for layer in self.layers]

    @property
    def spectral(self) -> Any:
        """Each layer's `SpectralConv`."""
        return _Across(self.layers, "spectral")

    @property
    def pointwise(self) -> Any:
        """Each layer's linear map."""
        return _Across(self.layers, "pointwise")

    def _with_coordinates(self, x: Tensor) -> Tensor:
        check_fields(x, self.in_channels, self.dim)
        x, grid, shared = x.to(working_dtype(x)), x.shape[2:], []
        if self.coordinates:
            shared.append(positions(self.kinds, self.bases, x))
        if self.learned_coordinates is not None:
            learned = self.learned_coordinates(self.padded(grid, self.padding), x)
            shared.append(_unpadded(learned, grid))
        return joined(x, *shared)

    def pad(self, x: Tensor) -> Tensor:
        if not any(self.padding):
            return x
        sizes = list(zip(x.shape[2:], self.padded(x.shape[2:], self.padding), strict=True))
        return F.pad(x, [side for n, m in reversed(sizes) for side in (0, m - n)])

    @staticmethod
    def padded(grid: Sequence[int], padding: float | Sequence[float]) -> Grid:
        padding = [padding] * len(grid) if isinstance(padding, int | float) else padding
        if len(padding) != len(grid) or not all(0 <= p <= 1 for p in padding):
            raise ValueError(f"padding is a fraction from 0 to 1, or one per axis, not {padding}")
        return tuple(n + int(p * n + 0.5) for p, n in zip(padding, grid, strict=True))


def _unpadded(fields: Tensor, grid: Sequence[int]) -> Tensor:
    inside: Any = (..., *(slice(n) for n in grid))
    return fields[inside]


class _Across(nn.ModuleList):
    """One module of every layer. Assigning to an item replaces it in its layer."""

    def __init__(self, layers: Sequence[nn.Module], name: str) -> None:
        super().__init__(getattr(layer, name) for layer in layers)
        self.owners, self.name = list(layers), name

    def __getitem__(self, depth: Any) -> Any:
        return list(self)[depth]

    def __setitem__(self, depth: int, module: nn.Module) -> None:
        setattr(self.owners[depth], self.name, module)


def _rename_format_1(module: FNO, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Weights stored in format 1 are named spectral.0.weight, not layers.0.spectral.weight."""
    for name in list(state):
        if old := re.fullmatch(rf"{re.escape(prefix)}(spectral|pointwise)\.(\d+)(.*)", name):
            state[f"{prefix}layers.{old[2]}.{old[1]}{old[3]}"] = state.pop(name)


def per_layer(modes: ModeSet | Sequence[ModeSet], layers: int | None) -> list[ModeSet]:
    """A set for each layer: one set repeated (four times unless told), or the list given."""
    sets: Any = list(modes) if isinstance(modes, list | tuple) else [modes] * (layers or 4)
    if not sets or not all(isinstance(s, ModeSet) for s in sets):
        raise ValueError(
            "an FNO needs a layer or more, and as modes a ModeSet, such as ModeSet.box(12, 12), "
            "or a list with one per layer"
        )
    if layers not in (None, len(sets)) or len({s.dim for s in sets}) > 1:
        raise ValueError(f"{layers or len(sets)} layers need as many mode sets, of one dimension")
    return sets
