"""What one pass over the data says: which modes to keep, at what cost, and what looks wrong."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.frames import fingerprints
from cafno_utils.data.missing import filled
from cafno_utils.data.pairs import Pairs
from cafno_utils.modes import Grid, ModeSet, lowpass_order
from cafno_utils.spectral.analysis import Spectrum, analyze
from cafno_utils.spectral.boundaries import JUMP, ROUND_OFF, edge_jump, repeats_endpoint
from cafno_utils.spectral.geometry import box_sums
from cafno_utils.spectral.noise import noise_share, signal
from cafno_utils.spectral.selection import select

SURVEY_SAMPLES, SURVEY_VALUES = 256, 2**22


class Survey:
    """Passes batches through, keeping each input's fingerprint and a few evenly spaced samples."""

    def __init__(self, data: Any) -> None:
        # One buffer: small arrays that outlive their batches would keep the heap from shrinking.
        self.data, self.prints = data, bytearray()
        self.kept: list[Tensor] = []

    def batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        seen, step = 0, 1
        for batch in self.data.batches():
            self.prints += fingerprints(batch[0]).tobytes()
            new = [side[-seen % step :: step] for side in batch]
            old = self.kept or [side[:0] for side in batch]
            self.kept = [torch.cat(parts) for parts in zip(old, new, strict=True)]
            room = min(SURVEY_SAMPLES, max(4, SURVEY_VALUES // sum(s[0].numel() for s in batch)))
            while len(self.kept[0]) > room:
                self.kept, step = [side[::2] for side in self.kept], 2 * step
            seen += len(batch[0])
            yield batch

    @property
    def duplicates(self) -> int:
        prints = np.frombuffer(self.prints, np.int64).reshape(-1, self.kept[0].shape[1])
        return len(prints) - len(np.unique(prints, axis=0))


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Shares are of the targets' variance about their mean field, each channel weighted alike."""

    spectrum: Spectrum
    modes: ModeSet  # the kept set
    survey: Pairs
    duplicates: int

    @cached_property
    def kept(self) -> Tensor:
        """A mask over the spectrum's modes."""
        return self.modes.positions(self.spectrum.modes.numpy()) >= 0

    @cached_property
    def share(self) -> Tensor:
        return self.spectrum.energy / self.spectrum.energy.sum()

    @cached_property
    def noise(self) -> Tensor:
        return noise_share(self.spectrum)

    @cached_property
    def unexplained(self) -> Tensor:
        """Each mode's share that a linear fit leaves on new samples (generalised cross-validation).

        It is never more than the mode's whole share, which λ = ∞ leaves.
        """
        s = self.spectrum
        free = 1 - s.rank.double() / (s.samples - 1)
        left = torch.where(free > 0, s.residual / free**2, torch.inf)
        return torch.minimum(left, s.energy) / s.energy.sum()

    def error_floor(self, lowpass: bool = False) -> Tensor:
        """The least relative error of an output with only 1, 2, … modes: the strongest ones, or
        those of a low-pass box."""
        k = self.spectrum.modes.numpy()
        order = (
            lowpass_order(k) if lowpass else np.argsort(-self.share.cpu().numpy(), kind="stable")
        )
        tails = self.share[order].flip(0).cumsum(0).flip(0)
        return torch.cat([tails[1:], tails.new_zeros(1)]).sqrt()

    @cached_property
    def n_modes(self) -> Grid:
        """neuraloperator's `n_modes` for the smallest box with as much signal as the kept set."""
        found = signal(self.spectrum).cpu().numpy()
        held = box_sums(self.spectrum.modes, found)
        sides = 2 * np.argwhere(held >= found[self.kept.numpy()].sum() * (1 - 1e-10)) + 1
        sides = np.minimum(sides, self.spectrum.grid)
        return tuple(sides[sides.prod(1).argmin()].tolist())

    @cached_property
    def boundaries(self) -> dict[str, str]:
        """For each axis: "periodic", "repeated endpoint" or "not periodic"."""
        return {
            "xyz"[axis]: "repeated endpoint"
            if repeats_endpoint(self.survey, axis)
            else ("not periodic" if jump > JUMP else "periodic")
            for axis, jump in enumerate(edge_jump(self.survey.inputs, self.survey.targets).tolist())
        }

    @cached_property
    def span(self) -> int | None:
        """How many directions the inputs vary in, if that is far fewer than their modes suggest."""
        s, x = self.spectrum, filled(self.survey.inputs.double())
        x = (x - x.mean(0)).flatten(2) / s.x_scale[:, None]
        sigma = torch.linalg.svdvals(x.flatten(1))
        rank = int((sigma > ROUND_OFF * sigma[0]).sum())
        expected = s.multiplicity @ (s.sigma > 10 * ROUND_OFF * s.sigma.max()).sum(1).double()
        return rank if rank < min(len(x.unique(dim=0)) - 1, float(expected)) / 4 else None

    @property
    def too_few(self) -> bool:
        """Whether a linear fit passes through every sample, so that no residual shows the noise."""
        return self.spectrum.samples - 1 <= int(self.spectrum.rank.max())

    def warnings(self) -> list[str]:
        def axes(verdict: str) -> list[str]:
            return [axis for axis, found in self.boundaries.items() if found == verdict]

        notes = []
        if repeated := "".join(axes("repeated endpoint")):
            notes.append(
                "the last grid point repeats the first: fit allows for that, and analyze needs "
                f"--drop-endpoint {repeated}"
            )
        if broken := ", ".join(axes("not periodic")):
            notes.append(
                f"not periodic along {broken}: the edge spreads energy over many modes, and the "
                "network needs padding and coordinates, which fit adds"
            )
        if self.duplicates:
            notes.append(
                f"{self.duplicates:,} samples repeat the inputs of another: a random split would "
                "leak, so fit keeps copies together"
            )
        if self.span is not None:
            notes.append(
                f"the inputs vary in only {self.span} direction(s): no score here says anything "
                "about other kinds of input"
            )
        if not self.spectrum.rank.any():
            notes.append("the inputs are the same in every sample, so they predict nothing")
        elif self.too_few:
            notes.append("there are too few samples for these channels to tell signal from noise")
        elif not signal(self.spectrum).any():
            notes.append("no mode stands out from noise: check the keys, or use more samples")
        return notes

    def facts(self) -> dict[str, Any]:
        """The verdict as plain numbers, fit for JSON."""
        s, floor = self.spectrum, self.error_floor()
        return {
            "samples": s.samples,
            "channels": [len(s.x_scale), len(s.y_scale)],
            "grid": list(s.grid),
            "modes": len(self.modes),
            "candidates": len(s.modes),
            "wavenumbers": self.modes.wavenumbers.tolist(),
            "n_modes": list(self.n_modes),
            "kept_error_floor": float(self.share[~self.kept].sum().sqrt()),
            "error_floor": {4**i: float(floor[4**i - 1]) for i in range(7) if 4**i < len(floor)},
            "noise_share": 1.0 if self.too_few else min(1.0, float(self.noise.sum())),
            "ridge_explained": max(0.0, 1 - float(self.unexplained.sum())),
            "kappa_median": float(s.kappa[self.kept].median()),
            "kappa_max": float(s.kappa[self.kept].max()),
            "rank_max": int(s.rank[self.kept].max()),
            "boundaries": self.boundaries,
            "duplicates": self.duplicates,
            "warnings": self.warnings(),
        }

    def verdict(self) -> list[tuple[str, str]]:
        """The verdict as (label, sentence) rows."""
        f = self.facts()
        (d_in, d_out), grid = f["channels"], " x ".join(map(str, f["grid"]))
        reach = ", ".join(map(str, self.modes.wavenumbers.abs().amax(0).tolist()))
        floors = ", ".join(f"{m}: {e:.1%}" for m, e in f["error_floor"].items())
        kappa = f"median {f['kappa_median']:.3g}, largest {f['kappa_max']:.3g} on the kept modes"
        kappa += f"; rank up to {f['rank_max']} of {d_in}"
        noise = max(f["noise_share"], 1e-4)  # a bound must not round down to zero
        rows = {
            "data": f"{f['samples']:,} samples, {d_in} -> {d_out} channels, grid {grid}",
            "keep": f"{f['modes']:,} of {f['candidates']:,} modes, with |k| up to {reach}",
            "n_modes": f"{self.n_modes} is neuraloperator's smallest box with as much signal",
            "floor": f"truncating to the kept set costs {f['kept_error_floor']:.2%} error",
            "": f"and to the strongest {floors}",
            "noise": f"white noise is at most {noise:.2%} of the targets' variance",
            "ridge": f"a linear fit per mode explains {f['ridge_explained']:.2%} of that variance",
            "kappa": kappa if d_in > 1 else "1 at every mode, as the input has one channel",
        }
        return [*rows.items(), *(("warning", note) for note in f["warnings"])]

    def __str__(self) -> str:
        return "\n".join(f"{label:<8} {text}" for label, text in self.verdict())


def diagnose(data: Any, rule: str = "auto", **size: Any) -> Diagnosis:
    """Analyse anything with `.batches()` in one pass. `rule`, `eta` and `budget` go to `select`."""
    survey = Survey(data)
    spectrum = analyze(survey)
    kept = Pairs(*survey.kept, missing=True)
    return Diagnosis(spectrum, select(spectrum, rule, **size), kept, survey.duplicates)
