"""Every study, declared: problems x arms x seeds, at a size for each profile."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cafno_utils.storage import digest
from cafno_utils.study.places import check_profile
from cafno_utils.study.trial import Record, configure

Options = dict[str, Any]


class Size(NamedTuple):
    seeds: int
    grid: tuple[int, ...]
    samples: tuple[int, int]  # for training; for each of validation and test
    width: int
    epochs: int


@dataclass(frozen=True)
class Study:
    """An arm is a set of options for `fit`. Its label starts with the scheme that colours it."""

    problems: dict[str, Options]
    arms: dict[str, Options]
    sizes: dict[str, Size]
    shared: Options = field(default_factory=dict)

    def trials(self, profile: str, seeds: int | None = None) -> list[Record]:
        """Seed by seed, so that a study cut short still has whole pairs."""
        size = self.sizes[check_profile(profile)]
        common = {"width": size.width, "epochs": size.epochs} | self.shared
        trials = []
        for seed in range(seeds or size.seeds):
            for problem, data in self.problems.items():
                for arm, options in self.arms.items():
                    fit = common | options | {"seed": seed}
                    config = configure(data, size.samples, size.grid, fit)
                    labels = {"problem": problem, "arm": arm, "seed": seed}
                    trials.append(labels | {"key": digest(config), "config": config})
        return trials


def named(*problems: str) -> dict[str, Options]:
    return {problem: {"problem": problem} for problem in problems}


def one_d(paper_seeds: int) -> dict[str, Size]:
    return {
        "smoke": Size(2, (32,), (100, 20), 8, 6),
        "laptop": Size(3, (128,), (300, 100), 32, 20),
        "paper": Size(paper_seeds, (128,), (800, 200), 32, 50),
    }


STATIC, WRITTEN = {"scheme": "static"}, {"scheme": "condition_aware"}
# Adam at a constant rate on the mean squared error, scored after the last epoch.
WRITE_UP = {"lr": 1e-3, "schedule": "constant", "loss": "mse", "weight_decay": 0, "keep": "last"}
LAST = {"keep": "last"}  # going back to the best epoch would hide what a change of modes did
SMOOTH_AND_NOT = named("heat", "poisson", "wave", "burgers")
NOISY = {"noisy sensors": {"problem": "heat", "sensors": 2, "output_noise": 0.15}}


def extension(scheme: str, problems: dict[str, Options]) -> Study:
    """Each version of an extension beside the scheme that it extends."""
    arms: dict[str, Options] = {
        "static": STATIC,
        scheme: {"scheme": scheme},
        "condition_aware": WRITTEN,
        f"{scheme} as written": {"scheme": scheme, "as_written": True},
    }
    return Study(problems, arms, one_d(5), LAST)


STUDIES = {
    "truncation_1d": Study(
        named("heat", "poisson", "wave"),
        {
            "standard": {"scheme": "standard"},
            "condition_aware": WRITTEN,
            "box of equal size": {"scheme": "standard", "box_like": WRITTEN},
            "static": STATIC,
            "ridge": {"scheme": "ridge"},
        },
        one_d(10),
        WRITE_UP,
    ),
    "learned_lambda": extension("learned_lambda", SMOOTH_AND_NOT | NOISY),
    "per_layer": extension("per_layer", SMOOTH_AND_NOT),
    "dynamic": extension("dynamic", SMOOTH_AND_NOT),
    "reevaluations": Study(
        named("heat", "wave"),
        {"static": STATIC}
        | {f"dynamic, m = {m}": {"scheme": "dynamic", "updates": m} for m in (1, 3, 5)}
        | {"condition_aware": WRITTEN}
        | {
            f"dynamic as written, m = {m}": {"scheme": "dynamic", "updates": m, "as_written": True}
            for m in (1, 3, 5)
        },
        one_d(5),
        LAST,
    ),
    "truncation_2d": Study(
        {  # cutoff 15 fits on 32², so that the finer grid shows the very same functions
            "heat": {"problem": "heat", "cutoff": 15},
            "oblique diffusion": {"problem": "anisotropic_diffusion", "angle": 45, "cutoff": 15},
            "darcy": {"problem": "darcy"},
            "navier_stokes": {"problem": "navier_stokes", "cutoff": 15},
        },
        {
            "condition_aware": WRITTEN,
            "box like condition_aware": {"scheme": "standard", "box_like": WRITTEN},
            "static, 60 modes": STATIC | {"budget": 60},
            "box like static": {"scheme": "standard", "box_like": STATIC | {"budget": 60}},
        },
        {
            "smoke": Size(2, (16, 16), (20, 4), 8, 2),
            "laptop": Size(2, (32, 32), (120, 20), 16, 10),
            "paper": Size(5, (32, 32), (400, 50), 24, 30),
        },
        {"padding": 0, "finer": 2},  # without padding, chosen modes and boxes count alike
    ),
}


def find(name: str) -> Study:
    if name not in STUDIES:
        raise ValueError(f"unknown study {name!r}; the studies are {', '.join(STUDIES)}")
    return STUDIES[name]
