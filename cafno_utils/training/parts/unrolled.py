"""A model that steps through time will meet its own errors, which training on true states never
shows it. So a copy is trained briefly on several steps at once, and the better one is kept."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.frames import advanced
from cafno_utils.data.pairs import Pairs
from cafno_utils.training.config import Config
from cafno_utils.training.loop import train
from cafno_utils.training.part import Batch, Part, planned
from cafno_utils.training.plan import Plan
from cafno_utils.training.steps import chain, rollout_errors
from cafno_utils.training.trainer import Diverged, Run, Trainer

STEPS = 4  # at once
EPOCHS, MINUTES = 0.1, 0.25  # as shares of the whole fit's
RATE = 0.1  # of the whole fit's
ENOUGH = 0.25  # the share of the pairs that must have a next one


@dataclass
class Unrolled(Part):
    """`parts` makes the parts that train the copy."""

    parts: Callable[[Config], list[Part]]

    def plan(self, plan: Plan) -> Plan:
        task, self.deadline, self.later = plan.task, plan.deadline, None
        if not (isinstance(task.train, Pairs) and task.feedback and plan.config.loss == "relative"):
            return plan
        later = chain(task.train, task.feedback)
        if min(np.mean(later >= 0), np.mean(chain(task.held_val, task.feedback) >= 0)) < ENOUGH:
            return plan
        self.later = torch.from_numpy(later)
        return replace(plan, deadline=plan.deadline - 60 * MINUTES * (plan.config.minutes or 0))

    def after_training(self, trainer: Trainer, run: Run) -> None:
        if self.later is None or trainer.progress < 1 or trainer.config.keep == "last":
            return
        task, c, lr = trainer.task, trainer.config, RATE * trainer.plan.lr
        brief = replace(c, epochs=math.ceil(EPOCHS * c.epochs), lr=lr)
        plan = replace(trainer.plan, config=brief, lr=lr, start=run.model, deadline=self.deadline)
        parts = [LaterSteps(self.later), *self.parts(brief)]
        copy, origin = Trainer(planned(plan, parts)), run.model.origin
        copy.model.origin = origin and replace(origin, averaged=())  # training sees single passes
        try:
            train(copy, parts, progress=trainer.shows_progress)
        except Diverged:
            return
        copy.model.origin = origin
        old, new = (
            rollout_errors(model, task.held_val, task.feedback).error.mean()
            for model in (run.model, copy.model)
        )
        if new < old:
            run.model, run.steps_trained = copy.run(best=False).model, STEPS


@dataclass
class LaterSteps(Part):
    """Add the errors of the steps that follow each pair. `later` is the place of the next pair."""

    later: Tensor
    replayable = False

    def penalty(self, trainer: Trainer, batch: Batch, output: Tensor) -> Tensor:
        model, pairs, loss = trainer.model, trainer.task.held, trainer.loss
        place, total = batch.place.cpu(), output.new_zeros(())
        x = pairs.inputs[place]
        u = loss.prediction(output, batch, pairs.targets[place])
        for _ in range(STEPS - 1):
            if not (goes_on := self.later[place] >= 0).any():
                break
            x, place = advanced(x, u, trainer.task.feedback)[goes_on], self.later[place][goes_on]
            u = model(x)
            total = total + loss.relative_errors(u, pairs.targets[place]).sum().to(total)
        return total / (len(batch.x) * loss.unit)
