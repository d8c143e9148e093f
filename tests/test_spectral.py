import math

import pytest
import torch
from hypothesis import given
from pytest import approx
from torch.testing import assert_close
from truths import at_dc, grids, white, with_energies

import cafno_utils as ca
from cafno_utils.spectral import analysis, noise
from cafno_utils.spectral.boundaries import JUMP, edge_jump, has_mean_field
from cafno_utils.spectral.geometry import best_box


def kept(modes):
    return modes.wavenumbers.flatten().tolist()


@pytest.mark.parametrize("grid", [(8, 8), (7, 7), (8, 7), (7, 8), (6,), (4, 5, 6)])
def test_parseval(grid):
    u = white(5, 2, grid)
    energy = ca.analyze(ca.Pairs(u, u), standardize=False).energy.sum()
    assert energy == approx(u.square().sum() / math.prod(grid))


def test_a_pair_counts_twice():
    u = (1 + 0.4 * torch.cos(2 * torch.pi * torch.arange(8) / 8)).expand(2, 1, 8)
    spectrum = ca.analyze(ca.Pairs(u, u), standardize=False)
    assert spectrum.energy[0] / spectrum.energy.sum() == approx(0.9259, abs=1e-4)
    assert kept(ca.select(spectrum, "energy", eta=0.95)) == [0, 1]


@given(grids)
def test_each_mode_against_its_own_least_squares(grid):
    v, u = white(12, 3, grid), white(12, 2, grid, seed=1)
    spectrum = ca.analyze(ca.Pairs(v, u), standardize=False)
    C, axes = ca.ridge(spectrum, 0.3), tuple(range(2, v.ndim))
    v_hat, u_hat = (torch.fft.fftn(f, dim=axes, norm="forward").conj() for f in (v, u))
    for i, k in list(enumerate(spectrum.modes))[::7]:
        X, Y = v_hat[..., *k], u_hat[..., *k]
        assert_close(spectrum.sigma[i], torch.linalg.svdvals(X))
        assert_close(spectrum.kappa[i], torch.linalg.cond(X))
        assert_close(C[i].mH, torch.linalg.solve(X.mH @ X + 0.3 * torch.eye(3).double(), X.mH @ Y))
        left = (Y - X @ X.pinverse() @ Y).abs().square().sum()
        assert_close(spectrum.residual[i], spectrum.multiplicity[i] * left)


def test_streaming_changes_nothing(monkeypatch):
    v, u = white(40, 2, (6, 7)) + 3, white(40, 1, (6, 7), seed=1)
    whole = ca.analyze(ca.Pairs(v, u))
    monkeypatch.setattr(analysis, "QR_VALUES", 1)
    pieces = ca.analyze(zip(v.split(3), u.split(3), strict=True))
    assert_close((pieces.score, ca.ridge(pieces)), (whole.score, ca.ridge(whole)))


@pytest.mark.parametrize(
    ("X", "kappa", "rank"),
    [
        ([[1, 1], [0, 1]], 1 + 2**0.5, 2),
        ([[1, 1000, 0], [0, 1000, 0]], 1 + 2**0.5, 2),
        ([[1, 2], [2, 4]], 1, 1),
        ([[1, 1000], [1, -1000]], 1, 2),
    ],
)
def test_kappa_and_rank_of_scaled_columns(X, kappa, rank):
    spectrum = ca.analyze(at_dc(X), centre=False)
    assert (spectrum.kappa.item(), spectrum.rank.item()) == (approx(kappa), rank)


def test_only_raw_kappa_depends_on_units():
    v, units = white(500, 2, (8,)), torch.tensor([1.0, 1000.0])[:, None]
    plain, scaled = ca.Pairs(v, v[:, :1]), ca.Pairs(v * units, v[:, :1] + 7)
    assert_close(ca.analyze(scaled).score, ca.analyze(plain).score)
    assert ca.analyze(plain, False).kappa.max() < 1.2 < 800 < ca.analyze(scaled, False).kappa.min()


def test_one_channel_has_kappa_one_and_empty_modes_get_no_weight():
    data = ca.generate("heat", 50, (64,), band=(3, 9))
    spectrum = ca.analyze(data)
    assert (spectrum.kappa == 1).all() and (ca.analyze(data, False).kappa == 1).all()
    assert spectrum.rank.nonzero().flatten().tolist() == list(range(3, 10))
    assert not ca.ridge(spectrum)[10:].any()
    assert torch.equal(ca.analyze(ca.Pairs(data.inputs + 300, data.targets)).rank, spectrum.rank)


def test_a_mean_field_and_coordinate_channels_do_not_count():
    v, ramp = white(30, 1, (16,)).float(), torch.linspace(0, 1, 16).expand(30, 1, 16)
    dressed = ca.analyze(ca.Pairs(torch.cat([v, ramp], 1), v + 50 * ramp))
    assert_close(dressed.score, ca.analyze(ca.Pairs(v, v)).score, rtol=1e-4, atol=0)
    assert (dressed.rank == 1).all() and has_mean_field(dressed)


@pytest.mark.parametrize("kappa", [1, 100, 1e4])
def test_excess_risk_does_not_depend_on_kappa(kappa):
    """Each of 10,000 modes is one regression with N = 16, d = 2 and σ = 0.5."""
    n, scale = 20_001, torch.tensor([1, 1 / kappa], dtype=torch.float64)
    v = white(16, 2, (n,)) * scale[:, None] * n**0.5
    u = v.sum(1, keepdim=True) + 0.5 * white(16, 1, (n,), seed=1) * n**0.5
    C = ca.ridge(ca.analyze(ca.Pairs(v, u), standardize=False))[1:, 0]
    assert ((C - 1) * scale).abs().square().sum(1).mean() == approx(1 / 28, rel=0.03)


def test_score_and_energy_disagree_as_written():
    spectrum = ca.analyze(with_energies((96, 2, 1, 1), (100, 1, 1, 1)), standardize=False)
    assert spectrum.score.tolist() == approx([0.96, 2, 1, 1])
    assert kept(ca.select(spectrum, "energy", eta=0.95)) == [0]
    assert kept(ca.select(spectrum, "score", eta=0.95)) == [0, 1, 2, 3]
    assert kept(ca.select(spectrum, "score", budget=1)) == [1]


def test_the_coherence_p_value():
    """R² = 1/2 at k = 1, from ten samples."""
    wave, first, second = torch.cos(2 * torch.pi * torch.arange(4) / 4), *torch.eye(10)[:2]
    data = ca.Pairs(first[:, None] * wave, (first + second)[:, None] * wave)
    assert noise.p_values(ca.analyze(data, standardize=False))[0][1].item() == approx(2**-9)


@pytest.mark.parametrize(("samples", "channels"), [(10, 1), (100, 1), (30, 3)])
def test_pure_noise_rarely_passes_for_signal(samples, channels):
    draws = (white(samples, channels + 1, (128,), seed) for seed in range(200))
    spectra = [ca.analyze(ca.Pairs(x[:, 1:], x[:, :1])) for x in draws]
    assert sum(bool(noise.signal(s).any()) for s in spectra) <= 20
    assert len(ca.select(spectra[0], "score")) > 50


def test_the_noise_floor_is_the_noise():
    v = white(200, 1, (64,))
    spectrum = ca.analyze(ca.Pairs(v, v + 0.1 * white(200, 1, (64,), seed=1)), standardize=False)
    assert noise.noise_floor(spectrum).item() == approx(0.1**2 / 64, rel=0.05)


@pytest.mark.parametrize("linear", [True, False])
def test_a_signal_only_at_twenty_is_found(linear):
    v = white(100, 1, (128,))
    source = v if linear else white(100, 1, (128,), seed=2)
    u = torch.fft.irfft(torch.fft.rfft(source) * (torch.arange(65) == 20))
    spectrum = ca.analyze(ca.Pairs(v, u + 0.05 * white(100, 1, (128,), seed=1)))
    assert kept(ca.select(spectrum, eta=0.999)) == [0, 20]
    # A signal that is not linear in the inputs may come from any of their modes.
    assert (kept(ca.select(spectrum)) == [0, 20]) == linear
    assert (
        kept(ca.select(spectrum, budget=1)) == kept(ca.select(spectrum, "score", budget=1)) == [20]
    )


def test_auto_stops_on_clean_data_long_after_eta_would():
    spectrum = ca.analyze(ca.generate("poisson", 100, (128,)))
    modes = ca.select(spectrum)
    left_out = spectrum.energy[len(modes) :].sum() / spectrum.energy.sum()
    assert modes == ca.ModeSet.box(len(modes)) and 1e-7 < left_out <= 1e-6
    assert len(ca.select(spectrum, "score")) <= 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 64}, r"limit on grid \(16,\) is 9"),
        ({"budget": 0}, "least is 1"),
        ({"eta": 95}, "share"),
        ({"eta": math.nan}, "share"),
        ({"rule": "best"}, "auto, score, energy"),
    ],
)
def test_impossible_selections(options, message):
    with pytest.raises(ValueError, match=message):
        ca.select(ca.analyze(ca.generate("heat", 5, (16,))), **options)


def test_data_with_nothing_to_compare():
    v = white(6, 1, (8,))
    with pytest.raises(ValueError, match="one sample"):
        ca.analyze(ca.Pairs(v[:1], v[:1]))
    with pytest.raises(ValueError, match="constant"):
        ca.analyze(ca.Pairs(v, v[:1].expand_as(v)))


def test_edges_are_found_axis_by_axis():
    data = ca.generate("poisson", 40, (32, 32))
    cropped = ca.Pairs(data.inputs[..., :20], data.targets[..., :20])
    assert (edge_jump(data.inputs, data.targets) > JUMP).tolist() == [False, False]
    assert (edge_jump(cropped.inputs, cropped.targets) > JUMP).tolist() == [False, True]
    assert not has_mean_field(ca.analyze(data))
    ramp = torch.linspace(0, 1, 32).expand_as(data.inputs)
    assert not (edge_jump(torch.cat([data.inputs, ramp], 1), data.targets) > JUMP).any()


def test_the_best_box_follows_the_energy():
    field = ca.SpectralConv(1, 1, ca.ModeSet.box(2, 6))
    field.multiplier = torch.eye(1)
    u = field(white(20, 1, (16, 16)))
    assert best_box(ca.analyze(ca.Pairs(u, u)), 17) == ca.ModeSet.box(2, 6)
