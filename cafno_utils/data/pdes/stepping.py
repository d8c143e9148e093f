"""Pseudo-spectral time stepping that checks its own answer, sample by sample."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor

from cafno_utils.data.pdes.fourier import Torus, evaluate, resize
from cafno_utils.data.pdes.problem import Evolution
from cafno_utils.options import Points, Positive

Term = Callable[[Tensor], Tensor]
CHUNK = 2**16  # points stepped at once: more would fall out of the cache
MAX_STEPS, MAX_POINTS, MAX_WORK = 2**16, 2**21, 2**32  # of one solve; work is steps × points
# Unasked, refinement stops at a few seconds a sample, so that a hopeless case fails soon.
AUTOMATIC_LEVELS, AUTOMATIC_WORK = 12, 2**26


def etdrk4(L: Tensor, N: Term, h: float) -> Term:
    """One step h of u' = Lu + N(u), for real diagonal L: Cox and Matthews' fourth-order scheme."""
    # The weights cancel badly near z = 0, so average them on a circle round z (Kassam, Trefethen).
    angles = (torch.arange(16).to(L) + 0.5) * math.pi / 16
    z = h * L[..., None] + torch.exp(1j * angles)
    e = z.exp()
    weights = [
        ((z / 2).exp() - 1) / z,
        (-4 - z + e * (4 - 3 * z + z**2)) / z**3,
        2 * (2 + z + e * (z - 2)) / z**3,
        (-4 - 3 * z - z**2 + e * (4 - z)) / z**3,
    ]
    q, f1, f2, f3 = (h * w.mean(-1).real + 0j for w in weights)
    half, full = torch.exp(h * L / 2) + 0j, torch.exp(h * L) + 0j

    def step(u: Tensor) -> Tensor:
        Nu, drifted = N(u), half * u
        Na = N(a := drifted.addcmul(q, Nu))
        Nb = N(drifted.addcmul_(q, Na))
        Nc = N((half * a).addcmul_(q, 2 * Nb - Nu))
        return (full * u).addcmul_(f1, Nu).addcmul_(f2, Na + Nb).addcmul_(f3, Nc)

    return step


@dataclass(frozen=True, kw_only=True)
class Stepped(Evolution):
    """Solves on `solve_grid` points an axis, and again with a coarser grid and longer steps.

    Samples whose two answers differ by more than `tolerance` move on to finer grids and shorter
    steps. Nothing that is chosen for one sample depends on the others in its batch.
    """

    solve_grid: Points = 64
    tolerance: Positive = 1e-3

    slow = True

    def equation(self, inputs: Tensor, torus: Torus, kept: Tensor) -> tuple[Tensor, Tensor, Term]:
        """û₀, L and N of û' = Lû + N(û). N must vanish where `kept` does (the 2/3 rule)."""
        raise NotImplementedError

    def pace(self, inputs: Tensor) -> Tensor:
        """For each sample, 1/(Δt × points an axis): at least its top speed, to be stable."""
        raise NotImplementedError

    def observe(self, state: Tensor) -> Tensor:
        """What is reported of a state on the solver's grid."""
        return state

    def march(self, inputs: Tensor, size: int, steps: int, frames: int = 1) -> Tensor:
        """Unchecked: `steps` steps a frame on `size` points an axis, read on the inputs' grid."""
        grid = inputs.shape[2:]
        torus = Torus([size] * len(grid), inputs.device)
        kept = (3 * torus.cycles.abs() < size).all(0)
        chunks = []
        for chunk in inputs.split(max(1, CHUNK // size ** len(grid))):
            u, L, N = self.equation(resize(chunk, torus.grid), torus, kept)
            u, step, states = u * kept, etdrk4(L, N, self.T / (frames * steps)), []
            for _ in range(frames):
                for _ in range(steps):
                    u = step(u)
                states.append(evaluate(self.observe(torus.ifft(u)), grid))
            chunks.append(torch.stack(states))
        return torch.cat(chunks, 1)

    def evolve(self, inputs: Tensor, times: Tensor) -> Tensor:
        paces = self.pace(inputs).clamp(1e-9, 1e18).log2().ceil().exp2()
        groups = [(paces == pace).nonzero()[:, 0] for pace in paces.unique()]
        states = [self._refine(inputs[i], float(paces[i[0]]), len(times)) for i in groups]
        return torch.cat(states, 1)[:, torch.cat(groups).argsort()]

    def _refine(self, inputs: Tensor, pace: float, frames: int) -> Tensor:
        grid, todo = inputs.shape[2:], torch.arange(len(inputs), device=inputs.device)
        size, steps, error = self.solve_grid * 3 // 4, 0, inputs.new_zeros(1)
        for level in count():
            # Always more steps than before, or the comparison would miss the error in time.
            steps = max(steps + 1, math.ceil(size * max(self.T * pace, 1 / 16) / frames))
            self._afford(level, size, steps * frames, len(grid), float(error.max()))
            u0 = inputs[todo]
            fine = self.march(u0, size, steps, frames)
            if level == 0:
                states = fine
            else:
                # Two grids that both miss much of the input would agree, and both be wrong.
                seen = resize(resize(u0, [2 * ((size - 1) // 3) + 1] * len(grid)), grid)
                scale = _norm(u0, 1) + 1e-100
                missed = (_norm(seen - u0, 1) / scale) ** 2
                # The floor spares a solution that has decayed to round-off.
                gap = _norm(states[:, todo] - fine, 2) / (_norm(fine, 2) + 1e-9 * scale)
                error = gap.amax(0).maximum(missed).nan_to_num(math.inf)
                states[:, todo] = fine
                if not len(todo := todo[error > self.tolerance]):
                    break
            size = (self.solve_grid * (2 + level % 2) << level // 2) // 2  # × 1, 1.5, 2, 3, 4, ...
        return states

    def _afford(self, level: int, size: int, steps: int, dim: int, error: float) -> None:
        work = steps * size**dim
        possible = steps <= MAX_STEPS and size**dim <= MAX_POINTS and work <= MAX_WORK
        if level > 1 and not (possible and level < AUTOMATIC_LEVELS and work <= AUTOMATIC_WORK):
            found = f"errors reach {error:.1g}" if error < 10 else "the solver blows up"
            raise ValueError(
                f"the solution is not resolved below {size} points an axis ({found}; tolerance is "
                f"{self.tolerance:g}): make it smoother (more viscosity, a smaller T or cutoff), "
                f"raise tolerance, or allow a slower solve with solve_grid={size} or more"
            )
        if not possible:
            raise ValueError(
                f"{steps:,} steps on {size**dim:,} points pass the limit ({MAX_STEPS:,} steps, "
                f"{MAX_POINTS:,} points, {MAX_WORK:,} in product): lower T, solve_grid or the speed"
            )


def _norm(u: Tensor, first_axis: int) -> Tensor:
    return u.flatten(first_axis).norm(dim=-1)
