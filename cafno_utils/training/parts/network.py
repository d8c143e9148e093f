"""How the network of `auto` differs from the classical FNO."""

from dataclasses import replace

from cafno_utils.model.layer import ProductLayer
from cafno_utils.training.part import Part
from cafno_utils.training.plan import Plan


class Products(Part):
    """Layers that can multiply fields, unless the user gave a class."""

    def plan(self, plan: Plan) -> Plan:
        return replace(plan, layer=plan.config.layer or ProductLayer)


class LearnCoordinates(Part):
    """A network that may tell places apart also learns fields that say what is special there."""

    def plan(self, plan: Plan) -> Plan:
        return replace(plan, learned_coordinates=plan.sets[0]) if plan.domain.coordinates else plan
