"""What `auto` guesses about the data must not remove what the model needs."""

import math

import pytest
import torch
from operators import RandomOperator, multiply, smooth
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils.data.pdes.burgers import Burgers

V = smooth(550)
WAVE = (2 * math.pi * torch.arange(64).double() / 64).sin()
D = multiply(torch.eye(64).double()[:, None], lambda k: 2j * math.pi * k[0])[:, 0]  # v @ D is v_x


def fit(v, u, scheme="auto", n=400, **options):
    """The model, and fresh samples."""
    data = ca.Pairs(v.float(), u.float())
    run = ca.fit(data[:n], data[n : n + 50], scheme, progress=False, **options)
    return run.model, data[n + 50 :]


def error(model, test):
    return ca.relative_l2(ca.predict(model, test.inputs), test.targets)


@pytest.mark.parametrize(
    "operator, most",
    [
        (torch.matrix_exp(0.2 * (0.005 * D @ D - D * (1 + WAVE / 2))), 0.007),
        (torch.diag(WAVE), 0.014),
        (torch.matrix_exp(0.002 * (D * (1 + 0.8 * WAVE)) @ D), 0.0015),
    ],
    ids=["advection", "gain", "diffusivity"],
)
def test_a_medium_that_varies_in_space_is_learned(operator, most):
    assert error(*fit(V, V @ operator)) < most


def test_a_fixed_pattern_in_two_dimensions_is_learned():
    v, wave = smooth(300, (12, 12)), (2 * math.pi * torch.arange(12) / 12).sin()
    u = multiply(v, lambda k: torch.exp(-k.square().sum(0) / 8)) * (1 + torch.outer(wave, wave) / 2)
    assert error(*fit(v, u, n=200, width=16, batch_size=10, epochs=30)) < 0.015


def test_the_modes_that_only_the_input_has_are_kept():
    band = multiply(V, lambda k: (k[0].abs() >= 6) & (k[0].abs() <= 10))
    u = multiply(band**2, lambda k: k[0].abs() <= 2)
    assert error(*fit(V, u)) < 0.005
    spectrum = ca.analyze(ca.Pairs(V, u))
    assert ca.ModeSet(range(6, 11)) <= ca.select(spectrum)
    assert ca.select(spectrum, "score") <= ca.ModeSet.box(3)  # the write-up's rule cannot see them


def test_a_constant_target_may_depend_on_every_mode():
    assert error(*fit(V, (V @ D).square().mean(2, keepdim=True).expand_as(V))) < 0.057


def test_a_white_answer_to_a_white_input_is_not_taken_for_noise():
    v = smooth(200, alpha=0)
    model, _ = fit(v, v * v.roll(1, -1), n=100, epochs=1, width=4)
    assert len(model.modes[0]) > 30


def test_a_linear_problem_still_keeps_only_its_targets_modes():
    u = multiply(V, lambda k: k[0].abs() == 9)
    assert fit(V, u, epochs=1, width=4)[0].modes[0] == ca.ModeSet([0, 9])


@pytest.mark.parametrize("seed", [1013, 1025, 1, 113, 429])
def test_auto_is_no_worse_than_the_standard_fno_on_a_random_operator(seed):
    """The first has walls, which allow one mirror. The second needs a linear hint.
    The third's rough fields hide its walls, and the fourth has many barely needed modes.
    In the fifth, the network must cancel the sampling noise of the ridge branch's mean field."""
    data = RandomOperator(seed).pairs(340)
    (auto, test), (standard, _) = (
        fit(data.inputs, data.targets, n=200, **options)
        for options in ({}, {"scheme": "standard", "coordinates": True})
    )
    ours, theirs = (ca.variation_errors(m(test.inputs), test.targets) for m in (auto, standard))
    assert (ours < 1.25 * theirs).all()


def burgers_error(v):
    return error(*fit(v, Burgers().solve(v), epochs=60))


@pytest.fixture(scope="module")
def error_without_faint_samples():
    return burgers_error(ca.generate("burgers", 550, 64).inputs.double())


@pytest.mark.parametrize("scale", [1e-4, 1e-6])
def test_a_few_faint_samples_do_not_spoil_the_others(scale, error_without_faint_samples):
    v = ca.generate("burgers", 550, 64).inputs.double()
    v[:450:20] *= scale
    assert burgers_error(v) < min(0.004, 1.3 * error_without_faint_samples)


@pytest.mark.parametrize("independent", [False, True])
def test_a_channel_with_an_offset_leaves_the_others_their_precision(independent):
    data = ca.generate("heat", 550, 64)
    other = V if independent else data.inputs
    inputs = torch.cat([data.inputs, 101325 + 0.03 * other], 1)
    assert error(*fit(inputs, data.targets, epochs=1)) < 1e-6


def test_a_field_with_an_offset_is_learned_as_well_as_float32_stores_it():
    data = ca.generate("heat", 300, (16, 16))
    model, test = fit(101325 + data.inputs, 101325 + data.targets, n=200, epochs=1, width=4)
    floor = ca.variation_errors(test.targets, 101325 + data.targets[250:].double())
    assert ca.variation_errors(model(test.inputs), test.targets) < 2 * floor


def test_targets_that_need_float64_are_predicted_in_it():
    data = ca.Pairs(V.float(), 1e9 + V.float().double().roll(3, -1))
    model = ca.fit(data[:400], scheme="ridge").model
    assert_close(model(data.inputs[400:]), data.targets[400:], atol=1e-4, rtol=0)


@pytest.mark.parametrize("noise", [0.05, 0.2, 0.4, 0.8])
def test_noise_does_not_make_a_linear_problem_look_nonlinear(noise):
    assert len(ca.select(ca.analyze(ca.generate("heat", 400, 128, output_noise=noise)))) < 20


def test_a_shift_is_dropped_once_the_model_shows_a_faint_medium():
    """The gain varies by 5% in space, which an early model is too poor to see."""
    data = RandomOperator(396).pairs(340)
    run = ca.fit(data[:200], data[200:240], progress=False)
    assert not run.symmetries
    assert ca.variation_errors(ca.predict(run.model, data.inputs[240:]), data.targets[240:]) < 0.06
