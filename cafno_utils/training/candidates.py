"""The symmetries that a dataset might have, by name. Its validation samples decide which it has."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import torch
from torch import Tensor

from cafno_utils.model.axis import Axis
from cafno_utils.model.symmetry import Symmetry
from cafno_utils.spectral.boundaries import ROUND_OFF, has_mean_field
from cafno_utils.training.loss import nonzero
from cafno_utils.training.trainer import Trainer

RESTORED = 0.9  # the correlation with the mean field at which a shift has put its image back


def mirrors(trainer: Trainer) -> dict[str, Symmetry]:
    """Swaps of equal axes, reflections of one axis or all, and changes of sign."""
    model, grid = trainer.model, trainer.plan.domain.grid
    assert model.origin is not None
    axes, found = dict(zip("xyz", range(2, 2 + len(grid)), strict=False)), dict[str, Symmetry]()
    for a, b in combinations(axes, 2):
        if grid[axes[a] - 2] == grid[axes[b] - 2]:
            found[f"swap {a}{b}"] = Symmetry(swapped=(axes[a], axes[b]))
    for names in [*axes, "".join(axes)]:
        flipped = tuple(axes[name] for name in names)
        for shift, about in enumerate(("middle", "origin")):
            cells = tuple(
                _mirror_shift(axis, shift) * (dim in flipped)
                for dim, axis in enumerate(model.origin.axes, start=2)
            )
            if any(cells[dim - 2] == shift for dim in flipped):
                found[f"reflect {names} about {about}"] = Symmetry(flipped=flipped, shifts=cells)
    # A velocity or a vorticity changes sign in a mirror.
    found |= {
        f"{name}, negated": replace(s, input_signs=(-1,), target_sign=-1)
        for name, s in found.items()
    }
    # A state varies about zero and changes sign; a medium has an offset and does not.
    signs = torch.where(model.x_shift.abs() < model.x_scale / 2, -1, 1).flatten().tolist()
    found["negate"] = Symmetry(input_signs=tuple(signs), target_sign=-1)
    return found | _with_shifts(found, trainer)


def _mirror_shift(axis: Axis, shift: int) -> int:
    """Walls leave one mirror, midway between them. That is the grid's middle, unless only the
    first wall has a point on it. Two mirrors would make a shift, which walls forbid."""
    return shift if axis.periodic else int(axis.gaps[0] == 0 and axis.gaps[1] != 0)


def _with_shifts(plain: dict[str, Symmetry], trainer: Trainer) -> dict[str, Symmetry]:
    """A forcing's mirrors can stand anywhere. Its pattern shows in the targets' mean field, so
    follow each mirror by the shift that puts that field back, if there is one."""
    domain, targets, found = trainer.plan.domain, trainer.task.targets, {}
    if all(domain.bounded) or not has_mean_field(trainer.task.spectrum):
        return {}
    pattern = ((targets.mean_field - targets.mean) / nonzero(targets.std))[None]
    allowed = tuple(slice(1 if bounded else None) for bounded in domain.bounded)
    for name, s in plain.items():
        if "origin" not in name:  # which is "middle" and a shift
            match = _correlations(pattern, s.on_targets(pattern))[allowed]
            best = np.unravel_index(int(match.argmax()), match.shape)
            shifted = replace(s, shifts=tuple(np.add(best, s.shifts or 0).tolist()))
            helps = 1 - match[best] < (1 - match.flatten()[0]) / 2 - ROUND_OFF
            if match[best] >= RESTORED and helps and shifted not in plain.values():
                found[name.replace(" about middle", "") + ", shifted"] = shifted
    return found


def _correlations(a: Tensor, b: Tensor) -> Tensor:
    """Of two equally large fields (1, channels, *grid), for every shift of the second."""
    A, B = (torch.fft.fftn(x[0], dim=list(range(1, x.ndim - 1))) for x in (a, b))
    return torch.fft.ifftn((A * B.conj()).sum(0)).real / a.square().sum()


def shifts(trainer: Trainer, share: float = 0.4) -> dict[str, Symmetry]:
    """Shifts by this share of the periodic axes, and of their diagonals."""
    domain, found = trainer.plan.domain, {}
    # Only coordinates make a network tell places apart, and a forcing may do so along one line.
    for line in product((0, 1, -1), repeat=len(domain.grid)) if trainer.network.coordinates else ():
        if line > (0,) * len(line) and not np.dot(domain.bounded, np.abs(line)):
            cells = (step * round(share * n) for step, n in zip(line, domain.grid, strict=True))
            found[f"shift along {line}"] = Symmetry(shifts=tuple(cells))
    return found
