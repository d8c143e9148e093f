"""The closed-form fit of Eq. 1, with a learned λ_k, as a branch of the model."""

from dataclasses import replace

from cafno_utils.model.operator import Operator, RidgeBranch, evaluate
from cafno_utils.spectral.noise import unexplained_signal
from cafno_utils.spectral.regularisation import learn_lambda
from cafno_utils.training.part import Part
from cafno_utils.training.plan import Plan
from cafno_utils.training.steps import held_to_one, least_lambda
from cafno_utils.training.trainer import Run, Trainer

LEAVE_ONE_OUT_VALUES = 2**23  # above this many, λ is chosen on the validation set instead
# The share of the validation variance that the branch may leave and still be used. Where the
# data is not periodic the branch rings at the edges, and the network must undo that.
SHARE, SHARE_WITH_EDGES = 0.5, 0.05
HINT = 0.6  # the size of the linear part that the network is left, over that of the nonlinear part


class Ridge(Part):
    def plan(self, plan: Plan) -> Plan:
        task, written = plan.task, plan.config.as_written
        spectrum = task.raw_spectrum if written else task.spectrum
        alone = not written and len(task.train) * task.train.values <= LEAVE_ONE_OUT_VALUES
        scored_on = task.train if alone else task.held_val
        lam = learn_lambda(spectrum, scored_on, leave_one_out=alone, as_written=written)
        if written or not task.steps:
            return replace(plan, ridge=RidgeBranch.fit(spectrum, lam))
        branch = RidgeBranch.fit(spectrum, lam.clamp_min(least_lambda(spectrum)))
        return replace(plan, ridge=held_to_one(branch, spectrum, task.steps))


class RidgeWhereUseful(Ridge):
    """The branch joins the network only if it explains most of the validation targets."""

    def plan(self, plan: Plan) -> Plan:
        with_branch, val = super().plan(plan), plan.task.held_val
        assert with_branch.ridge is not None
        unit = plan.task.spectrum.y_scale.view(-1, *[1] * len(val.grid))
        left, variance = (
            ((val.targets - guess) / unit).square().nanmean()
            for guess in (evaluate(with_branch.ridge, val.inputs), plan.task.targets.mean_field)
        )
        has_edges = any(plan.domain.bounded) or plan.task.targets.never is not None
        share = SHARE_WITH_EDGES if has_edges else SHARE
        return with_branch if left < share * variance else plan


class LinearHint(Part):
    """Leave the network a little of the linear part.

    Think of a target tanh(F v), for some filter F. Its linear part is what leads a network to F.
    With all of that taken away, the gradient shows no way there, and the network memorises.
    """

    def plan(self, plan: Plan) -> Plan:
        self.whole, spectrum = plan.ridge, plan.task.spectrum
        if plan.ridge is None:
            return plan
        linear = spectrum.multiplicity @ spectrum.explained
        share = HINT * (unexplained_signal(spectrum).sum(0) / linear).nan_to_num().sqrt()
        return replace(plan, ridge=plan.ridge.scaled(spectrum, 1 - share.clamp_max(1)))

    def after_training(self, trainer: Trainer, run: Run) -> None:
        """The model must not end worse than the whole branch alone."""
        if self.whole is None or trainer.config.keep == "last":
            return
        model = run.model
        alone = Operator(None, self.whole, model.origin).to(model.y_scale.device)
        if trainer.score(alone) < trainer.score(model):
            model.use_ridge_alone(self.whole)
