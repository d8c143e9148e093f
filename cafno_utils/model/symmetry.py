"""A way to turn one true pair into another: move both fields alike, and perhaps negate them."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Symmetry:
    """The steps apply in this order. Axes count as those of a batch of fields, from 2."""

    swapped: tuple[int, ...] = ()  # two axes, or none
    flipped: tuple[int, ...] = ()
    shifts: tuple[int, ...] = ()  # in cells, along each axis
    input_signs: tuple[int, ...] = (1,)  # one for all channels, or one for each
    target_sign: int = 1

    def on_inputs(self, v: Tensor) -> Tensor:
        return self._moved(v) * v.new_tensor(self.input_signs).view(-1, *[1] * (v.ndim - 2))

    def on_targets(self, u: Tensor) -> Tensor:
        return self._moved(u) * self.target_sign

    def undone(self, u: Tensor) -> Tensor:
        """The inverse of `on_targets`."""
        u = _shifted(u, [-cells for cells in self.shifts]).flip(self.flipped)
        return self._swapped(u) * self.target_sign

    def averaged(self, model: Callable[[Tensor], Tensor], v: Tensor) -> Tensor:
        """The mean of two predictions for v: the plain one, and one by way of its image."""
        return (model(v) + self.undone(model(self.on_inputs(v)))) / 2

    def _moved(self, fields: Tensor) -> Tensor:
        return _shifted(self._swapped(fields).flip(self.flipped), list(self.shifts))

    def _swapped(self, fields: Tensor) -> Tensor:
        return fields.transpose(*self.swapped) if self.swapped else fields


def _shifted(fields: Tensor, shifts: list[int]) -> Tensor:
    return fields.roll(shifts, list(range(2, fields.ndim))) if any(shifts) else fields
