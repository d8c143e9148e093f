"""The recipe's suite: its problems, how its baselines are tuned, and the studies made of them."""

from functools import partial

from cafno_utils.study.design import AUTO, STANDARD, Options, Size, Study, named, once, one_d, two_d
from cafno_utils.study.search import Search, Values
from cafno_utils.study.tuning import best_baselines, with_equal_time
from cafno_utils.training.config import PARTS

# The problems were fixed before any tuning, and none of them is linear.
FLOW: Options = {"problem": "navier_stokes", "T": 5, "cutoff": 15}
NOISY: dict[str, Options] = {
    "noisy outputs": {"problem": "burgers", "output_noise": 0.15},
    "noisy sensors": {"problem": "burgers", "sensors": 3},
}
SUITE_1D: dict[str, Options] = named("burgers", "variable_wave") | {
    "band-pass": {"problem": "variable_wave", "band": (16, 24)},
    **NOISY,
}
SUITE_2D: dict[str, Options] = named("darcy") | {
    "navier_stokes": FLOW,
    "oblique flow": FLOW | {"stretch": 4, "stretch_angle": 45, "forcing": 0},
}
# These were written down before the recipe was finished, and are held back to judge it.
FRESH_1D = named("kuramoto_sivashinsky", "shallow_water")
SIZES_1D, SIZES_2D = one_d(5) | {"smoke": Size(2, (64,), (60, 20), 8, 4)}, two_d(5)

# What a search may climb. The largest boxes hold the whole grid. In 2D `auto` takes batches of 10,
# and so twice the usual steps, so there the baselines may too.
RATES = [0.01 * 2**i for i in range(-5, 5)]
LADDERS_1D: Values = {"modes": [2, 4, 8, 12, 20, 32, 48, 64], "lr": RATES}
LADDERS_2D: Values = {"modes": [2, 3, 5, 8, 12, 16], "batch_size": [20, 10], "lr": RATES}
DECAYS, LEVELS = [1e-4, 0.01, 0.1, 1, 10], [1, 2, 3, 4, 5, 6]


def own_searches(ladders: Values, boxes: list, rates: list) -> list[Search]:
    """For the standard and the incremental FNO, each from a grid of boxes and rates."""
    return [
        Search(name, {"scheme": name, "batch_size": 20}, ladders, {"modes": tried, "lr": rates})
        for name, tried in (("standard", boxes), ("incremental", [boxes[1], boxes[-1]]))
    ]


def rival_searches(ladders: Values, box: int) -> list[Search]:
    """For other people's networks. They lack our adaptive weight decay, so theirs is tuned."""
    ladders = ladders | {"weight_decay": DECAYS}
    first = STANDARD | {"batch_size": 20, "weight_decay": 0.1}
    peer = first | {"rival": "neuraloperator", "modes": box, "lr": 0.01}
    unet = first | {"rival": "U-Net", "layers": 3, "lr": 0.005}
    but_modes = {option: values for option, values in ladders.items() if option != "modes"}
    return [
        Search("neuraloperator", peer, ladders),
        Search("U-Net", unet, {"layers": LEVELS} | but_modes),
    ]


def searched(problems: dict[str, Options], sizes: dict[str, Size], searches: list[Search]) -> Study:
    arms = {label: arm for search in searches for label, arm in search.arms().items()}
    return Study(problems, arms, once(sizes), searches=searches)


def recipe(
    dim: str, problems: dict[str, Options], sizes: dict[str, Size], searches: list[Search]
) -> dict[str, Study]:
    """Each study takes settings from those before it: the baselines' tuning, how long `auto` takes
    beside the tuned FNO, the comparison itself, and `auto` without each of its parts."""
    tuning = searched(problems, sizes, searches)
    tuned = partial(best_baselines, f"tuning_{dim}", tuning)
    paced = partial(with_equal_time, f"pace_{dim}", tuned)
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
        f"pace_{dim}": Study(problems, arms, once(sizes), tuned=tuned).only(["standard", "auto"]),
        f"recipe_{dim}": Study(problems, arms, sizes, tuned=paced),
        f"ablation_{dim}": Study(problems, parts, once(sizes), tuned=tuned),
    }


OWN_1D = own_searches(LADDERS_1D, [8, 20, 32, 48], [0.0025, 0.005, 0.01, 0.02])
OWN_2D = own_searches(LADDERS_2D, [5, 8, 12], [0.01, 0.02, 0.04])
PEER_1D, UNET_1D = rival_searches(LADDERS_1D, 20)

STUDIES = {
    **recipe("1d", SUITE_1D, SIZES_1D, OWN_1D),
    **recipe("2d", SUITE_2D, SIZES_2D, OWN_2D),
    "tuning_rivals_1d": searched(SUITE_1D, SIZES_1D, [PEER_1D]),
    "tuning_fresh_1d": searched(FRESH_1D, SIZES_1D, [*OWN_1D, PEER_1D, UNET_1D]),
    # The FNO paper's width and epochs. A few steep samples carry the mean error, so it takes many
    # held-out ones to measure it.
    "published_burgers": Study(
        named("burgers"), {"auto": AUTO}, once(one_d(1), Size(1, (256,), (1000, 1000), 64, 500))
    ),
    "published_darcy": Study(
        {"darcy": {"problem": "darcy", "solve_grid": 421}},
        {"auto": AUTO},
        once(two_d(1), Size(1, (85, 85), (1000, 200), 32, 40)),
    ),
}
