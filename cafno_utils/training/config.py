"""Every option of `fit`, with its default, checked before any work starts."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from cafno_utils import devices
from cafno_utils.model.layer import FourierLayer
from cafno_utils.modes import ModeSet
from cafno_utils.options import Count, Natural, NonNegative, Positive, checked, plain

BASES = ("standard", "incremental", "condition_aware", "static")
EXTENSIONS = ("learned_lambda", "per_layer", "dynamic")
SCHEMES = (*BASES, *EXTENSIONS, "ridge", "auto")
AUTO = ("static", "learned_lambda")
PARTS = ("ridge", "preconditioner", "mode_decay", "noise_rate", "symmetries")  # of auto's training
NETWORK = ("products", "learned_coordinates")  # in which its network is not the classical one
# The last three act on predictions, on other grids, and on rollouts.
SWITCHES = (*NETWORK, *PARTS, "averaging", "interpolation", "unrolling")
LR, BATCH_SIZE = 1e-2, 20

Share = Annotated[float, Field(gt=0, le=1)]
LossName = Literal["relative", "mse", "h1"]
LossFunction = Callable[[Tensor, Tensor], Tensor]  # of the prediction and the target
Schedule = Literal["cosine", "constant", "halving"]
Keep = Literal["best", "last"]
Precision = Literal["float32", "bfloat16", "tf32"]
Bridge = Literal["penalty", "ridge", "hessian"]
Rule = Literal["score", "energy"]
FFTNorm = Literal["forward", "ortho", "backward"]


@dataclass(frozen=True)
class Config:
    """`fit` says what each option means. Add new ones at the end, with the default None:
    checkpoints and trials rely on both."""

    scheme: str | tuple[str, ...] = "auto"
    as_written: bool = False
    epochs: Count = 50
    seed: Natural = 0
    width: Count = 32
    layers: Count | None = None
    modes: Count | ModeSet | tuple[ModeSet, ...] | None = None
    eta: Share | None = None
    budget: Count | None = None
    coordinates: bool | None = None
    padding: float | tuple[float, ...] | None = None
    batch_size: Count | None = None
    lr: Positive | None = None
    weight_decay: NonNegative | None = None
    loss: LossName | LossFunction = "relative"
    schedule: Schedule = "cosine"
    keep: Keep = "best"
    precision: Precision = "float32"
    bootstrap: Share = 0.15
    updates: Natural = 3
    rho: Annotated[float, Field(gt=0, lt=1)] = 0.5
    device: str | torch.device | None = None
    without: str | tuple[str, ...] | None = None
    lam: Positive | None = None
    bridge: Bridge | None = None
    final_update: bool | None = None
    fft_norm: FFTNorm | None = None
    layer: type[FourierLayer] | None = None
    minutes: Positive | None = None
    rule: Rule | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            checked(field.name, value := plain(getattr(self, field.name)), field.type)
            object.__setattr__(self, field.name, value)
        if "auto" not in self.scheme_names():  # which settles these two by the data
            object.__setattr__(self, "lr", self.lr or LR)
            object.__setattr__(self, "batch_size", self.batch_size or BATCH_SIZE)
        if self.without is not None:
            names = {self.without} if isinstance(self.without, str) else set(self.without)
            if "auto" not in self.scheme_names() or not names <= set(SWITCHES):
                raise ValueError(f"without names parts of the scheme auto: {', '.join(SWITCHES)}")
            object.__setattr__(self, "without", tuple(sorted(names)) or None)
        self._refuse_idle_options()

    def _refuse_idle_options(self) -> None:
        """An option that would change nothing is a misunderstanding."""
        names = set(self.scheme_names())
        written = names if self.as_written else set()
        # These two choose modes again later, and `eta` and `budget` then still count.
        chooses = {"per_layer", "dynamic"} & names or (self.modes is None and "ridge" not in names)
        selects = {"per_layer", "dynamic", "static", "condition_aware"} & names
        needs = {
            "modes": ("ridge" not in names, "a network: ridge fits every mode of the grid"),
            "layer": ("ridge" not in names, "a network"),
            "budget": (chooses, "a choice of modes: it cannot go with modes, nor with ridge"),
            "eta": (chooses and selects, "modes chosen from the data, as in the scheme static"),
            "as_written": (names - {"standard", "incremental", "static"}, "a rule of the write-up"),
            "lam": (
                not {"learned_lambda", "ridge"} & names,
                "a scheme that does not learn its own λ",
            ),
            "bridge": (
                self.lam or "learned_lambda" in written,
                "a λ: give lam, or use learned_lambda with as_written",
            ),
            "fft_norm": ("learned_lambda" in written, "the scheme learned_lambda with as_written"),
            "rule": (
                ("condition_aware" in names and self.modes is None)
                or {"per_layer", "dynamic"} & written,
                "modes chosen as written, as in the scheme condition_aware",
            ),
            "final_update": ("dynamic" in written, "the scheme dynamic with as_written"),
            "minutes": (
                not {"ridge", "per_layer", "dynamic"} & names,
                "a scheme that trains a network and counts no epochs, such as auto or standard",
            ),
            "bootstrap": ("per_layer" in names, "the scheme per_layer"),
            "updates": ("dynamic" in names, "the scheme dynamic"),
            "rho": ("dynamic" in names, "the scheme dynamic"),
        }
        for name, (met, what) in needs.items():
            if not met and getattr(self, name) != getattr(Config, name):
                raise ValueError(f"{name} would have no effect here. It needs {what}")

    def scheme_names(self) -> list[str]:
        """The scheme spelt out: one way to choose modes, then the extensions in working order,
        then "auto" for what only that scheme adds."""
        names = [self.scheme] if isinstance(self.scheme, str) else list(self.scheme)
        if not names or not set(names) <= set(SCHEMES):
            raise ValueError(
                f"unknown scheme {self.scheme!r}; the schemes are {', '.join(SCHEMES)}"
            )
        if names == ["ridge"]:
            return names
        if "auto" in names and self.as_written:
            raise ValueError("auto is not in the write-up: name a scheme to go with as_written")
        names += AUTO if "auto" in names else ()
        bases = [name for name in BASES if name in names]
        if len(bases) > 1 or "ridge" in names:
            raise ValueError(f"only {', '.join(EXTENSIONS)} can be added to another scheme")
        base = bases or ["condition_aware" if self.as_written else "static"]
        return base + [name for name in (*EXTENSIONS, "auto") if name in names]

    def torch_device(self) -> torch.device:
        device = devices.choose(self.device)
        if device.type == "mps" and self.precision != "float32":
            raise ValueError(f"mps trains in float32, not {self.precision}: leave out precision")
        return device
