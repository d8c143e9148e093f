"""Where a target resembles an input, the simplest forecast is that nothing changes. It is hard to
beat on a slow, noisy field, and a model must not be worse."""

import math
from copy import deepcopy
from dataclasses import replace

from torch import Tensor

from cafno_utils.data.missing import filled
from cafno_utils.data.pairs import Pairs
from cafno_utils.model.operator import RidgeBranch, evaluate
from cafno_utils.training.loss import channel_errors
from cafno_utils.training.part import Part
from cafno_utils.training.plan import Plan
from cafno_utils.training.steps import unchanged
from cafno_utils.training.trainer import Run, Trainer

CLOSE = 0.25  # of the mean field's error: a network starts from an input that is this close
CLOSER = 0.5  # of the ridge branch's, which wins a near tie because it damps the fine waves


class NoChange(Part):
    def plan(self, plan: Plan) -> Plan:
        """Start from no change, in each channel where that is much the best guess."""
        task, val, self.sources = plan.task, plan.task.held_val, unchanged(plan.task.held)
        if plan.ridge is None:
            rival, share = task.targets.mean_field.expand_as(val.targets), CLOSE
        else:
            rival, share = evaluate(plan.ridge, val.inputs), CLOSER
        for c, source in self.sources.items():
            still, other = _errors(val, val.inputs, source, c), _errors(val, rival, c, c)
            if still.mean() < share * other.mean():
                plan = replace(plan, ridge=_copying(plan, plan.ridge, source, c))
        return plan

    def after_training(self, trainer: Trainer, run: Run) -> None:
        """End on no change, in each channel where the model is not clearly better."""
        if trainer.config.keep == "last" or callable(trainer.config.loss):
            return
        model, val = run.model, trainer.task.held_val
        prediction = evaluate(model, val.inputs)
        for c, source in self.sources.items():
            gain = _errors(val, val.inputs, source, c) - _errors(val, prediction, c, c)
            doubt = 2 * gain.std() / math.sqrt(len(gain)) if len(gain) > 1 else 0
            if gain.mean() < min(doubt, CLOSE * _errors(val, prediction, c, c).mean()):
                model.use_ridge_alone(_copying(trainer.plan, model.ridge, source, c), c)


def _errors(val: Pairs, guess: Tensor, source: int, c: int) -> Tensor:
    """Each sample's, when channel `source` of `guess` is taken for the target channel c."""
    return channel_errors(filled(guess)[:, [source]], val.targets[:, [c]])[:, 0]


def _copying(plan: Plan, branch: RidgeBranch | None, source: int, c: int) -> RidgeBranch:
    """The branch, with its output channel c made a copy of the input channel `source`."""
    branch = deepcopy(branch or plan.blank_ridge())
    branch.weight[..., c] = branch.offset[..., c] = 0
    branch.weight[:, 0, source, c] = 1
    return branch
