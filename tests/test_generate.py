"""What every problem shares: seeds, spectra, noise, trajectories, the cache and the errors."""

import importlib
import json

import numpy as np
import pytest
import torch

from cafno_utils import provenance
from cafno_utils.data.generate import PROBLEMS, describe, generate, generate_trajectories
from cafno_utils.data.pdes.burgers import Burgers
from cafno_utils.data.pdes.heat import Heat
from cafno_utils.data.trajectories import Trajectories

module = importlib.import_module("cafno_utils.data.generate")
LINES, PLANES = [(64,), (1024,), (8192,)], [(16, 16), (33, 32), (85, 85)]
TWO_TARGETS = ("reaction_diffusion", "shallow_water", "helmholtz")


def grid_for(problem):
    return (32,) if list(PROBLEMS[problem].cutoffs) == [1] else (16, 12)


def spectrum(u):
    return torch.fft.fftn(u.double(), dim=tuple(range(2, u.ndim)), norm="forward")


def rms(u):
    return u.flatten(2).square().mean(2).sqrt()


def same(a, b):
    return torch.equal(a.inputs, b.inputs) and torch.equal(a.targets, b.targets)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_defaults_work_on_common_grids(problem):
    grids = [g for g in [*LINES, *PLANES, (8, 8, 8)] if len(g) in PROBLEMS[problem].cutoffs]
    for grid in grids:
        data = generate(problem, 1, grid)
        assert data.grid == grid and data.targets.shape[1] == 1 + (problem in TWO_TARGETS)
        assert data.inputs.dtype == data.targets.dtype == torch.float32
        assert data.targets.std() > 0


@pytest.mark.parametrize("problem", PROBLEMS)
def test_a_sample_depends_on_neither_n_nor_the_batch(problem, monkeypatch):
    options = {"grid": grid_for(problem), "input_noise": 0.1, "output_noise": 0.1, "cache": False}
    many = generate(problem, 5, **options)
    monkeypatch.setattr(module, "BATCH_POINTS", 1)
    few = generate(problem, 3, **options)
    assert torch.equal(few.inputs, many.inputs[:3])
    assert (rms(few.targets - many.targets[:3]) < 1e-6 * rms(few.targets)).all()


def test_seeds_share_no_sample_and_leave_the_global_generators_alone():
    before = torch.get_rng_state()
    seeds = [0, 1, 2, 2**32, 2**70]
    fields = torch.cat([generate("wave", 20, 128, s, alpha=0).inputs.flatten(0, 1) for s in seeds])
    assert (torch.corrcoef(fields) - torch.eye(200)).abs().max() < 0.6
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("problem", "grid", "options", "tolerance"),
    [
        ("heat", (128,), {}, 1e-6),
        ("wave", (64, 64), {}, 1e-6),
        ("poisson", (32, 32, 32), {}, 1e-6),
        ("advection_diffusion", (16, 17), {"cutoff": 7, "stretch": 3}, 1e-6),
        ("variable_wave", (16, 16), {}, 1e-4),
        ("burgers", (256,), {}, 3e-3),  # these two have a small tail beyond the coarse grid
        ("navier_stokes", (64, 64), {}, 2e-2),
    ],
)
def test_a_finer_grid_holds_the_same_functions(problem, grid, options, tolerance):
    coarse, fine = (generate(problem, 2, [m * n for n in grid], **options) for m in (1, 2))
    shared = (..., *[slice(None, None, 2)] * len(grid))
    assert (rms(coarse.inputs - fine.inputs[shared]) < tolerance * rms(coarse.inputs)).all()
    assert (rms(coarse.targets - fine.targets[shared]) < tolerance * rms(coarse.targets)).all()


def test_a_coarser_grid_holds_the_same_coefficients_and_aliases_nothing():
    coarse, fine = (spectrum(generate("heat", 2, grid).inputs) for grid in [(9, 12), (64, 65)])
    kx, ky = torch.arange(-4, 5)[:, None], torch.arange(-5, 6)
    assert torch.allclose(coarse[..., kx, ky], fine[..., kx, ky], atol=1e-7)
    assert coarse[..., 6].abs().max() < 1e-7


def test_a_higher_cutoff_adds_modes_to_the_same_ones():
    low, high = (spectrum(generate("heat", 1, (32, 32), cutoff=k).inputs) for k in (3, 12))
    ratio = low[..., 1:4, -3:] / high[..., 1:4, -3:]
    assert torch.allclose(ratio, ratio.real.mean() + 0j, rtol=1e-4)


@pytest.mark.parametrize("alpha", [0, 1, 3])
def test_inputs_have_zero_mean_unit_variance_and_their_power_law(alpha):
    u = generate("heat", 1000, 128, alpha=alpha).inputs
    z = spectrum(u)[:, 0, 1:64]
    slope = np.polyfit(np.log(np.arange(1, 64)), z.abs().square().mean(0).log().numpy(), 1)[0]
    assert slope == pytest.approx(-alpha, abs=0.03)
    assert float(u.var()) == pytest.approx(1, abs=0.08)
    assert u.mean(2).abs().max() < 1e-6
    assert (z.square().mean(0).abs() < 0.2 * z.abs().square().mean(0)).all()  # uniform phases


def test_a_band_holds_all_of_the_energy():
    power = spectrum(generate("heat", 20, (32, 32), band=[5, 8]).inputs).abs().square().mean((0, 1))
    k = torch.fft.fftfreq(32, 1 / 32)
    radius = k.hypot(k[:, None])
    assert torch.equal(power > 1e-12, (radius >= 5) & (radius <= 8))
    assert float(power.sum()) == pytest.approx(1, abs=0.1)


def test_stretch_lengthens_features_along_its_angle():
    u = generate("heat", 500, (16, 16), alpha=2, stretch=4, stretch_angle=45).inputs
    power = spectrum(u).abs().square().mean((0, 1))
    assert float(power[2, -2] / power[2, 2]) == pytest.approx(4**2, rel=0.2)


def test_noise_has_its_level_and_its_own_streams():
    clean = generate("wave", 4, (64, 64))
    noisy = generate("wave", 4, (64, 64), input_noise=0.3, output_noise=0.1)
    dx, dy = noisy.inputs - clean.inputs, noisy.targets - clean.targets
    assert torch.allclose(rms(dx), 0.3 * rms(clean.inputs), rtol=0.05)
    assert torch.allclose(rms(dy), 0.1 * rms(clean.targets), rtol=0.05)
    noises = torch.cat([dx, dy], 1).reshape(12, -1)
    assert (torch.corrcoef(noises) - torch.eye(12)).abs().max() < 0.08
    assert torch.equal(generate("wave", 4, (64, 64), input_noise=0.3).targets, clean.targets)


def test_sensors_make_the_condition_number_vary_by_mode():
    data = generate("heat", 2000, 128, sensors=2, alpha=2)
    kappa = torch.linalg.cond(spectrum(data.inputs)[..., 1:64].permute(2, 0, 1))
    power = torch.arange(1.0, 64) ** -2
    signal_to_noise = power / (2 * power.sum()) / (0.15**2 / 128)
    assert torch.allclose(kappa.float(), (1 + 2 * signal_to_noise).sqrt(), rtol=0.1)
    assert torch.equal(data.targets, generate("heat", 2000, 128, alpha=2).targets)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_a_description_is_json_and_reproduces_the_data(problem):
    config = describe(problem, band=(1, 3), sensors=np.int64(2))
    assert config == json.loads(json.dumps(config))
    options = {k: v for k, v in config.items() if k != "revision"}
    assert describe(**options) == config
    explicit = generate(n=1, grid=grid_for(problem), cache=False, **options)
    assert same(explicit, generate(problem, 1, grid_for(problem), band=[1, 3], sensors=2))


def test_equal_options_are_described_alike():
    assert json.dumps(describe("burgers", T=1, nu=0.1)) == json.dumps(describe("burgers"))
    assert describe("burgers", nu=0.2) != describe("burgers")


@pytest.mark.parametrize("problem", ["heat", "wave", "variable_wave", "burgers", "navier_stokes"])
def test_a_trajectory_runs_from_the_input_to_the_target(problem):
    data = generate(problem, 2, grid_for(problem))
    paths = generate_trajectories(problem, 2, grid_for(problem), frames=3)
    assert paths.states.shape[:2] == (2, 4)
    assert torch.equal(torch.cat([paths.states[:, 0], paths.fixed], 1), data.inputs)
    assert (rms(paths.states[:, -1, :1] - data.targets) < 1e-3 * rms(data.targets)).all()


def test_stepwise_pairs_line_up_and_never_straddle_a_split():
    states = (100 * torch.arange(6.0)[:, None] + torch.arange(5.0))[..., None, None]
    pairs = Trajectories(states.expand(6, 5, 1, 4), fixed=-torch.ones(6, 1, 4)).pairs(history=2)
    assert pairs.inputs[4, :, 0].tolist() == [101, 102, -1] and pairs.targets[4, 0, 0] == 103
    train, test = (set((p.targets // 100).flatten().tolist()) for p in pairs.split(0.5, 0.5))
    assert len(train) == len(test) == 3 and not train & test


def test_a_rollout_is_scored_per_step_on_its_own_output():
    paths = generate_trajectories("heat", 5, 32, frames=4, T=0.4, source=2)
    step = Heat(T=0.1, source=2)
    assert paths.score(lambda x: step.solve(x.double()), batch_size=2).max() < 1e-6
    paths = Trajectories(torch.ones(3, 4, 1, 8))
    assert paths.score(lambda x: 2 * x).tolist() == [1, 3, 7]
    assert paths.score(lambda x: x.sum(1, keepdim=True), history=2).tolist() == [1, 2]
    assert paths.score(lambda x: 1e30 * x)[1:].isinf().all()


def test_trajectories_refuse_what_cannot_work():
    paths = generate_trajectories("wave", 2, 16, frames=2)
    for call, message in [
        (lambda: paths.pairs(history=3), "less than the 3 times"),
        (lambda: paths.score(lambda x: x[:, :1]), "model returned"),
        (lambda: Trajectories(torch.zeros(2, 5, 8)), "expected"),
        (lambda: Trajectories(paths.states * torch.nan), "NaN"),
        (lambda: generate_trajectories("darcy", 1, (8, 8)), "does not depend on time"),
        (lambda: generate_trajectories("heat", 1, 8, sensors=2), "output_noise"),
        (lambda: generate_trajectories("heat", 1, 8, frames=10**9), "limit"),
        (lambda: generate_trajectories("heat", 1, 8, frames=7, method="as_written"), "multiple"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.fixture
def cached(tmp_path, monkeypatch):
    monkeypatch.setenv("CAFNO_CACHE", str(tmp_path))
    return lambda: sorted((tmp_path / "data").glob("*"))


def test_the_cache_is_keyed_on_the_parameters_and_holds_clean_data(cached, monkeypatch):
    noisy = generate("burgers", 2, 32, output_noise=0.5)
    clean = generate("burgers", 2, 32, cache=False)
    with monkeypatch.context() as patch:
        patch.setattr(Burgers, "evolve", None)
        assert same(generate("burgers", 2, 32, output_noise=0.5), noisy)
        assert same(generate("burgers", 2, 32), clean)
    for change in [{"n": 3}, {"grid": 16}, {"seed": 1}, {"nu": 0.2}, {"sensors": 2}]:
        generate("burgers", **{"n": 2, "grid": 32} | change)
    solver = Burgers.__module__
    monkeypatch.setitem(provenance.SOURCES, solver, provenance.SOURCES[solver] + b"Burgers.T = 2")
    generate("burgers", 2, 32)
    assert len(cached()) == 7


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-9] + bytes(9)])
def test_a_damaged_cache_file_is_regenerated(cached, damage):
    generate("burgers", 2, 32)
    data, (file,) = generate("burgers", 2, 32), cached()
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    assert same(generate("burgers", 2, 32), data)
    assert file.read_bytes() == whole


def test_the_cache_stays_within_its_size(cached, monkeypatch):
    monkeypatch.setattr(module, "CACHE_BYTES", 10_000)
    for seed in range(4):
        generate("burgers", 2, 256, seed)
    generate("burgers", 20, 256)  # too large to keep, and no reason to drop the rest
    assert len(cached()) == 2


def test_an_unwritable_cache_only_warns(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CAFNO_CACHE", str(tmp_path / "file"))
    with pytest.warns(UserWarning, match="not cached"):
        assert len(generate("burgers", 2, 32)) == 2


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        ("burger", {}, "must be 'heat'.*'burgers'"),
        ("heat", {"viscosity": 1}, "no option viscosity; it has .*nu"),
        ("heat", {"n": 0}, "n must be"),
        ("heat", {"n": 2.5}, "n must be"),
        ("heat", {"n": 10**12}, "8 GiB"),
        ("heat", {"seed": -1}, "seed must be"),
        ("heat", {"grid": (2,)}, "equal to 4"),
        ("heat", {"grid": (10**5, 10**5)}, "at most"),
        ("heat", {"grid": (4, 4, 4, 4)}, "1D or 2D or 3D"),
        ("heat", {"device": "abacus"}, "not available"),
        ("heat", {"nu": -1}, "nu must be greater than 0"),
        ("heat", {"T": float("nan")}, "T must be"),
        ("heat", {"alpha": "steep"}, "alpha must be"),
        ("heat", {"band": (5, 2)}, "lo ≤ hi"),
        ("heat", {"band": (1.2, 1.4)}, "widen"),
        ("heat", {"band": (20, 30)}, "holds no wavenumber"),
        ("heat", {"cutoff": 10**9}, "lower cutoff"),
        ("heat", {"stretch": 2}, "2D or 3D"),
        ("heat", {"sensors": 0}, "sensors must be"),
        ("heat", {"method": "euler"}, "crank_nicolson"),
        ("heat", {"method": "crank_nicolson", "T": 9, "steps": 1}, "raise steps"),
        ("advection_diffusion", {"grid": (8, 8), "velocity": [1]}, "each axis"),
        ("burgers", {"grid": (8, 8)}, "needs a 1D grid"),
        ("burgers", {"nu": 1e-9, "solve_grid": 16}, "not resolved.*solve_grid="),
        ("burgers", {"T": 1e9}, "limit.*lower T"),
        ("burgers", {"rms": 1e300}, "limit"),
        ("darcy", {"grid": (8, 8), "high": 1e9}, "within a factor"),
        ("darcy", {"grid": (8, 8), "solve_grid": 10**6}, "lower grid or solve_grid"),
        ("darcy", {"grid": (8, 8), "band": (40, 50)}, "needs solve_grid"),
        ("darcy", {"grid": (8, 8), "stretch": 2, "stretch_angle": 30}, "oblique"),
        ("navier_stokes", {"grid": (8, 8), "solve_grid": 10**4}, "limit"),
    ],
)
def test_bad_requests_name_the_cause(problem, options, message):
    with pytest.raises(ValueError, match=message):
        generate(problem, **{"n": 2, "grid": 32} | options)


def test_a_blow_up_is_an_error_and_never_data(monkeypatch):
    monkeypatch.setattr(Burgers, "pace", lambda self, u: u.new_zeros(len(u)))  # far too few steps
    with pytest.raises(ValueError, match="blows up"):
        generate("burgers", 1, 32, nu=1e-6, T=50, solve_grid=16)


@pytest.mark.parametrize("index", [1, np.int64(1), torch.tensor(1), np.array(1)])
def test_any_whole_number_picks_one_sample(index):
    paths = generate_trajectories("heat", 3, 8, frames=2)
    assert torch.equal(paths[index].states, paths.states[1:2])
    assert torch.equal(paths.pairs()[index].inputs, paths.pairs().inputs[1:2])
