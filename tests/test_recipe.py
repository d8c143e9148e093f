"""The parts of `auto`, and the incremental baseline."""

import math

import pytest
import torch
from test_training import symmetries_of, trainer
from torch.testing import assert_close
from truths import white

import cafno_utils as ca
from cafno_utils.data.pdes.heat import Heat
from cafno_utils.training import loop
from cafno_utils.training.config import SWITCHES, Config
from cafno_utils.training.parts import symmetries
from cafno_utils.training.parts.preconditioner import Preconditioner
from cafno_utils.training.parts.weight_decay import Smoother, smooth_basis
from cafno_utils.training.plan import Plan
from cafno_utils.training.task import Task

SMALL = {"width": 12, "layers": 2, "progress": False, "device": "cpu"}


def best(run):
    return run.history.val_error.min()


def as_weight(multiplier):
    return torch.stack([multiplier.real, multiplier.imag], 1).float()[..., None, None]


@pytest.mark.parametrize("sizes", [(20,), (6, 6), (4, 4, 4)])
def test_decay_spares_a_differential_operators_multiplier_and_shrinks_noise(sizes):
    modes = ca.ModeSet.box(*sizes)
    decay, k = Smoother(modes, torch.ones(len(modes))), modes.wavenumbers.double()
    unit = k / k.norm(dim=1, keepdim=True).clamp_min(1)
    smooth = as_weight(2 + unit[:, 0] * unit[:, -1] + 1j * unit[:, 0])  # Riesz transforms
    rough = white(len(modes), 2, (8, 8)).float()
    before = smooth.clone(), rough.norm()
    for weight in (smooth, rough):
        decay(weight, 1.0)
    assert_close(smooth, before[0], atol=1e-5, rtol=0)
    assert rough.norm() < 0.6 * before[1]


@pytest.mark.parametrize("modes", [[0], [5], [0, 1], [(0, 0), (1, 0), (0, 1)]])
def test_a_tiny_set_is_decayed_whole(modes):
    assert smooth_basis(ca.ModeSet(modes)).shape[2] == 0


def test_a_fainter_mode_decays_faster():
    weight = torch.ones(2, 2, 1, 1)
    Smoother(ca.ModeSet([1, 2]), torch.tensor([1.0, 2.0**-5]))(weight, 0.3)
    assert_close(weight[:, 0].flatten(), torch.tensor([0.8, 0.6]))  # twice as fast; 0.3 on average


def test_a_share_of_the_decay_reaches_the_smooth_part():
    modes, weight = ca.ModeSet.box(20), as_weight(torch.ones(20) + 0j)
    Smoother(modes, torch.ones(20))(weight, 0.5, whole=0.5)
    assert_close(weight, as_weight(torch.ones(20) / 1.25 + 0j))


def test_mode_decay_helps_with_few_samples():
    train, val = ca.generate("burgers", 100, (64,), nu=0.02).split(0.6, 0.4)
    whole, plain = (
        ca.fit(train, val, epochs=60, without=["symmetries", *more], **SMALL)
        for more in ([], ["mode_decay"])
    )
    assert best(whole) < 0.95 * best(plain)


def test_without_all_its_parts_auto_is_static():
    train, val = ca.generate("burgers", 60, (32,)).split(0.8, 0.2)
    options = {"epochs": 4, "lr": 0.01, "coordinates": False, "eta": 0.9999} | SMALL
    bare, static = (
        ca.fit(train, val, without=SWITCHES, **options),
        ca.fit(train, val, "static", **options),
    )
    assert bare.history.val_error.equals(static.history.val_error)


@pytest.mark.parametrize(
    "options", [{"without": "selection"}, {"without": "ridge", "scheme": "static"}]
)
def test_without_names_only_parts_of_auto(options):
    with pytest.raises(ValueError, match="mode_decay"):
        ca.fit(ca.generate("heat", 20, (16,)), **options)


def test_auto_finds_that_a_state_changes_sign_and_its_medium_does_not():
    data = ca.generate("variable_wave", 120, (32,), cutoff=6, contrast=0.2)
    run = ca.fit(*data.split(0.6, 0.4), epochs=60, without="ridge", **SMALL)
    assert "negate" in run.symmetries
    assert (
        "negate"
        not in ca.fit(
            *ca.generate("burgers", 120, (32,)).split(0.6, 0.4), epochs=60, **SMALL
        ).symmetries
    )


def test_every_mode_has_its_reason():
    x = torch.arange(64) / 64 * 2 * torch.pi
    a, b = white(400, 2, (1,))[:, :, None].unbind(1)
    waves = sum(
        z * (k * x).cos()
        for k, z in enumerate(white(400, 8, (1,), seed=5)[:, :, None].unbind(1), 10)
    )
    inputs = torch.cat([waves, a * x.cos()], 1)
    targets = waves + 0.5 * b * (20 * x).cos() + 0.1 * white(400, 1, (64,), seed=9)
    spectrum = ca.analyze(ca.Pairs(inputs, targets))
    table = ca.explain(spectrum)
    reasons = dict(zip(table.k.str[0], table.reason, strict=True))
    assert ca.ModeSet(list(table.k[table.kept])) == ca.select(spectrum)
    assert [reasons[k].split()[0] for k in (0, 1, 12, 20, 25)] == [
        "the",
        "carries",
        "follows",
        "stands",
        "cannot",
    ]
    assert set(ca.explain(spectrum, budget=8).query("~kept").reason) == {
        "beyond the budget",
        "cannot be told from noise",
    }


def test_the_incremental_box_starts_small_and_grows_to_its_limit_at_most():
    train, val = ca.generate("wave", 100, (64,)).split(0.8, 0.2)
    run = ca.fit(train, val, "incremental", modes=14, epochs=12, **SMALL)
    sizes = [len(sets[0]) for sets in run.sets.values()]
    assert sizes == sorted(sizes) and (sizes[0], sizes[-1]) == (4, 14)
    assert all(s == ca.ModeSet.box(len(s)) for sets in run.sets.values() for s in sets)


def test_a_forcing_leaves_only_the_shifts_along_its_stripes(monkeypatch):
    def operator(v):
        x = torch.arange(8) * torch.pi / 4
        return v + 3 * (x + x[:, None]).sin()

    found = symmetries_of(operator, white(60, 1, (8, 8)).float(), monkeypatch)
    assert [name for name in found if name.startswith("shift")] == ["shift along (1, -1)"]


def test_a_symmetry_with_a_small_flaw_does_little_harm(monkeypatch):
    def accept(part, trainer):  # as if the flaw had been too small to see
        part.names = ["reflect x about middle, negated"]

    data = ca.generate("burgers", 300, (32,))
    parts = ca.Pairs(data.inputs, data.targets + 0.02 * data.targets.square()).split(0.8, 0.2)
    options = SMALL | {"epochs": 60, "layers": 4}
    careful = best(ca.fit(*parts, without="symmetries", **options))
    monkeypatch.setattr(symmetries.Symmetries, "after_epoch", accept)
    misled = best(ca.fit(*parts, **options))
    monkeypatch.setattr(symmetries, "REAL_FROM", 1)
    assert misled < 1.5 * careful and best(ca.fit(*parts, **options)) > 2 * careful


def test_the_rate_falls_only_while_the_error_is_that_of_the_noise():
    def rates(noise, **options):
        data = ca.generate("burgers", 200, (64,), output_noise=noise).split(0.8, 0.2)
        (t, parts), found = trainer(*data, "auto", schedule="constant", **options), []
        for val_mse in (1, 0.2**2 / (1 + 0.2**2), 1e-4):  # far above the noise, at it, far below
            t.history = [{"val_mse": val_mse}]
            found.append(math.prod(part.rate(t) for part in parts))
        return found

    assert rates(0.2) == rates(0.2, without="mode_decay") == pytest.approx([1, 0.1, 1], abs=0.05)
    assert rates(0) == rates(0.2, lr=0.01) == rates(0.2, without="noise_rate") == [1, 1, 1]


@pytest.mark.parametrize(
    ("samples", "grid", "size"),
    [(100, (64,), 20), (100, (32, 32), 5), (400, (32, 32), 10), (1000, (32, 32), 20)],
)
def test_few_samples_on_a_large_grid_get_small_batches(samples, grid, size):
    v = white(samples + 4, 1, grid).float()
    task = Task(*(ca.Pairs(x, x.square()) for x in (v[4:], v[:4])))
    assert Plan.of(Config(), task).batch_size == size
    assert Plan.of(Config(batch_size=7), task).batch_size == 7
    assert Plan.of(Config("standard"), task).batch_size == 20


def test_a_small_batch_still_shows_the_preconditioner_every_direction():
    t, _ = trainer(*ca.generate("burgers", 80, 32).split(0.75, 0.25), "auto", batch_size=2)
    loop.step(t, [], batch := next(iter(loop.Feed(t, []))))
    t.step = 1
    Preconditioner().before_step(t, batch)
    H = torch.view_as_complex(t.optimiser.state[t.network.spectral[1].weight]["H"])
    assert torch.linalg.matrix_rank(H[1], rtol=1e-6) > 2


def test_only_the_first_layer_reads_the_faint_modes_of_the_inputs():
    flow = ca.generate("navier_stokes", 50, (32, 32), T=1, cutoff=15)
    smooth = ca.Pairs(flow.inputs, Heat(T=5).solve(flow.inputs.square())).split(0.8, 0.2)
    first, later = trainer(*smooth, "auto")[0].network.modes
    assert ca.ModeSet.box(12, 12) <= first and later <= first and len(later) < len(first) / 2
