"""How the network of `auto` differs from the classical FNO.

For steps in time it does not: with these parts, a rollout that left the training range could run
away.
"""

from dataclasses import replace

from cafno_utils.model.layer import ProductLayer
from cafno_utils.training.part import Part
from cafno_utils.training.plan import Plan


class Products(Part):
    """Layers that can multiply fields, unless the user gave a class."""

    def plan(self, plan: Plan) -> Plan:
        if plan.task.feedback:
            return plan
        return replace(plan, layer=plan.config.layer or ProductLayer)


class LearnCoordinates(Part):
    """A network that may tell places apart also learns fields that say what is special there."""

    def plan(self, plan: Plan) -> Plan:
        if plan.task.feedback or not plan.domain.coordinates:
            return plan
        return replace(plan, learned_coordinates=plan.sets[0])
