"""The studies of the write-up's rules, and the list of all studies."""

from functools import partial

from cafno_utils.study import suite
from cafno_utils.study.design import AUTO, STANDARD, Options, Size, Study, named, once, one_d, two_d
from cafno_utils.study.tuning import best_lambda

STATIC, WRITTEN = {"scheme": "static"}, {"scheme": "condition_aware"}
# Adam at a constant rate on the mean squared error, scored after the last epoch.
WRITE_UP = {"lr": 1e-3, "schedule": "constant", "loss": "mse", "weight_decay": 0, "keep": "last"}
LAST = {"keep": "last"}  # going back to the best epoch would hide what a change of modes did
SMOOTH_AND_NOT = named("heat", "poisson", "wave", "burgers")
NOISY_HEAT = {"noisy sensors": {"problem": "heat", "sensors": 2, "output_noise": 0.15}}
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
        LINEAR | NOISY_HEAT,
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
        LINEAR | NOISY_HEAT,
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
    "learned_lambda": extension("learned_lambda", SMOOTH_AND_NOT | NOISY_HEAT),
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
    **suite.STUDIES,
}


def find(name: str) -> Study:
    if name not in STUDIES:
        raise ValueError(f"unknown study {name!r}; the studies are {', '.join(STUDIES)}")
    return STUDIES[name]
