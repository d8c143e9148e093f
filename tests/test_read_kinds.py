"""Complex fields and vectors of parameters, from the file to the prediction."""

import numpy as np
import pytest
import scipy.io
import torch
import xarray as xr
from test_read_layouts import WRITERS, check, random, small_reads, write  # noqa: F401

import cafno_utils as ca

SAVERS = WRITERS | {
    "data.nc": lambda path, arrays: xr.Dataset(
        {key: (("sample", "position"), values) for key, values in arrays.items()}
    ).to_netcdf(path, auto_complex=True)
}


def parts(z):
    return np.stack([z.real, z.imag], 1)


def schrodinger(v):
    """A free particle: each wave turns by its own phase."""
    return np.fft.ifft(np.fft.fft(v) * np.exp(-0.05j * np.fft.fftfreq(16, 1 / 16) ** 2))


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_real_and_imaginary_parts_become_channels(tmp_path, name, dtype):
    z = (random(9, 16) + 1j * random(9, 16, seed=1)).astype(dtype)
    z[:7] = z[:7].real  # only the last samples show that it is complex
    SAVERS[name](tmp_path / name, {"x": z, "y": z.real})
    check(tmp_path / name, parts(z), z.real[:, None])


@pytest.mark.parametrize("name", ["v5.mat", "v73.mat"])
def test_a_real_field_after_an_inverse_fft(write, name):  # noqa: F811
    x = random(5, 16, dtype=float)
    y = np.fft.ifft(np.fft.fft(2 * x)) + 1e-9j
    check(write(name, x=x, y=y), x[:, None], y.real[:, None])
    assert ca.Pairs(x, y).channels == (1, 1)


@pytest.mark.parametrize("out", ["u.npy", "u.mat", "u.nc"])
def test_predictions_are_complex_again(cafno, out):
    v = random(60, 16) + 1j * random(60, 16, seed=1)
    np.savez("waves.npz", x=v, y=schrodinger(v))
    np.savez("real.npz", x=v.real)
    cafno("fit waves.npz --scheme ridge --out m")
    cafno(f"predict m real.npz --out {out}")
    found = {
        "u.npy": lambda: np.load(out)[:, 0],
        "u.mat": lambda: scipy.io.loadmat(out)["predictions"][:, 0],
        "u.nc": lambda: xr.load_dataset(out, auto_complex=True).y,
    }[out]()
    np.testing.assert_allclose(found, schrodinger(v.real), atol=1e-4)


def test_complex_arrays_in_python():
    states = [random(30, 16) + 1j * random(30, 16, seed=1)]
    for _ in range(3):
        states.append(schrodinger(states[-1]))
    states = np.stack(states, 1)[:, :, None]
    for data in (ca.Pairs(states[:, 0, 0], states[:, 1, 0]), ca.Trajectories(states)):
        model = ca.fit(data, scheme="ridge").model
        np.testing.assert_allclose(ca.predict(model, states[:, 0]), states[:, 1], atol=1e-4)
        np.testing.assert_allclose(ca.rollout(model, states[:, 0], 3), states, atol=1e-4)


@pytest.mark.parametrize("name", ["v5.mat", "v73.mat", "data.npz"])
@pytest.mark.parametrize("stored", ["N, 3", "3, N", "1, N", "N, 1", "N"])
@pytest.mark.parametrize("with_field", [False, True])
@pytest.mark.parametrize("count", [7, 40])
def test_parameters_become_constant_channels(write, name, stored, with_field, count):  # noqa: F811
    a, u = random(count, 16), random(count, 16, seed=1)
    p = random(count, 3 if "3" in stored else 1)
    path = write(name, a=a, u=u, p=p[:, 0] if stored == "N" else p if stored[0] == "N" else p.T)
    inputs = np.concatenate([a[:, None]] * with_field + [p[:, :, None].repeat(16, 2)], 1)
    check(path, inputs, u[:, None], inputs="a,p" if with_field else "p", targets="u")


def test_many_parameters_must_be_named(write):  # noqa: F811
    a, p, u = random(5, 16), random(5, 14), random(5, 16, seed=1)
    path, keys = write("data.npz", a=a, p=p, u=u), {"inputs": "a,p", "targets": "u"}
    with pytest.raises(ValueError, match="share a grid"):
        ca.load(path, **keys)
    inputs = np.concatenate([a[:, None], p[:, :, None].repeat(16, 2)], 1)
    check(path, inputs, u[:, None], axes="nx,nc,nx", **keys)


def test_a_matlab_row_that_all_samples_share(write):  # noqa: F811
    a, c = random(5, 16), random(16)
    inputs = np.stack(np.broadcast_arrays(a, c), 1)
    check(write("v5.mat", a=a, c=c, u=-a), inputs, -a[:, None], inputs="a,c", targets="u")


def test_a_model_of_parameters_alone(cafno):
    x, p = np.arange(32) / 32, np.random.default_rng(0).uniform(-1, 1, (120, 2))
    u = p[:, :1] * np.sin(2 * np.pi * x) + p[:, 1:] ** 2 * np.cos(4 * np.pi * x)
    scipy.io.savemat("sweep.mat", {"p": p, "u": u})
    scipy.io.savemat("new.mat", {"p": p[:4]})
    facts = cafno("fit sweep.mat --inputs p --targets u --epochs 40 --width 16 --out m")
    assert facts["test_relative_l2"] < 0.1
    cafno("predict m new.mat --out u.npy")
    torch.testing.assert_close(ca.predict(ca.load_model("m"), p[:4]).numpy(), np.load("u.npy"))
    assert ca.relative_l2(np.load("u.npy")[:, 0], u[:4]) < 0.1
    assert ca.Pairs(p, u).inputs.shape == (120, 2, 32)


@pytest.mark.parametrize("grid", [(16,), (6, 8)])
def test_one_field_may_be_shared_by_all_the_samples(tmp_path, grid):
    a, v, u = random(10, *grid), random(*grid, seed=1), random(10, *grid, seed=2)
    np.savez(path := tmp_path / "data.npz", a=a, v=v, u=u)
    inputs = np.stack(np.broadcast_arrays(a, v), 1)
    check(path, inputs, u[:, None], inputs="a,v", targets="u")
