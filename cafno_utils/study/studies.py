"""Every study, declared."""

from functools import partial

from cafno_utils.study.design import Options, Size, Study
from cafno_utils.study.search import Search
from cafno_utils.study.tuning import best_baselines, best_lambda
from cafno_utils.training.config import PARTS


def named(*problems: str) -> dict[str, Options]:
    return {problem: {"problem": problem} for problem in problems}


def one_d(paper_seeds: int) -> dict[str, Size]:
    return {
        "smoke": Size(2, (32,), (100, 20), 8, 6),
        "laptop": Size(3, (128,), (300, 100), 16, 20),
        "paper": Size(paper_seeds, (128,), (800, 200), 32, 50),
    }


def two_d(paper_seeds: int, held_out: int = 100) -> dict[str, Size]:
    return {
        "smoke": Size(2, (16, 16), (20, 4), 8, 2),
        "laptop": Size(2, (32, 32), (120, 20), 16, 10),
        "paper": Size(paper_seeds, (32, 32), (400, held_out), 24, 30),
    }


def once(sizes: dict[str, Size], paper: Size | None = None) -> dict[str, Size]:
    """One seed, and at the paper profile perhaps another size."""
    sizes = sizes | {"paper": paper or sizes["paper"]}
    return {profile: size._replace(seeds=1) for profile, size in sizes.items()}


STANDARD: Options = {"scheme": "standard"}
AUTO: Options = {"scheme": "auto"}
STATIC, WRITTEN = {"scheme": "static"}, {"scheme": "condition_aware"}
# Adam at a constant rate on the mean squared error, scored after the last epoch.
WRITE_UP = {"lr": 1e-3, "schedule": "constant", "loss": "mse", "weight_decay": 0, "keep": "last"}
LAST = {"keep": "last"}  # going back to the best epoch would hide what a change of modes did
SMOOTH_AND_NOT = named("heat", "poisson", "wave", "burgers")
NOISY = {"noisy sensors": {"problem": "heat", "sensors": 2, "output_noise": 0.15}}
LITERAL: Options = {"scheme": "dynamic", "as_written": True}
SENSIBLE = LITERAL | {"final_update": False}
# Algorithm 2 computes the score, but its energy criterion asks for the smallest set.
SMALLEST: Options = {"scheme": "per_layer", "as_written": True, "rule": "energy"}
# With the transform that PyTorch has by default, which suits it best.
ALGORITHM_1: Options = {"scheme": "learned_lambda", "as_written": True, "fft_norm": "backward"}
TOP_K = (2, 4, 8, 16, 32)
ETAS = (0.99, 0.999, 0.9999)
FIVE_SEEDS = one_d(5) | {"smoke": Size(2, (32,), (60, 20), 8, 2)}
# λ means something else under each bridge, so each has its own range.
LAMBDAS = {
    "penalty": (1e-4, 1e-3, 0.01, 0.1, 1),
    "ridge": (0.01, 0.1, 1, 10, 100),
    "hessian": (0.1, 1, 10, 100, 1000),
}


def extension(scheme: str, problems: dict[str, Options], readings: Options | None = None) -> Study:
    """Each version of an extension beside the scheme that it extends. `readings` are further arms,
    which settle in other ways what the write-up leaves open."""
    arms: dict[str, Options] = {
        "static": STATIC,
        scheme: {"scheme": scheme},
        "condition_aware": WRITTEN,
        f"{scheme} as written": {"scheme": scheme, "as_written": True},
    }
    return Study(problems, arms | (readings or {}), one_d(10), LAST)


# The recipe's suite. It was fixed before any tuning, and no problem in it is linear.
FLOW: Options = {"problem": "navier_stokes", "T": 5, "cutoff": 15}
SUITE_1D: dict[str, Options] = named("burgers", "variable_wave") | {
    "band-pass": {"problem": "variable_wave", "band": (16, 24)},
    "noisy outputs": {"problem": "burgers", "output_noise": 0.15},
    "noisy sensors": {"problem": "burgers", "sensors": 3},
}
SIZES_1D = one_d(5) | {"smoke": Size(2, (64,), (60, 20), 8, 4)}
SUITE_2D: dict[str, Options] = named("darcy") | {
    "navier_stokes": FLOW,
    "oblique flow": FLOW | {"stretch": 4, "stretch_angle": 45, "forcing": 0},
}


def recipe(
    dim: str, problems: dict[str, Options], sizes: dict[str, Size], boxes: list, rates: list
) -> dict[str, Study]:
    """The baselines' tuning, the comparison with them, and `auto` without each of its parts."""
    settings: dict[str, Options] = {
        f"{scheme}, box {box}, lr {lr}": {"scheme": scheme, "modes": box, "lr": lr}
        for scheme, tried in (("standard", boxes), ("incremental", [boxes[1], boxes[-1]]))
        for box in tried
        for lr in rates
    }
    tuning = Study(problems, settings | {"auto": AUTO}, once(sizes))
    tuned = partial(best_baselines, f"tuning_{dim}", tuning)
    arms: dict[str, Options] = {
        "standard": {"tuned": "standard"},
        "incremental": {"tuned": "incremental"},
        "ridge": {"scheme": "ridge"},
        "auto": AUTO,
        "auto, equal time": AUTO | {"tuned": "time"},
        "auto, a third of the size": AUTO | {"tuned": "size"},
    }
    parts = {"auto": AUTO, "auto without selection": AUTO | {"tuned": "box"}}
    parts |= {f"auto without {part}": AUTO | {"without": part} for part in PARTS}
    return {
        f"tuning_{dim}": tuning,
        f"recipe_{dim}": Study(problems, arms, sizes, tuned=tuned),
        f"ablation_{dim}": Study(problems, parts, once(sizes), tuned=tuned),
    }


RATES = [0.01 * 2**i for i in range(-5, 4)]
DECAYS = [1e-4, 0.01, 0.1, 1, 10]


def rivals(problems: dict[str, Options], sizes: dict[str, Size], boxes: list, first: int) -> Study:
    """The tuning of other people's networks, from the box `first`."""
    searches = [
        Search(
            "neuraloperator",
            STANDARD | {"rival": "neuraloperator", "modes": first, "lr": 0.01, "weight_decay": 0.1},
            {"modes": boxes, "lr": RATES, "weight_decay": DECAYS},
        )
    ]
    arms = {label: arm for search in searches for label, arm in search.arms().items()}
    return Study(problems, arms, once(sizes), searches=searches)


WRITE_UP_ARMS: dict[str, Options] = {
    "standard": STANDARD | WRITE_UP,
    "condition_aware": WRITTEN | WRITE_UP,
    "box of equal size": STANDARD | WRITE_UP | {"box_like": WRITTEN},
    "ridge": {"scheme": "ridge"} | WRITE_UP,
}
FIRST_LAYER = "condition_aware, first layer"
OTHER_READINGS: dict[str, Options] = {
    # Of the three bridges, this has the least validation error on every problem in 1D.
    "condition_aware with λ": WRITTEN | WRITE_UP | {"tuned": "ridge"},
    FIRST_LAYER: STANDARD | WRITE_UP | {"first_layer_mask": True},
}
LINEAR = named("heat", "poisson", "wave")

STUDIES = {
    "truncation_1d": Study(
        LINEAR,
        WRITE_UP_ARMS | {"auto": AUTO, "static": STATIC | WRITE_UP} | OTHER_READINGS,
        one_d(80),
        tuned=partial(best_lambda, "fixed_lambda"),
        fewer_seeds={"static": 10, "auto": 5},
    ),
    "write_up_2d": Study(
        LINEAR,
        WRITE_UP_ARMS | OTHER_READINGS,
        two_d(10) | {"paper": Size(10, (64, 64), (400, 100), 16, 50)},
        tuned=partial(best_lambda, "fixed_lambda_2d"),
    ),
    "fixed_lambda_2d": Study(  # it only chooses λ, so its networks are small
        LINEAR,
        {
            f"condition_aware with ridge, λ = {lam:g}": WRITTEN | {"lam": lam, "bridge": "ridge"}
            for lam in (0.001, 0.01, 0.1, 1)
        },
        once(two_d(1), Size(1, (64, 64), (400, 100), 8, 25)),
        WRITE_UP,
    ),
    "halving_rate": Study(  # the one claimed gain that is small enough for the rate to decide
        named("heat"),
        {"standard": STANDARD, FIRST_LAYER: STANDARD | {"first_layer_mask": True}},
        one_d(80),
        WRITE_UP | {"schedule": "halving"},
    ),
    "white_heat": Study(
        {"white heat": {"original": "white heat"}},
        {arm: options for arm, options in WRITE_UP_ARMS.items() if arm != "ridge"},
        two_d(5) | {"paper": Size(5, (64, 64), (400, 100), 16, 50)},
        {"coordinates": False, "padding": 0},
    ),
    "top_k": Study(
        LINEAR,
        {
            f"{scheme}, K = {K}": {"scheme": scheme, "budget": K}
            for K in TOP_K
            for scheme in ("standard", "condition_aware")
        },
        one_d(5) | {"smoke": Size(2, (64,), (60, 20), 8, 2)},
        WRITE_UP,
    ),
    "eta": Study(
        LINEAR,
        {"standard": STANDARD, "condition_aware, omitted = 0.05": WRITTEN}
        | {f"condition_aware, omitted = {1 - eta:.1g}": WRITTEN | {"eta": eta} for eta in ETAS},
        FIVE_SEEDS,
        WRITE_UP,
    ),
    "roughness": Study(
        {f"wave, α = {alpha:g}": {"problem": "wave", "alpha": alpha} for alpha in (1, 2, 3)},
        {"standard": STANDARD, "condition_aware": WRITTEN},
        FIVE_SEEDS,
        WRITE_UP,
    ),
    "noise": Study(
        {f"heat, noise {n:g}": {"problem": "heat", "output_noise": n} for n in (0.1, 0.3, 1)},
        {
            "standard": STANDARD,
            "condition_aware": WRITTEN,
            "condition_aware with penalty": WRITTEN | {"lam": 1, "bridge": "penalty"},
            "condition_aware, 8 modes": WRITTEN | {"budget": 8},
            "box of 8 modes": STANDARD | {"budget": 8},
        },
        FIVE_SEEDS,
        WRITE_UP,
    ),
    "fixed_lambda": Study(
        LINEAR | NOISY,
        {"standard": STANDARD, "condition_aware": WRITTEN}
        | {
            f"condition_aware with {bridge}, λ = {lam:g}": WRITTEN | {"lam": lam, "bridge": bridge}
            for bridge, tried in LAMBDAS.items()
            for lam in tried
        },
        FIVE_SEEDS,
        WRITE_UP,
    ),
    "algorithm_1": Study(
        LINEAR | NOISY,
        {"condition_aware": WRITTEN}
        | {f"learned_lambda with {bridge}": ALGORITHM_1 | {"bridge": bridge} for bridge in LAMBDAS},
        FIVE_SEEDS,
        WRITE_UP,
    ),
    "original": Study(
        {name: {"original": name} for name in ("poisson", "steady heat", "steady wave")},
        {"standard": {}, FIRST_LAYER: {"first_layer_mask": True}},
        once(two_d(1), Size(1, (64, 64), (800, 200), 64, 50)),
        STANDARD | WRITE_UP | {"coordinates": False, "padding": 0, "precision": "bfloat16"},
    ),
    "learned_lambda": extension("learned_lambda", SMOOTH_AND_NOT | NOISY),
    "per_layer": extension(
        "per_layer", SMOOTH_AND_NOT, {"per_layer as written, by energy": SMALLEST}
    ),
    "dynamic": extension(
        "dynamic", SMOOTH_AND_NOT, {"dynamic as written, no final update": SENSIBLE}
    ),
    "reevaluations": Study(
        named("heat", "wave"),
        {"static": STATIC}
        | {f"dynamic, m = {m}": {"scheme": "dynamic", "updates": m} for m in (1, 3, 5)}
        | {"condition_aware": WRITTEN}
        | {f"dynamic as written, m = {m}": LITERAL | {"updates": m} for m in (1, 3, 5)}
        | {  # at m = 1 the final update is the only one
            f"dynamic as written, m = {m}, no final update": SENSIBLE | {"updates": m}
            for m in (3, 5)
        },
        one_d(10),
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
        two_d(5, held_out=50),
        {"padding": 0, "finer": 2},  # without padding, chosen modes and boxes count alike
    ),
    **recipe("1d", SUITE_1D, SIZES_1D, [8, 20, 32, 48], [0.0025, 0.005, 0.01, 0.02]),
    "tuning_rivals_1d": rivals(SUITE_1D, SIZES_1D, [2, 4, 8, 12, 20, 32, 48, 64], 20),
    **recipe("2d", SUITE_2D, two_d(5), [5, 8, 12], [0.01, 0.02, 0.04]),
    "published_burgers": Study(
        named("burgers"), {"auto": AUTO}, once(one_d(1), Size(1, (256,), (1000, 200), 64, 100))
    ),
    "published_darcy": Study(
        {"darcy": {"problem": "darcy", "solve_grid": 421}},
        {"auto": AUTO},
        once(two_d(1), Size(1, (85, 85), (1000, 200), 32, 40)),
    ),
}


def find(name: str) -> Study:
    if name not in STUDIES:
        raise ValueError(f"unknown study {name!r}; the studies are {', '.join(STUDIES)}")
    return STUDIES[name]
