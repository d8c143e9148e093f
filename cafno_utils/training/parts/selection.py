"""The first sets of modes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from cafno_utils.model.fno import per_layer
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.selection import (
    AUTO_BUDGET,
    LINEAR_TOLERANCE,
    STANDARD_MODES,
    select,
    target_modes,
    with_input_modes,
)
from cafno_utils.training.part import Part
from cafno_utils.training.plan import Plan


def low_pass(plan: Plan) -> ModeSet:
    """The standard box, as far as the grid holds it, or the `budget` lowest modes."""
    if plan.config.budget:
        return ModeSet.lowpass(plan.config.budget, plan.domain.padded)
    return ModeSet.box(*(min(STANDARD_MODES, (n + 1) // 2) for n in plan.domain.grid))


def by_score(plan: Plan) -> ModeSet:
    """The write-up's rule."""
    c = plan.config
    chosen = select(plan.task.raw_spectrum, c.rule or "score", eta=c.eta, budget=c.budget)
    return plan.domain.stretched(chosen)


def by_signal(plan: Plan) -> ModeSet:
    """The recommended rule."""
    chosen = select(plan.task.spectrum, "auto", eta=plan.config.eta, budget=plan.config.budget)
    return plan.domain.stretched(chosen)


def by_signal_or_doubt(plan: Plan) -> ModeSet:
    """The same, for `auto`. A nonlinear answer to a very rough input is white, and no test on the
    spectrum can tell it from noise. So here what looks like noise brings the inputs' modes too."""
    c, spectrum = plan.config, plan.task.spectrum
    chosen = select(spectrum, "auto", eta=c.eta, budget=c.budget)
    if c.eta is None and spectrum.residual.sum() > LINEAR_TOLERANCE * spectrum.energy.sum():
        chosen = with_input_modes(spectrum, chosen, c.budget or AUTO_BUDGET)  # unless it has them
    return plan.domain.stretched(chosen)


@dataclass
class Selection(Part):
    """Every layer gets the modes of `rule`, unless the user gave some."""

    rule: Callable[[Plan], ModeSet]

    def plan(self, plan: Plan) -> Plan:
        modes = self.rule(plan) if plan.config.modes is None else plan.config.modes
        if isinstance(modes, int):
            modes = ModeSet.box(*[modes] * len(plan.domain.grid))
        return replace(plan, sets=per_layer(modes, plan.config.layers))


class FaintModesOnce(Part):
    """In 2D most of the standard box holds only faint waves of the inputs. It is enough that the
    first layer reads those, and for it they cost least."""

    def plan(self, plan: Plan) -> Plan:
        c, spectrum, first = plan.config, plan.task.spectrum, plan.sets[0]
        if c.modes is not None or c.eta or c.budget or plan.task.feedback:
            return plan
        strong = with_input_modes(
            spectrum, target_modes(spectrum, None, AUTO_BUDGET), AUTO_BUDGET, 0
        )
        later = plan.domain.stretched(strong)
        if not later <= first:  # linear data has no modes of the inputs at all
            return plan
        return replace(plan, sets=[first, *[later] * (len(plan.sets) - 1)])
