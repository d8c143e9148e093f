"""Plain, slow statements of what the package computes, written without any of its machinery."""

import itertools

import numpy as np
import torch
import torch.nn.functional as F
from hypothesis import strategies as st

import cafno_utils as ca


def error(u, truth):
    return np.linalg.norm(np.asarray(u) - np.asarray(truth)) / np.linalg.norm(truth)


def spectral_conv(x, layer):
    """By a full complex FFT in float64. Each grid frequency takes the mean of the multipliers
    that land on it: M(k) for k, and its conjugate for -k."""
    grid, axes = x.shape[2:], tuple(range(2, x.ndim))
    multipliers = torch.complex(*layer.weight.double().unbind(1))
    landed = {}
    for k, M in zip(layer.modes, multipliers, strict=True):
        if all(2 * abs(c) <= n for c, n in zip(k, grid, strict=True)):
            for sign, matrix in ((1, M), (-1, M.conj())):
                cell = tuple(sign * c % n for c, n in zip(k, grid, strict=True))
                landed.setdefault(cell, []).append(matrix)
    x_hat = torch.fft.fftn(x.double(), dim=axes)
    out = x_hat.new_zeros(len(x), layer.out_channels, *grid) + 0 * (x_hat.sum() + multipliers.sum())
    for cell, matrices in landed.items():
        out[..., *cell] = x_hat[..., *cell] @ (sum(matrices) / len(matrices))
    return torch.fft.ifftn(out, dim=axes).real


def fno(x, model):
    def linear(layer, v):
        return F.linear(v.movedim(1, -1), layer.weight.double(), layer.bias.double()).movedim(-1, 1)

    grid, x = x.shape[2:], x.double()
    if model.coordinates:
        mesh = torch.meshgrid(*(torch.arange(n).double() / n for n in grid), indexing="ij")
        x = torch.cat([x, torch.stack(mesh).expand(len(x), -1, *grid)], 1)
    extra = [int(p * n + 0.5) for p, n in zip(model.padding, grid, strict=True)]
    v = F.pad(linear(model.lift, x), [side for n in extra[::-1] for side in (0, n)])
    for layer in model.layers:
        z = spectral_conv(v, layer.spectral) + linear(layer.pointwise, v)
        if isinstance(layer, ca.ProductLayer):
            g, s = z.tensor_split([(z.shape[1] + 1) // 2], 1)
            u = torch.cat([F.gelu(g), torch.where(s.abs() < 8, s**2 / 2, 8 * s.abs() - 32)], 1)
            v = 0.75 * v + torch.einsum("oc,nc...->no...", layer.mix.weight.double(), u)
        else:
            v = z if layer is model.layers[-1] else F.gelu(z)
    return linear(model.readout, F.gelu(linear(model.head, v[..., *(slice(n) for n in grid)])))


def assert_same_with_gradients(found, expected, leaves, tolerance):
    seed = torch.randn(expected.shape, generator=torch.Generator().manual_seed(0))
    results = [(y, *torch.autograd.grad((y * seed).sum(), leaves)) for y in (found, expected)]
    for ours, truth in zip(*results, strict=True):
        assert (ours - truth).abs().max() <= tolerance * max(truth.abs().max(), 1e-3)


def mode_sets(grid):
    """Random sets that reach a little past what the grid holds."""
    wavenumber = st.tuples(*(st.integers(-n // 2 - 1, n // 2 + 1) for n in grid))
    return st.lists(wavenumber, min_size=1, max_size=25).map(ca.ModeSet)


grids = st.lists(st.integers(2, 9), min_size=1, max_size=3).map(tuple)


def at_dc(X, Y=None):
    """Pairs of constant fields, whose data matrices at k = 0 are X and Y."""
    X = torch.as_tensor(X, dtype=torch.float64)
    Y = X[:, :1] if Y is None else torch.as_tensor(Y, dtype=torch.float64).reshape(len(X), -1)
    return ca.Pairs(X[..., None], Y[..., None])


def white(n, channels, grid, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(n, channels, *grid, generator=generator, dtype=torch.float64)


def with_energies(energies, kappas):
    """Four samples in which mode k has exactly that energy and that raw condition number."""
    x = torch.arange(2 * len(energies) - 1).double() / (2 * len(energies) - 1)
    signs = torch.tensor(list(itertools.product([1.0, -1.0], repeat=2))).double()
    inputs = targets = 0
    for k, (energy, kappa) in enumerate(zip(energies, kappas, strict=True)):
        wave = torch.cos(2 * torch.pi * k * x) * (2**0.5 if k else 1)
        inputs = inputs + (signs * torch.tensor([1, 1 / kappa], dtype=x.dtype))[..., None] * wave
        targets = targets + signs[:, :1, None] * wave * (energy / 4) ** 0.5
    return ca.Pairs(inputs, targets)
