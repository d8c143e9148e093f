# %% [markdown]
# # 01 · Fourier neural operators
#
# **Question.** How can a network that was trained on one grid solve a PDE on another?
#
# **Prerequisites.** Linear algebra, complex numbers and a little PyTorch.
# **Run time.** Under a minute on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository that
# the notebook came from in place of `URL`, and then restart the kernel.
#
# A PDE defines an *operator*: a map $\mathcal G$ from an input function $v$ (an initial state, a
# coefficient) to a solution $u$. A classical solver, by finite differences, finite elements or
# spectral methods, evaluates $\mathcal G$ anew for each input, to any accuracy, and needs the
# equation. A *neural operator* learns $\mathcal G$ from pairs $(v, u)$: it needs only data, and
# trades accuracy for cheap evaluation. Transformer and graph networks do that on arbitrary meshes.
# The Fourier neural operator (FNO) needs a regular grid, and in return reaches across the whole
# domain in one layer for the price of a Fourier transform.
#
# | Solver | Needs | Domain | Cost for $n$ points | Error |
# |---|---|---|---|---|
# | classical | the equation | any mesh | a solve, or many steps | as small as you pay for |
# | FNO | solved examples | a regular grid | $n \log n$ a layer | set by the examples |
# | transformer | solved examples | any points | $n^2$ a layer, less with tricks | the same |
# | graph network | solved examples | any mesh | $n$ a layer, one edge of reach | the same |
#
# The course follows [a write-up](https://dvdkm.cc/posts/cond_aware_fno/) on how an FNO should
# choose its modes. [The notation page](../docs/notation.md) lists every symbol.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.study.lesson import Lesson

lesson = Lesson("01", profile)
_ = torch.manual_seed(0)

# %% [markdown]
# ## The convolution theorem
#
# If a linear PDE on the periodic interval $[0, 1)$ looks the same from every point, its solution
# operator is a convolution with a Green's function $K$:
#
# $$u(x) = \int_0^1 K(x - y)\, v(y)\, dy .$$
#
# Write $\hat v(k) = \int_0^1 v(x) e^{-2\pi i k x} dx$ and substitute $z = x - y$. The double
# integral falls into two factors:
#
# $$\hat u(k) = \int_0^1 K(z) e^{-2\pi i k z} dz \int_0^1 v(y) e^{-2\pi i k y} dy
#   = \hat K(k)\, \hat v(k).$$
#
# Each *mode* $k$ is multiplied by one number, and no mode affects another. On a grid of $n$ points
# an integral becomes a mean. That is `norm="forward"` in PyTorch, and it is why $\hat v(k)$ keeps
# its size when $n$ changes. Here are both sides for the heat equation $u_t = \nu u_{xx}$, whose
# kernel is a Gaussian.

# %%
n, nu_t = 128, 5e-4
x = torch.arange(n, dtype=torch.float64) / n
k = torch.arange(n // 2 + 1, dtype=torch.float64)


def kernel(z):
    distance = (z + 0.5) % 1 - 0.5
    return torch.exp(-(distance**2) / (4 * nu_t)) / (4 * torch.pi * nu_t) ** 0.5


v = ((x > 0.2) & (x < 0.45)).double() - 0.6 * ((x > 0.6) & (x < 0.7))
by_integral = kernel(x[:, None] - x) @ v / n  # n² operations

K_hat = torch.exp(-nu_t * (2 * torch.pi * k) ** 2)
by_modes = torch.fft.irfft(K_hat * torch.fft.rfft(v, norm="forward"), norm="forward")  # n log n
assert_close(by_modes, by_integral)

# %%
figure, (left, middle, right) = plots.panels(3)
left.plot(x - 0.5, kernel(x - 0.5))
left.set(xlabel="$z$", ylabel="$K(z)$", title="the heat kernel")
middle.plot(k, K_hat, ".")
middle.set(xlabel="wavenumber $k$", ylabel=r"$\hat K(k)$", title="its multiplier")
right.plot(x, v, label="input $v$")
right.plot(x, by_integral, label="$u$ by the integral")
right.plot(x[::3], by_modes[::3], ".", label="$u$ by modes")
right.set(xlabel="$x$", ylabel="value", title="one result, two ways")
right.legend()
lesson.show(figure, "convolution")

# %% [markdown]
# The multiplier has all but vanished by $k = 20$, so a few numbers describe the whole operator.
# An FNO *learns* such numbers.
#
# ## One Fourier layer
#
# Give the field $w$ channels, the *width*. The multiplier becomes a complex $w \times w$ matrix
# $M(k)$, learned for each mode in a set $\mathcal S$ and zero for all others. A pointwise linear
# map $W$, a bias $b$ and a nonlinearity complete layer $\ell$; $\mathcal F^{-1}$ sums the modes
# back into a function, and gelu is a smooth $\max(0, x)$:
#
# $$v_{\ell+1}(x) = \mathrm{gelu}\Big(\mathcal F^{-1}\big[M_\ell(k)\, \hat v_\ell(k)\big](x)
#   + W_\ell\, v_\ell(x) + b_\ell\Big).$$
#
# A real field has $\hat v(-k) = \overline{\hat v(k)}$, so $k$ and $-k$ count as one mode and add up
# to twice a real part. Take $\mathcal S = \{3\}$ and do the Fourier branch by hand.

# %%
layer = ca.SpectralConv(2, 2, ca.ModeSet([3]))
field = torch.randn(1, 2, n, dtype=torch.float64)  # (samples, channels, grid)

wave = torch.exp(2j * torch.pi * 3 * x)
v_hat = (field[0] * wave.conj()).mean(1)  # one complex number per channel
M = layer.multiplier[0].cdouble()  # 2 x 2
by_hand = 2 * ((M @ v_hat)[:, None] * wave).real

assert_close(layer(field)[0], by_hand)

# %% [markdown]
# An FNO *lifts* the input to width $w$ with a linear map, applies a few layers (the last without
# its nonlinearity) and maps each point to the output with a small two-layer *head*. The standard
# FNO keeps a low-pass box of modes, $|k| < K$.

# %% tags=["nbval-check-output"]
fno = ca.FNO(2, 1, width=16, modes=ca.ModeSet.box(12), layers=4).double()

h = fno.lift(field.mT)  # nn.Linear wants the channels last
for depth, (spectral, pointwise) in enumerate(zip(fno.spectral, fno.pointwise, strict=True)):
    h = spectral(h.mT).mT + pointwise(h)
    h = F.gelu(h) if depth < 3 else h
assert_close(fno(field), fno.readout(F.gelu(fno.head(h))).mT)

in_modes = sum(p.numel() for p in fno.spectral.parameters())
print(f"{in_modes:,} of {sum(p.numel() for p in fno.parameters()):,} parameters are in M(k)")

# %% [markdown]
# Nearly all the parameters sit in $M(k)$, so the choice of $\mathcal S$ *is* the model's size. The
# rest of this course is about that choice.
#
# ## Resolution invariance
#
# No parameter refers to a grid point: $M(k)$ belongs to a wavenumber, and $W$ acts alike
# everywhere. One model therefore runs on any grid. We train on Burgers' equation, which is
# nonlinear, at 64 points, and test on the same unseen functions at other resolutions.

# %%
samples, epochs = lesson.pick((120, 5), (600, 40))
train, val = ca.generate("burgers", samples, grid=(64,), seed=0).split(0.9, 0.1)
run = ca.fit(train, val, scheme="standard", epochs=epochs)

tests = {m: ca.generate("burgers", 20, grid=(m,), seed=1) for m in (8, 16, 32, 64, 128, 512)}
predictions = {m: ca.predict(run.model, test.inputs) for m, test in tests.items()}
errors = {m: float(ca.relative_l2(predictions[m], test.targets)) for m, test in tests.items()}
assert errors[512] < 1.5 * errors[64]

# %%
figure, (left, middle, right) = plots.panels(3)
left.semilogy(run.history.epoch, run.history.val_error)
left.set(xlabel="epoch", ylabel="relative L2 error (validation)", title="training at 64 points")
fine = torch.arange(512) / 512
middle.plot(fine, tests[512].inputs[0, 0], color="0.7", label="input")
middle.plot(fine, tests[512].targets[0, 0], label="solution")
middle.plot(fine, predictions[512][0, 0], "--", label="FNO")
middle.set(xlabel="$x$", ylabel="value", title="a test sample at 512 points")
middle.legend()
right.loglog(list(errors), list(errors.values()), "o-")
right.axvline(64, color="0.7", linestyle=":")
right.set(xlabel="grid points", ylabel="relative L2 error (test)", title="one model, six grids")
lesson.show(figure, "resolution")
lesson.say(
    f"The relative error $\\|u_\\theta - u\\| / \\|u\\|$ of the prediction $u_\\theta$ is "
    f"{errors[64]:.2g} on the training grid, {errors[512]:.2g} on one eight times finer, and "
    f"{errors[8]:.2g} on 8 points."
)

# %% [markdown]
# Finer grids cost no accuracy. Coarser ones do: $n$ points hold only $|k| \le n/2$, so the layer
# leaves its higher modes out, and the samples no longer determine the input. Invariance has a
# second limit: a finer grid shows the same function in more detail, but the model has learned
# nothing about wavenumbers that its training grid could not hold.
#
# ## What we learned
#
# - A linear operator that looks the same everywhere multiplies each Fourier mode by a number.
# - An FNO learns a matrix for each mode in $\mathcal S$, between pointwise nonlinearities.
# - Parameters belong to wavenumbers, not to grid points, so one model serves any grid.
#
# Notebook 02 makes the datasets, and notebook 03 asks them which modes are worth keeping.
#
# ## Exercises
#
# **1. Derive.** Which multiplier shifts a function to the right by $s$? Put it in a `SpectralConv`
# and compare with `torch.roll`.

# %% tags=["solution"]
# Substituting y = x - s in the coefficient of v(x - s) leaves the factor exp(-2πiks).
shift = ca.SpectralConv(1, 1, ca.ModeSet.full((n,))).double()
shift.multiplier = torch.exp(-2j * torch.pi * k * 5 / n)[:, None, None]
assert_close(shift(v[None, None])[0, 0], v.roll(5))

# %% [markdown]
# **2. Predict, then run.** The trained model keeps $k < 12$. Add $\cos(2\pi \cdot 20 x)$ to its
# input. Can anything at $k = 20$ reach the output?

# %% tags=["solution"]
# Yes. The Fourier branch drops it, but W carries every frequency past the branch.
ripple = torch.cos(2 * torch.pi * 20 * torch.arange(64) / 64)
change = ca.predict(run.model, tests[64].inputs + ripple) - predictions[64]
at_20 = torch.fft.rfft(change, norm="forward")[..., 20].abs().mean()
assert at_20 > 1e-5
print(f"a coefficient of 0.5 at k = 20 changes the output's by {at_20:.1g}")

# %% [markdown]
# **3. Code.** Show that shifting an FNO's input by whole grid cells shifts its output, and that
# `coordinates=True`, which feeds it $x$ as a further channel, ends that. When would you want it to?

# %% tags=["solution"]
# You want it to when places differ: at a boundary, or under a fixed forcing.
for coordinates in (False, True):
    model = ca.FNO(2, 1, 8, ca.ModeSet.box(6), coordinates=coordinates)
    gap = (model(field.roll(9, -1)) - model(field).roll(9, -1)).abs().max()
    assert (gap > 1e-9) == coordinates

# %% [markdown]
# ## References
#
# - Z. Li et al., *Fourier Neural Operator for Parametric Partial Differential Equations*,
#   [arXiv:2010.08895](https://arxiv.org/abs/2010.08895), 2020.
# - The write-up: [Condition-Aware Fourier Neural
#   Operators](https://dvdkm.cc/posts/cond_aware_fno/), "A brief background on FNOs".
