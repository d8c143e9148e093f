"""The verdict's facts, on data built so that each one is known."""

import json

import numpy as np
import pytest
import torch

import cafno_utils as ca
from cafno_utils.data import samples
from cafno_utils.spectral.diagnosis import diagnose


def white(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def waves(x, wavenumbers, n=200, seed=0):
    """Random sums of these waves at the points x, each wave of variance 1."""
    phase = 2 * np.pi * np.outer(wavenumbers, x)
    return (white(n, 2 * len(phase), seed=seed) @ np.r_[np.cos(phase), np.sin(phase)])[:, None]


X = np.arange(64) / 64


def test_known_shares_of_linear_signal_unrelated_signal_and_noise():
    v = waves(X, [3], 4000)
    u = 2 * v + waves(X, [7], 4000, seed=1) + 0.5 * white(4000, 1, 64, seed=2)  # 4 + 1 + 0.25
    facts = diagnose(ca.Pairs(v, u + 100 * np.cos(2 * np.pi * X))).facts()
    assert facts["wavenumbers"] == [[0], [3], [7]] and facts["n_modes"] == [15]
    assert facts["ridge_explained"] == pytest.approx(4 / 5.25, abs=0.01)
    assert facts["noise_share"] == pytest.approx(0.25 / 5.25, rel=0.05)
    assert facts["kept_error_floor"] == pytest.approx((0.25 * 59 / 64 / 5.25) ** 0.5, rel=0.03)
    assert facts["warnings"] == []


def test_the_error_floor_is_the_error_of_truncating():
    u = white(30, 1, 16) + waves(np.arange(16) / 16, [6], 30)
    u -= u.mean(0)
    diagnosis, c = diagnose(ca.Pairs(white(30, 1, 16, seed=1), u)), np.fft.rfft(u)
    for lowpass, kept in ((False, [6]), (True, [0]), (True, [0, 1, 2, 3])):
        truncated = np.fft.irfft(c * np.isin(np.arange(9), kept))
        error = np.linalg.norm(truncated - u) / np.linalg.norm(u)
        assert diagnosis.error_floor(lowpass)[len(kept) - 1] == pytest.approx(error)


@pytest.mark.parametrize("samples", [2, 5, 12])
def test_ridge_gets_no_credit_for_fitting_noise(samples):
    facts = diagnose(ca.Pairs(white(samples, 4, 256), white(samples, 1, 256, seed=1))).facts()
    assert facts["ridge_explained"] < 0.15  # least squares "explains" 36% or more of these
    assert facts["noise_share"] > 0.9
    assert ("too few samples" if samples <= 5 else "no mode stands out") in facts["warnings"][-1]
    json.dumps(facts, allow_nan=False)


def test_neuraloperator_passes_the_signal_with_n_modes_and_no_fewer():
    peer = pytest.importorskip("neuralop.layers.spectral_convolution")
    x, y = np.meshgrid(X[::2], X[::2], indexing="ij")
    u = waves((5 * x + 2 * y).ravel(), [1]) + waves((y - 5 * x).ravel(), [1], seed=1)
    data = ca.Pairs(*[torch.tensor(u).float().view(-1, 1, 32, 32)] * 2)
    assert diagnose(data).n_modes == (11, 5)
    for n_modes, passes in (((11, 5), True), ((10, 5), False), ((11, 3), False)):
        layer = peer.SpectralConv(1, 1, n_modes, bias=False, factorization=None)
        layer.weight.tensor.data.fill_(1)
        assert torch.allclose(layer(data.inputs), data.inputs, atol=1e-4) == passes


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (waves(X, [1, 2, 5]), "periodic"),
        (white(200, 1, 64), "periodic"),
        (white(200, 1, 1) * np.exp(-200 * (X - 0.5) ** 2).round(4), "periodic"),
        (waves(np.linspace(0, 1, 64), [1, 2, 5]), "repeated endpoint"),
        (waves(np.linspace(0, 1, 64), [1, 2, 5]).astype("f4"), "repeated endpoint"),
        (waves(X, [0.7, 2.2]), "not periodic"),
        (white(200, 1, 1) * np.sin(np.linspace(0, np.pi, 64)), "not periodic"),  # Dirichlet
    ],
)
def test_boundaries(fields, expected):
    assert diagnose(ca.Pairs(fields, 2 * fields)).boundaries == {"x": expected}


def test_each_axis_has_its_own_boundary():
    axes = (
        waves(X[::4], [1, 2]),
        waves(np.linspace(0, 1, 13), [1], seed=1),
        waves(X[:9], [1], seed=2),
    )
    u = np.einsum("ncx,ncy,ncz->ncxyz", *axes)
    diagnosis = diagnose(ca.Pairs(u, -u))
    assert list(diagnosis.boundaries.values()) == ["periodic", "repeated endpoint", "not periodic"]
    assert "--drop-endpoint y" in str(diagnosis)


def test_one_pass_finds_duplicates_and_surveys_the_whole_file(monkeypatch):
    monkeypatch.setattr(samples, "BATCH_VALUES", 37 * 16)
    v = white(1000, 1, 16)
    v[[500, 998, 999]] = v[[3, 3, 4]]
    batches = ca.Pairs(v, -v).batches()

    class Once:
        def batches(self):
            return batches

    diagnosis = diagnose(Once())
    assert diagnosis.duplicates == 3 and "3 samples repeat" in str(diagnosis)
    np.testing.assert_array_equal(diagnosis.survey.inputs, v[::4])


def test_inputs_from_a_small_family():
    few = white(100, 2) @ white(2, 64, seed=1)
    assert diagnose(ca.Pairs(few, few)).span == 2
    for ordinary in (
        white(100, 1, 64),
        waves(X, [1, 2]),
        np.fft.irfft(np.fft.rfft(white(100, 1, 64)) / 4.0 ** np.arange(33)),
    ):
        assert diagnose(ca.Pairs(ordinary, ordinary)).span is None


def test_constant_inputs_are_called_so():
    assert "inputs are the same" in str(diagnose(ca.Pairs(np.ones((20, 16)), white(20, 16))))


def test_kappa_and_rank_of_correlated_channels():
    a, b = white(2, 5000, 1, 8)
    v = np.concatenate([a, 0.8 * a + 0.6 * b], 1)  # σ² = 1 ± 0.8
    facts = diagnose(ca.Pairs(v, a)).facts()
    assert facts["kappa_median"] == pytest.approx(3, rel=0.05) and facts["rank_max"] == 2
