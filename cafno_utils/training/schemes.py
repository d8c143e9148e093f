"""Which parts each scheme has. No other code that trains looks at a scheme's name."""

from collections.abc import Sequence

from cafno_utils.model.operator import Operator
from cafno_utils.training.config import Config
from cafno_utils.training.part import Part
from cafno_utils.training.parts.averaging import Averaging
from cafno_utils.training.parts.bridges import HessianBridge, PenaltyBridge, RidgeBridge
from cafno_utils.training.parts.dynamic import Dynamic, DynamicAsWritten
from cafno_utils.training.parts.general import HiddenWalls, Position, TrainingGrid
from cafno_utils.training.parts.incremental import Incremental
from cafno_utils.training.parts.network import LearnCoordinates, Products
from cafno_utils.training.parts.no_change import NoChange
from cafno_utils.training.parts.per_layer import PerLayer
from cafno_utils.training.parts.preconditioner import Preconditioner
from cafno_utils.training.parts.rate import Cosine, Halving, NoiseRate, ScaledRate
from cafno_utils.training.parts.ridge import LinearHint, Ridge, RidgeWhereUseful
from cafno_utils.training.parts.selection import (
    FaintModesOnce,
    Selection,
    by_score,
    by_signal,
    by_signal_or_doubt,
    low_pass,
)
from cafno_utils.training.parts.start import Start
from cafno_utils.training.parts.symmetries import Symmetries
from cafno_utils.training.parts.unrolled import Unrolled
from cafno_utils.training.parts.weight_decay import ModeDecay, WeightDecay

RULES = {
    "standard": low_pass,
    "incremental": low_pass,
    "condition_aware": by_score,
    "static": by_signal,
}
BRIDGES = {"penalty": PenaltyBridge, "ridge": RidgeBridge, "hessian": HessianBridge}
SCHEDULES = {"cosine": Cosine, "halving": Halving}


def parts_of(config: Config, start: Operator | None = None, own: Sequence[Part] = ()) -> list[Part]:
    """The scheme's parts, in the order in which they act, and then the user's `own`."""
    base, *extensions = config.scheme_names()
    if base == "ridge":
        return [Ridge()]
    parts: list[Part] = [Start(start)] if start else _designing(config)
    if "dynamic" in extensions:
        parts.append(DynamicAsWritten() if config.as_written else Dynamic())
    if base == "incremental":
        parts.append(Incremental())
    if _auto_with("symmetries", config):
        parts.append(Symmetries())
        parts += [Averaging()] if _auto_with("averaging", config) else []
    parts += _optimising(config)
    if _auto_with("unrolling", config) and not own:  # whose work a second training could undo
        parts.append(Unrolled(_optimising))
    return [*parts, *own]


def _designing(config: Config) -> list[Part]:
    """The parts that decide what the model is."""
    base, *extensions = config.scheme_names()
    parts: list[Part] = [Selection(RULES[base])]
    if "auto" in extensions:
        parts = [HiddenWalls(), Selection(by_signal_or_doubt), FaintModesOnce(), Position()]
        parts += [Products()] if _auto_with("products", config) else []
        parts += [LearnCoordinates()] if _auto_with("learned_coordinates", config) else []
        parts += [TrainingGrid()] if _auto_with("interpolation", config) else []
    learns_lambda = "learned_lambda" in extensions and not config.as_written
    if learns_lambda and "ridge" not in (config.without or ()):
        parts.append(RidgeWhereUseful())
        parts += [LinearHint(), NoChange()] if "auto" in extensions else []
    if "per_layer" in extensions:
        parts.append(PerLayer(_optimising))
    return parts


def _optimising(config: Config) -> list[Part]:
    """The parts that shape each step, whatever the modes and the samples are."""
    parts: list[Part] = []
    if config.lam or (config.as_written and "learned_lambda" in config.scheme_names()):
        parts.append(BRIDGES[config.bridge or "penalty"]())
    if config.lr is None:  # which only auto leaves open
        parts.append(ScaledRate())
        if _auto_with("noise_rate", config):
            parts.append(NoiseRate())
    if config.schedule != "constant":
        parts.append(SCHEDULES[config.schedule]())
    if _auto_with("preconditioner", config):
        parts.append(Preconditioner())
    return [*parts, ModeDecay() if _auto_with("mode_decay", config) else WeightDecay()]


def _auto_with(part: str, config: Config) -> bool:
    return "auto" in config.scheme_names() and part not in (config.without or ())
