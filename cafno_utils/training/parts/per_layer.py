"""Algorithm 2: a brief first training, from whose features each layer gets its own modes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import torch
from torch import Tensor

from cafno_utils.model.operator import Operator, batch_size
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.analysis import Spectrum, analyze
from cafno_utils.spectral.selection import select
from cafno_utils.training.config import Config
from cafno_utils.training.loop import train
from cafno_utils.training.part import Part, planned
from cafno_utils.training.plan import Plan
from cafno_utils.training.trainer import Trainer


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


@dataclass
class PerLayer(Part):
    """Recommended, the bootstrap sees twice the modes, features are centred, and a layer only adds
    to the modes that the targets need. `parts` makes the parts that train the bootstrap."""

    parts: Callable[[Config], list[Part]]

    def plan(self, plan: Plan) -> Plan:
        c, inputs, padded = plan.config, plan.task.held.inputs, plan.domain.padded
        if c.as_written:
            spectra = layer_spectra(self._bootstrap(plan), inputs, standardize=False)
            sets = [select(s, c.rule or "score", eta=c.eta, budget=c.budget) for s in spectra]
            return replace(plan, sets=sets)
        count = min(2 * max(map(len, plan.sets)), len(ModeSet.full(padded)))
        generous = ModeSet.lowpass(count, padded).union(*plan.sets)
        model = self._bootstrap(replace(plan, sets=[generous] * len(plan.sets)))
        added = (
            select(s, "energy", eta=c.eta) for s in layer_spectra(model, inputs, modes=generous)
        )
        return replace(plan, sets=[s | more for s, more in zip(plan.sets, added, strict=True)])

    def _bootstrap(self, plan: Plan) -> Operator:
        brief = replace(plan.config, epochs=math.ceil(plan.config.bootstrap * plan.config.epochs))
        parts = self.parts(brief)
        trainer = Trainer(planned(replace(plan, config=brief), parts))
        train(trainer, parts, progress=False)
        return trainer.model
