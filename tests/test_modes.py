import math

import numpy as np
import pytest
import torch
from hypothesis import given
from truths import grids

import cafno_utils as ca
from cafno_utils import ModeSet


def test_a_conjugate_pair_is_one_mode():
    modes = ModeSet([(1, 0), (-1, 0), (3, -2), (-3, 2), (1, 1), (-1, 1)])
    assert list(modes) == [(-3, 2), (-1, 1), (1, 0), (1, 1)]
    assert (3, -2) in modes and (3, 2) not in modes
    assert modes == ModeSet(-modes.wavenumbers)


def test_box_sizes():
    assert [len(ModeSet.box(*s)) for s in ((12,), (12, 12), (2, 2, 2))] == [12, 265, 14]


@given(grids)
def test_the_full_set_stands_for_every_coefficient_once(grid):
    modes = ModeSet.full(grid)
    cells = {tuple(sign * k % grid) for k in modes.numpy() for sign in (1, -1)}
    assert len(cells) == modes.multiplicity(grid).sum() == math.prod(grid)


def test_lowpass_is_a_box_when_it_can_be():
    assert ModeSet.lowpass(13, (16, 16)) == ModeSet.box(3, 3) <= ModeSet.lowpass(15, (16, 16))


def test_values_follow_their_modes():
    carried = ModeSet([1, 4, 7]).carry(torch.tensor([10, 40, 70]), ModeSet([-7, 2, 1]))
    assert carried.tolist() == [10, 0, 70]


@pytest.mark.parametrize("bad", [[], [(1, 2), (3,)], [0.5], [(1, 1, 1, 1)], ["a"], 3, [np.nan]])
def test_bad_wavenumbers(bad):
    with pytest.raises(ValueError, match=r"mode|wavenumbers"):
        ModeSet(bad)


@pytest.mark.parametrize("sizes", [(), (0,), (2.5,), (10**5, 10**5)])
def test_bad_boxes(sizes):
    with pytest.raises(ValueError, match="box"):
        ModeSet.box(*sizes)


def test_splits_are_disjoint_complete_and_seeded():
    data = ca.Pairs(np.arange(103.0)[:, None, None], np.ones((103, 1, 1)))
    parts = [part.inputs.flatten().tolist() for part in data.split(0.8, 0.1, 0.1, seed=1)]
    assert [len(part) for part in parts] == [83, 10, 10]
    assert sorted(x for part in parts for x in part) == list(range(103))
    assert parts[1] == data.split(0.8, 0.1, 0.1, seed=1)[1].inputs.flatten().tolist()
    assert parts[1] != data.split(0.8, 0.1, 0.1, seed=2)[1].inputs.flatten().tolist()


@pytest.mark.parametrize("index", [2, np.int64(2), torch.tensor(2)])
def test_one_sample_keeps_its_axes(index):
    assert ca.generate("heat", 3, (8, 8))[index].inputs.shape == (1, 1, 8, 8)


def test_square_fields_without_a_channel_axis_are_pointed_out():
    with pytest.warns(UserWarning, match="add the channel axis"):
        ca.Pairs(np.ones((3, 16, 16)), np.ones((3, 16, 16)))


def test_a_group_is_never_split():
    data = ca.Pairs(torch.rand(40, 1, 4), torch.rand(40, 1, 4), torch.arange(40) % 10)
    train, val = data.split(0.7, 0.3)
    assert len(val) == 12 and not set(train.groups.tolist()) & set(val.groups.tolist())


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_bad_value_is_found_by_sample(value):
    targets = torch.zeros(9, 1, 8)
    targets[6, 0, 3] = value
    with pytest.raises(ValueError, match=r"targets hold NaN or Inf, first in sample 6"):
        ca.Pairs(torch.zeros(9, 1, 8), targets)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((5, 1, 8), "4 samples .* 5"), ((4, 1, 9), "share a grid"), ((4,), "shape")],
)
def test_mismatched_shapes(shape, message):
    with pytest.raises(ValueError, match=message):
        ca.Pairs(torch.zeros(4, 1, 8), torch.zeros(shape))


def test_relative_l2_is_a_mean_of_ratios():
    target = torch.tensor([[[3.0, 4.0]], [[0.0, 1e-30]]])
    assert ca.relative_l2(0 * target, target) == 1
    assert ca.relative_l2(target * torch.tensor([1.2, 1.6]).view(2, 1, 1), target) == pytest.approx(
        0.4
    )
    with pytest.raises(ValueError, match="one shape"):
        ca.relative_l2(target[:, 0], target)


def test_a_zero_target_is_measured_against_the_others():
    target = torch.tensor([[[3.0, 4.0]], [[0.0, 0.0]]])
    assert ca.relative_l2(target + torch.tensor([0.0, 1.0]), target) == pytest.approx(0.2)
    assert ca.relative_l2(0 * target, 0 * target) == 0
