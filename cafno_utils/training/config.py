"""Every option of `fit`, with its default, checked before any work starts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import torch

from cafno_utils import devices
from cafno_utils.modes import ModeSet
from cafno_utils.storage import plain

BASES = ("standard", "incremental", "condition_aware", "static")
EXTENSIONS = ("learned_lambda", "per_layer", "dynamic")
SCHEMES = (*BASES, *EXTENSIONS, "ridge", "auto")
AUTO = ("static", "learned_lambda")
PARTS = ("ridge", "preconditioner", "mode_decay", "symmetries")  # of auto, besides its selection
BRIDGES = ("penalty", "ridge", "hessian")
FFT_NORMS = {"forward": 0, "ortho": 0.5, "backward": 1}  # powers of n by which they exceed ours
LR = 1e-2
CHOICES = {
    "loss": ("relative", "mse"),
    "schedule": ("cosine", "constant"),
    "keep": ("best", "last"),
    "precision": ("float32", "bfloat16", "tf32"),
}


@dataclass(frozen=True)
class Config:
    """The manual's interface page says what each option means."""

    scheme: str | Sequence[str] = "auto"
    as_written: bool = False
    epochs: int = 50
    seed: int = 0
    width: int = 32
    layers: int | None = None
    modes: int | ModeSet | Sequence[ModeSet] | None = None
    eta: float | None = None
    budget: int | None = None
    coordinates: bool | None = None
    padding: float | Sequence[float] | None = None
    batch_size: int = 20
    lr: float | None = None
    weight_decay: float | None = None
    loss: str = "relative"
    schedule: str = "cosine"
    keep: str = "best"
    precision: str = "float32"
    bootstrap: float = 0.15
    updates: int = 3
    rho: float = 0.5
    device: str | torch.device | None = None
    without: str | Sequence[str] | None = None
    lam: float | None = None
    bridge: str | None = None
    final_update: bool | None = None
    fft_norm: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():  # NumPy's numbers suit neither JSON nor torch
            object.__setattr__(self, name, plain(value))
        for name in ("lr", "weight_decay", "eta", "rho", "bootstrap", "budget", "layers", "lam"):
            kind = int if name in ("budget", "layers") else int | float
            if not isinstance(value := getattr(self, name), kind | type(getattr(Config, name))):
                raise ValueError(
                    f"{name} must be a {'whole ' * (kind is int)}number, not {value!r}"
                )
        for name, least in (
            ("epochs", 1),
            ("width", 1),
            ("batch_size", 1),
            ("updates", 0),
            ("seed", 0),
        ):
            if not isinstance(value := getattr(self, name), Integral) or value < least:
                raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}")
        for name, allowed in CHOICES.items():
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
        if self.lr is None and "auto" not in self.steps():
            object.__setattr__(self, "lr", LR)
        rate = LR if self.lr is None else self.lr
        if not (0 < rate < math.inf and 0 <= (self.weight_decay or 0) < math.inf):
            raise ValueError("lr must be positive and weight_decay not negative")
        shares = [self.bootstrap, *([] if self.eta is None else [self.eta])]
        if not (0 < self.rho < 1 and all(0 < share <= 1 for share in shares)):
            raise ValueError("eta, rho and bootstrap are shares between 0 and 1")
        if self.steps() == ["ridge"] and (self.modes, self.eta, self.budget) != (None,) * 3:
            raise ValueError("ridge fits every mode of the grid: leave out modes, eta and budget")
        if self.without is not None:
            parts = self.without if isinstance(self.without, list | tuple) else [self.without]
            if "auto" not in self.steps() or not all(part in PARTS for part in parts):
                raise ValueError(f"without names parts of the scheme auto: {', '.join(PARTS)}")
            object.__setattr__(self, "without", sorted(set(parts)) or None)
        self._check_readings()

    def _check_readings(self) -> None:
        """The options that settle what the write-up leaves open."""
        steps = self.steps()
        if self.lam is not None and not 0 < self.lam < math.inf:
            raise ValueError(f"lam must be positive, not {self.lam}")
        if self.lam is not None and {"learned_lambda", "ridge"} & set(steps):
            raise ValueError(
                f"the scheme {self.scheme!r} learns its own λ: use lam with another, such as "
                "condition_aware"
            )
        if self.bridge not in (None, *BRIDGES):
            raise ValueError(f"bridge must be one of {', '.join(BRIDGES)}, not {self.bridge!r}")
        if self.bridge and not (self.lam or (self.as_written and "learned_lambda" in steps)):
            raise ValueError("bridge needs a λ: give lam, or use learned_lambda with as_written")
        if not isinstance(self.final_update, bool | None):
            raise ValueError(f"final_update must be True or False, not {self.final_update!r}")
        if self.final_update is not None and not (self.as_written and "dynamic" in steps):
            raise ValueError("final_update belongs to the scheme dynamic with as_written")
        if self.fft_norm not in (None, *FFT_NORMS):
            raise ValueError(
                f"fft_norm must be one of {', '.join(FFT_NORMS)}, not {self.fft_norm!r}"
            )
        if self.fft_norm and not (self.as_written and "learned_lambda" in steps):
            raise ValueError("fft_norm belongs to the scheme learned_lambda with as_written")

    def uses(self, part: str) -> bool:
        """Whether this is `auto`, with that part of it switched on."""
        return "auto" in self.steps() and part not in (self.without or ())

    def steps(self) -> list[str]:
        """The scheme spelt out: one way to choose modes, then the extensions in working order,
        then "auto" for what only that scheme adds."""
        names: list = list(self.scheme) if isinstance(self.scheme, list | tuple) else [self.scheme]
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
