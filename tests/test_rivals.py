"""Other people's networks as baselines, and the search that tunes them."""

import math
from dataclasses import replace

import pytest
import torch

import cafno_utils as ca
from cafno_utils.study import places, runner
from cafno_utils.study.design import Size, Study, named
from cafno_utils.study.rivals import RIVALS, fit_rival
from cafno_utils.study.search import Search
from cafno_utils.study.unet import UNet
from cafno_utils.training.config import Config
from cafno_utils.training.domain import Domain
from cafno_utils.training.task import Task

LADDERS = {"modes": [1, 2, 3, 4, 5, 6], "lr": [0.001, 0.01, 0.1]}
SEARCH = Search("standard", {"scheme": "standard", "modes": 3, "lr": 0.01}, LADDERS)


def searched(error, search=SEARCH):
    known, arms = {}, search.arms()
    while asked := set(search.path(known)) - known.keys():
        known |= {label: error(arms[label]["modes"], arms[label]["lr"]) for label in asked}
    return known


@pytest.mark.parametrize("modes", LADDERS["modes"])
@pytest.mark.parametrize("lr", LADDERS["lr"])
def test_a_search_finds_the_bottom_of_a_bowl_without_trying_everything(modes, lr):
    known = searched(lambda m, r: abs(m - modes) + abs(math.log(r / lr)))
    assert min(known.values()) == 0 and len(known) <= 6


def test_a_search_leaves_a_first_guess_that_fails():
    known = searched(lambda m, r: math.inf if r >= 0.01 else 1)
    assert min(known.values()) == 1


def test_a_grid_finds_the_deeper_valley_and_the_search_goes_on_past_its_end():
    errors = dict(zip(LADDERS["modes"], (3, 2, 4, 5, 1, 0), strict=True))
    search = replace(SEARCH, grid={"modes": [2, 3, 5]})
    assert min(searched(lambda m, r: errors[m]).values()) == 2
    assert min(searched(lambda m, r: errors[m], search).values()) == 0


def test_a_study_runs_its_search_until_the_best_setting_is_enclosed():
    sizes = dict.fromkeys(places.PROFILES, Size(1, (16,), (20, 5), 4, 2))
    study = Study(named("burgers"), SEARCH.arms(), sizes, searches=[SEARCH])
    rows = runner.run_study(study, "smoke")
    errors = {row["arm"]: min(row["val_error"]) for row in rows}
    assert 4 <= len(rows) < len(study.arms) and list(errors) == list(SEARCH.path(errors))


@pytest.mark.parametrize("name", RIVALS)
@pytest.mark.parametrize("grid", [(16,), (8, 8)])
def test_a_rival_learns_in_the_units_of_the_data_and_repeats_itself(name, grid):
    heat = ca.generate("heat", 60, grid, band=(1, 2))
    train, val = ca.Pairs(1e3 * heat.inputs + 5e3, 1e-4 * heat.targets).split(0.8, 0.2)
    config = Config("standard", width=8, modes=3, epochs=15, batch_size=8, device="cpu")
    (model, history), (_, again) = (fit_rival(name, Task(train, val), config) for _ in range(2))
    with torch.no_grad():
        error = float(ca.relative_l2(model(val.inputs), val.targets))
    assert error < 0.2 and error == pytest.approx(history.val_error.min(), rel=1e-3)
    assert history.equals(again)


def test_the_u_net_wraps_round_on_a_torus_and_not_between_walls():
    torch.manual_seed(0)
    grid, v = (16, 16), torch.randn(2, 1, 16, 16)
    for bounded in (False, True):
        network = UNet((1, 2), 8, 2, Domain(grid, grid, (bounded,) * 2, ()))
        commutes = torch.allclose(network(v.roll(4, 2)), network(v).roll(4, 2), atol=1e-5)
        assert commutes != bounded


def test_the_u_net_takes_odd_grids_and_coordinates():
    grid = (13, 6)
    network = UNet((3, 2), 8, 5, Domain(grid, grid, (True, False), ("line", "circle")))
    assert network(torch.zeros(4, 3, *grid)).shape == (4, 2, *grid)
