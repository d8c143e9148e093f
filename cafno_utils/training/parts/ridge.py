"""The closed-form fit of Eq. 1, with a learned λ_k, as a branch of the model."""

from dataclasses import replace

from cafno_utils.model.operator import RidgeBranch, predict
from cafno_utils.spectral.regularisation import learn_lambda
from cafno_utils.training.part import Part
from cafno_utils.training.plan import Plan

LEAVE_ONE_OUT_VALUES = 2**23  # above this many, λ is chosen on the validation set instead
# The share of the validation variance that the branch may leave and still be used. Where the
# data is not periodic the branch rings at the edges, and the network must undo that.
SHARE, SHARE_WITH_EDGES = 0.5, 0.05


class Ridge(Part):
    def plan(self, plan: Plan) -> Plan:
        task, written = plan.task, plan.config.as_written
        spectrum = task.raw_spectrum if written else task.spectrum
        alone = not written and len(task.train) * task.train.values <= LEAVE_ONE_OUT_VALUES
        scored_on = task.train if alone else task.held_val
        lam = learn_lambda(spectrum, scored_on, leave_one_out=alone, as_written=written)
        return replace(plan, ridge=RidgeBranch.fit(spectrum, lam))


class RidgeWhereUseful(Ridge):
    """The branch joins the network only if it explains most of the validation targets."""

    def plan(self, plan: Plan) -> Plan:
        with_branch, val = super().plan(plan), plan.task.held_val
        assert with_branch.ridge is not None
        unit = plan.task.spectrum.y_scale.view(-1, *[1] * len(val.grid))
        left, variance = (
            ((val.targets - guess) / unit).square().mean()
            for guess in (predict(with_branch.ridge, val.inputs), plan.task.targets.mean_field)
        )
        share = SHARE_WITH_EDGES if any(plan.domain.bounded) else SHARE
        return with_branch if left < share * variance else plan
