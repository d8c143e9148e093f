"""The write-up's extensions as schemes. Each is one mechanism under two rules: as written, and
recommended. Two change the plan before training; the third changes the sets during it."""

import math
from collections.abc import Iterator
from copy import copy, deepcopy
from dataclasses import replace
from itertools import islice

import torch
from torch import Tensor

from cafno_utils.data.pairs import Pairs
from cafno_utils.model.operator import Operator, RidgeBranch, batch_size, predict
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.analysis import Spectrum, analyze, coefficients, power
from cafno_utils.spectral.noise import noise_floor, signal
from cafno_utils.spectral.regularisation import learn_lambda
from cafno_utils.spectral.selection import ETA, leading, select
from cafno_utils.training import bridges
from cafno_utils.training.config import FFT_NORMS
from cafno_utils.training.loop import train
from cafno_utils.training.plan import Plan
from cafno_utils.training.trainer import Trainer

LEAVE_ONE_OUT_VALUES = 2**23  # above this many, λ is chosen on the validation set instead
# The share of the validation variance that the ridge branch may leave and still be used. Where the
# data is not periodic the branch rings at the edges, and the network must undo that.
RIDGE_SHARE, RIDGE_SHARE_WITH_EDGES = 0.5, 0.05
GROWTH = 0.25  # the share of a set that one update may add or drop


def ridge_branch(plan: Plan) -> RidgeBranch:
    """The closed-form fit with a learned λ_k."""
    train, written = plan.train, plan.config.as_written
    spectrum = plan.raw_spectrum if written else plan.spectrum
    alone = not written and train.inputs.numel() + train.targets.numel() <= LEAVE_ONE_OUT_VALUES
    lam = learn_lambda(
        spectrum, train if alone else plan.val, leave_one_out=alone, as_written=written
    )
    return RidgeBranch.fit(spectrum, lam)


def written_lambda(plan: Plan) -> Tensor:
    """Algorithm 1's λ_k, in the units of the raw spectrum. With `fft_norm` the algorithm sees
    fields of unit variance, through a transform with that normalisation."""
    train, norm = plan.train, plan.config.fft_norm
    if norm is None:
        return learn_lambda(plan.raw_spectrum, plan.val, as_written=True)
    gain = math.prod(train.grid) ** FFT_NORMS[norm]
    x, y = gain / float(train.inputs.std()), gain / float(train.targets.std())
    seen, held_out = (Pairs(x * part.inputs, y * part.targets) for part in (train, plan.val))
    return learn_lambda(analyze(seen, standardize=False), held_out, as_written=True) / x**2


def learned_lambda(plan: Plan) -> None:
    """As written, λ_k crosses a bridge to the network. Recommended, it stays in Eq. 1, whose fit
    joins the model wherever validation shows that it explains most of the targets."""
    train, val = plan.train, plan.val
    if plan.config.as_written:
        bridges.carry(plan, written_lambda(plan))
        return
    branch = ridge_branch(plan)
    unit = plan.spectrum.y_scale.view(-1, *[1] * len(train.grid))
    left, variance = (
        ((val.targets - guess) / unit).square().mean()
        for guess in (predict(branch, val.inputs), train.targets.mean(0))
    )
    share = RIDGE_SHARE_WITH_EDGES if any(plan.edges) else RIDGE_SHARE
    plan.ridge = branch if left < share * variance else None


def layer_spectra(
    model: Operator, inputs: Tensor, standardize: bool = True, modes: ModeSet | None = None
) -> Iterator[Spectrum]:
    """The analysis of (v_ℓ, v_ℓ₊₁) for each layer. Features are made a batch at a time."""
    network = model.network
    assert network is not None

    @torch.no_grad()
    def pairs(depth: int) -> Iterator[tuple[Tensor, ...]]:
        for x in inputs.split(batch_size(inputs)):
            yield tuple(islice(network.features(model.network_input(x).float()), depth, depth + 2))

    return (analyze(pairs(depth), standardize, modes=modes) for depth in range(len(network.modes)))


def per_layer(plan: Plan) -> None:
    """Algorithm 2. Recommended, the bootstrap sees twice the modes, features are centred, and a
    layer only adds to the modes that the targets need."""
    c, sets = plan.config, plan.sets
    generous = None
    if not c.as_written:
        count = min(2 * max(map(len, sets)), len(ModeSet.full(plan.grid)))
        generous = ModeSet.lowpass(count, plan.grid).union(*sets)
        sets = [generous] * len(sets)
    brief = copy(plan)  # with the analyses that the plan has already made
    brief.config, brief.sets = replace(c, epochs=math.ceil(c.bootstrap * c.epochs)), sets
    bootstrap = Trainer(brief)
    train([bootstrap], progress=False)
    spectra = layer_spectra(bootstrap.model, plan.train.inputs, not c.as_written, generous)
    if c.as_written:
        plan.sets = [select(spectrum, "score", eta=c.eta, budget=c.budget) for spectrum in spectra]
    else:
        plan.sets = [
            s | select(f, "energy", eta=c.eta) for s, f in zip(plan.sets, spectra, strict=True)
        ]


def update_epochs(epochs: int, m: int, rho: float = 0.5, as_written: bool = False) -> list[int]:
    """When `dynamic` re-evaluates. The written gaps grow; the recommended ones crowd late."""
    steps = range(1, m + 1)
    times = (rho ** (m - i) if as_written else 0.8 * (1 - rho**i) for i in steps)
    return sorted({math.floor(epochs * t + 1e-9) for t in times} - {0})


def residual_energy(trainer: Trainer, spectrum: Spectrum) -> Tensor:
    """‖R_k‖² on the training set, in the spectrum's units: one forward pass and no SVD."""
    residuals = (u - predict(trainer.model, v) for v, u in trainer.plan.train.batches())
    energy = sum(
        power(coefficients(r, spectrum.modes) / spectrum.y_scale).sum((1, 2)) for r in residuals
    )
    return spectrum.multiplicity * energy


def dynamic(trainer: Trainer) -> None:
    """As written, Eq. 4's ranking replaces the set. Recommended: prune, then grow."""
    plan, c = trainer.plan, trainer.config
    if len(trainer.history) not in update_epochs(c.epochs, c.updates, c.rho, c.as_written):
        return
    if len(trainer.history) == c.epochs and c.final_update is False:
        return
    spectrum = plan.raw_spectrum if c.as_written else plan.spectrum
    energy, sets = residual_energy(trainer, spectrum), trainer.network.modes
    if c.as_written:
        eta = c.eta or (None if c.budget else ETA)
        chosen = spectrum.wavenumbers[leading(energy / spectrum.kappa, energy, eta, c.budget)]
        trainer.set_modes([plan.stretched(ModeSet(chosen))] * len(sets))
    else:
        # Noise is no reason to grow: allow for its energy, and three standard deviations of that.
        n = spectrum.samples
        noise = spectrum.multiplicity * noise_floor(spectrum).sum() * (n + 3 * math.sqrt(2 * n))
        unlearned = (energy - noise).clamp_min(0)
        pruned = _prune(trainer, signal(spectrum) + unlearned)
        trainer.set_modes(
            [_grow(plan, new, old, unlearned) for new, old in zip(pruned, sets, strict=True)]
        )
    trainer.history[-1] |= trainer.status()  # the epoch ends with the new sets


def _prune(trainer: Trainer, worth: Tensor) -> list[ModeSet]:
    """Drop the least worthy modes, a quarter or fewer, if the validation error does not rise.

    Modes that the rule `auto` asks for stay. Midway, the error can be ten times the final one, and
    hides the loss of a weak mode that the end of training needs.
    """
    plan, sets = trainer.plan, trainer.network.modes
    needed = select(plan.spectrum, eta=plan.config.eta, budget=plan.config.budget)
    worth = worth.cpu().where(needed.positions(plan.spectrum.modes.numpy()) < 0, torch.inf)
    ranked = [plan.lookup(s, worth).sort(stable=True) for s in sets]
    for share in (GROWTH, GROWTH / 2, GROWTH / 4):
        smaller = [
            ModeSet(s.wavenumbers[order[min(int(share * len(s)), values.isfinite().sum()) :]])
            for s, (values, order) in zip(sets, ranked, strict=True)
        ]
        trial, network = deepcopy((trainer.model, trainer.network))
        for conv, modes in zip(network.convs, smaller, strict=True):
            conv.set_modes(modes)
        if trainer.validate(trial)["val_error"] <= trainer.history[-1]["val_error"]:
            return smaller
    return sets


def _grow(plan: Plan, kept: ModeSet, tried: ModeSet, unlearned: Tensor) -> ModeSet:
    """Add the untried modes among those that hold most of the residual's signal."""
    every = ModeSet.full(plan.grid)
    worth = plan.lookup(every, unlearned.cpu())
    order = leading(worth, worth, ETA)
    order = order[(tried.positions(every.numpy())[order] < 0) & (worth[order] > 0)]
    room = min(math.ceil(GROWTH * len(tried)), (plan.config.budget or len(every)) - len(kept))
    return ModeSet(torch.cat([kept.wavenumbers, every.wavenumbers[order[: max(0, room)]]]))
