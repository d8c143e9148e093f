# %% [markdown]
# # 02 · Generating PDE datasets
#
# **Question.** Where do the pairs $(v, u)$ come from, and how do we know that they are right?
#
# **Prerequisites.** Notebook 01; finite differences help.
# **Run time.** Under a minute on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository that
# the notebook came from in place of `URL`, and then restart the kernel.
#
# A network learns a solver's mistakes as readily as its physics. So we build each family of PDEs in
# the write-up, check its solver against something known independently, and look at where in Fourier
# space its energy lies, since that decides which modes an FNO needs. A reader in a hurry needs only
# the first two sections.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import timeit
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import pi
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.data.fields import Draws
from cafno_utils.data.pdes.burgers import Burgers
from cafno_utils.data.pdes.darcy import Darcy, solve_darcy
from cafno_utils.data.pdes.heat import Heat
from cafno_utils.data.pdes.navier_stokes import NavierStokes
from cafno_utils.study.lesson import Lesson

lesson = Lesson("02", profile)


# %%
def points(n):
    return torch.arange(n, dtype=torch.float64) / n


def error(prediction, target):
    return float(ca.relative_l2(prediction, target))


def picture(ax, field, title):
    """A 2D field with its first axis across, from blue (lowest) to red (highest)."""
    ax.imshow(field.T, "RdBu_r", origin="lower", interpolation="nearest")
    ax.set(title=title, xticks=[], yticks=[])


# %% [markdown]
# ## Random inputs
#
# An input is a Fourier series with independent Gaussian coefficients,
#
# $$v(x) = \sum_{k \ne 0} \hat v(k)\, e^{2\pi i k \cdot x}, \qquad
#   \mathbb E\,|\hat v(k)|^2 \propto |k|^{-\alpha}.$$
#
# Its variance is $\sum_k |k|^{-\alpha}$, which in $d$ dimensions diverges unless $\alpha > d$. If
# we summed up to whatever the grid holds and then rescaled, every grid would get a different
# function. So the sum stops at a `cutoff` that belongs to the problem (by default 63 in 1D and 31
# in 2D), and each coefficient has its own place in the sample's random stream.

# %%
v = {n: ca.generate("heat", 1, n, alpha=2).inputs[0, 0] for n in (16, 128, 512)}
assert_close(v[512][::4], v[128])  # the same function
low = [torch.fft.rfft(v[n], norm="forward")[:8] for n in (16, 512)]
assert_close(*low)  # a coarse grid holds the same coefficients, and fewer of them

figure, axes = plots.panels(5, size=(2.1, 2.2), width_ratios=[2, 1, 1, 1, 1])
axes[0].plot(points(512), v[512], linewidth=1, label="512 points")
axes[0].plot(points(16), v[16], "o-", linewidth=1, label="16 points")
axes[0].set(xlabel="$x$", ylabel="$v$", title="one sample, two grids")
axes[0].legend()
spectra = {
    "alpha=1": {"alpha": 1},
    "alpha=4": {"alpha": 4},
    "band=(6, 9)": {"band": (6, 9)},
    "stretch=6, at 30°": {"alpha": 3, "stretch": 6, "stretch_angle": 30},
}
for ax, (title, options) in zip(axes[1:], spectra.items(), strict=True):
    picture(ax, ca.generate("heat", 1, (64, 64), **options).inputs[0, 0], title)
lesson.show(figure, "inputs")

# %% [markdown]
# Sixteen points keep the sample's long waves and nothing else. On the right, a larger $\alpha$
# gives smoother fields, a `band` picks one length scale, and `stretch` picks a direction.
#
# ## Linear problems, one mode at a time
#
# The *unit torus* is the unit interval, square or cube with opposite sides joined. On it,
# $\nabla$ multiplies mode $k$ by $i\xi$, where $\xi = 2\pi k$. A linear PDE with
# constant coefficients thus falls into one small equation per mode, which we can solve exactly.
#
# | Problem | Equation | Mode $k$ of the target |
# |---|---|---|
# | Poisson | $-\Delta u = f$ | $\hat f / \xi^2$ |
# | heat | $u_t = \nu\Delta u$ | $e^{-\nu \xi^2 T} \hat u_0$ |
# | anisotropic diffusion | $u_t = \nabla\cdot D\nabla u$ | $e^{-\xi^\top D \xi T} \hat u_0$ |
# | advection-diffusion | $u_t + b\cdot\nabla u = \nu\Delta u$ | heat's, times $e^{-ib\cdot\xi T}$ |
# | wave | $u_{tt} = c^2\Delta u$ | $\hat u_0\cos(\omega T) + \hat v_0\sin(\omega T)/\omega$ |
#
# The first is *elliptic*, the last *hyperbolic* and the others *parabolic*. Here
# $\omega = c|\xi|$, and $v_0$ is the initial $u_t$. Take the wave's mode $k = (3, -2)$ by hand.

# %%
data, settings = ca.generate("wave", 1, (64, 64)), ca.describe("wave")
x, y = points(64)[:, None], points(64)
mode = torch.exp(2j * pi * (3 * x - 2 * y))

u0_hat, v0_hat = (data.inputs[0] * mode.conj()).mean((1, 2))
omega, T = settings["c"] * 2 * pi * np.hypot(3, -2), settings["T"]
by_hand = u0_hat * np.cos(omega * T) + v0_hat * np.sin(omega * T) / omega

assert_close((data.targets[0, 0] * mode.conj()).mean(), by_hand, rtol=1e-5, atol=0)

# %% [markdown]
# The *energy spectrum* adds up $|\hat u(k)|^2$ over each ring of $|k|$. We draw it as a share of
# the total, under one sample of each problem.


# %%
def energy_spectrum(u):
    n, dim = u.shape[-1], u.ndim - 1
    power = torch.fft.fftn(u.double(), dim=tuple(range(1, dim + 1))).abs().square().mean(0)
    k = torch.stack(torch.meshgrid([torch.fft.fftfreq(n, 1 / n)] * dim, indexing="ij"))
    rings = torch.bincount(k.norm(dim=0).round().long().flatten(), power.flatten())
    return torch.arange(1, n // 2), rings[1 : n // 2] / rings.sum()


def draw_spectra(ax, data):
    ax.loglog(*energy_spectrum(data.inputs[:, 0]), color="0.6", label="input")
    ax.loglog(*energy_spectrum(data.targets[:, 0]), label="target")
    ax.set(xlabel="$|k|$", ylim=(1e-9, 2))


def gallery(datasets, channel=None):
    figure, axes = plots.panels(len(datasets), 3, size=(2.0, 1.9), sharey="row")
    for (top, middle, bottom), (title, data) in zip(axes.T, datasets.items(), strict=True):
        picture(top, data.inputs[0, 0], title)
        picture(middle, data.targets[0, 0], "")
        draw_spectra(bottom, data)
    for ax, label in zip(axes[:, 0], ["input", "target", "share of energy"], strict=True):
        ax.set_ylabel(label)
    axes[2, 0].legend(loc="lower left")
    return figure


# %%
linear = partial(ca.generate, n=50, grid=(64, 64))
datasets = {
    "Poisson": linear("poisson"),
    "heat": linear("heat"),
    "anisotropic, at 30°": linear("anisotropic_diffusion", angle=30),
    "advection-diffusion": linear("advection_diffusion"),
    "wave": linear("wave"),
}
lesson.show(gallery(datasets), "linear")

# %% [markdown]
# Poisson's target falls off as a power of $|k|$, and diffusion cuts the short waves off
# exponentially, more slowly where one direction diffuses little. The wave equation removes nothing:
# it only makes modes oscillate, so its target is as broad as its input. One fixed box of modes
# cannot suit all five.
#
# ## Crank-Nicolson, and a misprint
#
# The write-up solves the heat equation by finite differences. With the second difference
# $\delta^2 u_i = u_{i+1} - 2u_i + u_{i-1}$ and the *average* of the old and the new time,
#
# $$\frac{u_i^{n+1} - u_i^n}{\Delta t}
#   = \frac{\nu}{2\,\Delta x^2}\big(\delta^2 u_i^{n+1} + \delta^2 u_i^n\big) + f_i .$$
#
# The write-up prints $(2\Delta x)^2$ for $2\,\Delta x^2$, which halves the viscosity. A sine is an
# eigenvector of $\delta^2$, with eigenvalue $-4\sin^2(\pi\Delta x)$, so each step multiplies it by
# one number and we can see what the misprint would cost.

# %% tags=["nbval-check-output"]
nu, dt, dx, steps = 0.01, 0.01, 1 / 64, 100
sine = torch.sin(2 * pi * points(64))[None, None]
print(f"{'exact':15} amplitude {np.exp(-nu * 4 * pi**2):.6f}")

for method, factor in {
    "crank_nicolson": nu / (2 * dx**2),
    "as_written": nu / (2 * dx) ** 2,
}.items():
    z = dt * factor * 4 * np.sin(pi * dx) ** 2
    amplitude = ((1 - z) / (1 + z)) ** steps
    assert_close(Heat(nu=nu, T=1, steps=steps, method=method).solve(sine), amplitude * sine)
    print(f"{method:15} amplitude {amplitude:.6f}")

# %% [markdown]
# ## Burgers' equation
#
# In $u_t + u u_x = \nu u_{xx}$ the product couples the modes, so we must step through time. Write
# it as $\hat u' = L\hat u + N(\hat u)$, where $L$ is the diffusion and $N$ forms the product on the
# grid, dropping the top third of the modes so that nothing aliases. Over a step $h$,
#
# $$\hat u(t + h) = e^{Lh}\hat u(t) + \int_0^h e^{L(h - s)} N\big(\hat u(t + s)\big)\, ds .$$
#
# An *exponential integrator* keeps $e^{Lh}$ exact and approximates only $N$, here to fourth order.
# Stiff diffusion then puts no limit on $h$.
#
# There is an exact answer to compare with. The Cole-Hopf substitution $u = -2\nu\,\phi_x/\phi$
# turns Burgers' equation into the heat equation $\phi_t = \nu\phi_{xx}$.


# %%
def cole_hopf(u0, nu=0.1, T=1.0):
    k = torch.arange(u0.shape[-1] // 2 + 1, dtype=torch.float64)  # the interval is 2π long
    potential = torch.fft.irfft(torch.fft.rfft(u0.double()) / (1j * k.clamp(min=1)) * (k > 0))
    phi_hat = torch.fft.rfft(torch.exp(-potential / (2 * nu))) * torch.exp(-nu * k**2 * T)
    return -2 * nu * torch.fft.irfft(1j * k * phi_hat) / torch.fft.irfft(phi_hat)


burgers = ca.generate("burgers", 2048, 256)
miss = error(burgers.targets[:50], cole_hopf(burgers.inputs[:50]))
spread = float(burgers.inputs.std()), float(burgers.targets.std())
assert miss < 1e-5
assert np.allclose(spread, (0.589, 0.488), atol=0.015)
lesson.say(
    f"The solver is within {miss:.0e} of Cole-Hopf. Inputs and targets have standard deviations "
    f"{spread[0]:.3f} and {spread[1]:.3f}; those of the FNO paper's data file are 0.589 and 0.488."
)

# %%
figure, (left, middle, right) = plots.panels(3)
for ax, nu in [(left, 0.1), (middle, 0.005)]:
    states = ca.generate_trajectories("burgers", 1, 256, seed=1, frames=4, nu=nu).states[0, :, 0]
    for frame, u in enumerate(states):
        ax.plot(2 * pi * points(256), u, color=str(0.8 - 0.2 * frame), label=f"t = {frame / 4:g}")
    ax.set(xlabel="$x$", ylabel="$u$", title=f"ν = {nu}")
left.legend(loc="lower left", handlelength=1)
draw_spectra(right, burgers)
sharp = ca.generate("burgers", 10, 256, seed=1, nu=0.005)
right.loglog(*energy_spectrum(sharp.targets[:, 0]), label="target, ν = 0.005")
right.set(ylabel="share of energy", title="spectra")
right.legend()
lesson.show(figure, "burgers")

# %% [markdown]
# Crests outrun troughs and the front steepens. At the usual $\nu = 0.1$ diffusion wins and few
# modes survive; at small $\nu$ a shock forms and *fills* modes that were nearly empty in the input.
#
# A grid that is too coarse for the shock would give wrong data that looks plausible. So every
# sample is solved twice, the second time with more points and shorter steps, and refined until two
# answers agree. If they never do, there is no dataset:

# %%
try:
    ca.generate("burgers", 1, 256, nu=1e-7)
except ValueError as refusal:
    lesson.say(f"`ValueError`: {refusal}")

# %% [markdown]
# ## Variable media and fluids
#
# **Waves in a medium**, $u_{tt} = c(x)^2\Delta u$, take $c$ as a third input channel and use the
# same integrator. Their check is the conserved energy $\int u_t^2/c^2 + |\nabla u|^2$.
#
# **Darcy flow**, $-\nabla\cdot(a\nabla u) = 1$ with $u = 0$ on the boundary, maps a two-valued
# permeability $a$ to a pressure $u$. Five-point differences give a sparse system $Au = 1$. Since
# $3 \le a \le 12$, $A$ lies between 3 and 12 times the Laplacian, which sine transforms invert.
# With that as preconditioner the condition number is at most 4 on any grid, and conjugate gradients
# cut the error by $(\sqrt4 - 1)/(\sqrt4 + 1) = 1/3$ each iteration.
#
# **Navier-Stokes.** Here alone $v$ is a velocity, and $w$ is not a width. The curl of
# $v_t + v\cdot\nabla v = -\nabla p + \nu\Delta v + g$ has no
# pressure. In 2D it leaves one equation for the vorticity $w = \nabla\times v$, with $f =
# \nabla\times g$:
#
# $$w_t + v\cdot\nabla w = \nu\Delta w + f, \qquad v = (\psi_y, -\psi_x), \quad -\Delta\psi = w .$$
#
# That is $L\hat w + N(\hat w)$ again. In the Taylor-Green vortex, $w = \sin 2\pi x \sin 2\pi y$,
# the flow runs along the contours of $w$, so it simply decays as $e^{-8\pi^2\nu t}$.

# %%
waves = ca.generate_trajectories("variable_wave", 1, (64, 64))
(u, u_t), c = waves.states[0].double().unbind(1), waves.fixed[0, 0]
xi = 2 * pi * torch.fft.fftfreq(64, 1 / 64)
gradient2 = (xi[:, None] ** 2 + xi**2) * torch.fft.fft2(u, norm="ortho").abs() ** 2
energy = ((u_t / c) ** 2 + gradient2).sum((1, 2))
assert_close(energy, energy[:1].expand(11), rtol=1e-4, atol=0)

vortex = (torch.sin(2 * pi * x) * torch.sin(2 * pi * y))[None, None]
assert_close(NavierStokes(nu=0.01, forcing=0).solve(vortex), np.exp(-8 * pi**2 * 0.01) * vortex)

few = partial(ca.generate, n=lesson.pick(2, 8), grid=(64, 64))
datasets = {
    "waves in a medium": few("variable_wave"),
    "Darcy": few("darcy"),
    "Navier-Stokes, T = 1": few("navier_stokes"),
    "Navier-Stokes, T = 10": few("navier_stokes", T=10),
    "shear flow, T = 4": few("navier_stokes", shear=0.5, forcing=0, T=4),
}
lesson.show(gallery(datasets), "nonlinear")

# %% [markdown]
# The medium scatters energy past the input's cutoff. Darcy's pressure is far smoother than its
# permeability. By $T = 1$ the fluid has mostly just smoothed; by $T = 10$ the forcing's diagonal
# stripes have taken over; and two opposite streams roll up into vortices.
#
# ## Orders of convergence
#
# Agreement on one grid can be luck. A scheme of order $p$ must also divide its error by $2^p$ when
# the step is halved, and almost any bug spoils that. For Darcy we *manufacture* a solution: choose
# $a$ and $u$, and differentiate to find the source that produces them.


# %%
def heat_error(n, method):
    sine = torch.sin(2 * pi * points(n))[None, None]
    return error(Heat(T=1, steps=n, method=method).solve(sine), Heat(T=1).solve(sine))


def darcy_error(n):
    z = torch.linspace(0, 1, n + 1, dtype=torch.float64)
    a, u = z.exp().expand(n + 1, -1), torch.outer(torch.sin(pi * z), torch.sin(pi * z))
    f = a * (2 * pi**2 * u - pi * torch.outer(torch.sin(pi * z), torch.cos(pi * z)))
    return error(solve_darcy(a[None], f[1:-1, 1:-1]), u[None])


u0 = torch.sin(2 * pi * points(256))[None, None]
w0 = ca.generate("navier_stokes", 1, (32, 32), cutoff=4, rms=1).inputs.double()
flow = partial(NavierStokes().march, w0, 32)  # one unchecked solve, given the number of steps
schemes = {
    "Crank-Nicolson": lambda n: heat_error(n, "crank_nicolson"),
    "the same, as printed": lambda n: heat_error(n, "as_written"),
    "Darcy": darcy_error,
    "Burgers": lambda n: error(Burgers().march(u0, 256, n)[0], cole_hopf(u0)),
    "Navier-Stokes": lambda n: error(flow(n)[0], flow(256)[0]),
}
sizes = [8, 16, 32, 64]
misses = {name: [miss_at(n) for n in sizes] for name, miss_at in schemes.items()}
orders = {name: np.log2(e[-2] / e[-1]) for name, e in misses.items()}
assert np.allclose(list(orders.values()), [2, 0, 2, 4, 4], atol=0.25)

# %%
figure, ax = plots.panels(size=(6.2, 3))
for name, e in misses.items():
    ax.loglog(sizes, e, "o-", label=f"{name}: order {abs(orders[name]):.1f}")
ax.set_xticks(sizes, map(str, sizes))
ax.set(xlabel="time steps (Darcy: cells; Crank-Nicolson: both)", ylabel="relative L2 error")
ax.minorticks_off()
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
lesson.show(figure, "convergence")

# %% [markdown]
# Each slope is the one that theory gives, and the misprint shows as a scheme that does not converge
# at all. (Navier-Stokes is compared with its own run of 256 steps. The test suite also compares it
# with an independent solver.)
#
# ## Is the network faster than the solver?
#
# Speed means nothing without accuracy, because a solver too gets cheaper when it may be wrong. So
# we train a standard FNO on two problems and time it against the solver at several resolutions, on
# the same unseen functions.

# %%
samples, epochs = lesson.pick((40, 2), (400, 20))
grids, count = {"burgers": (64,), "darcy": (33, 33)}, lesson.pick(4, 32)
models = {}
for problem, grid in grids.items():
    extras = {"coordinates": True, "padding": 0.1, "modes": 8} if problem == "darcy" else {}
    pairs = ca.generate(problem, samples, grid)
    models[problem] = ca.fit(pairs, scheme="standard", epochs=epochs, **extras).model

tests = {
    "burgers": ca.generate("burgers", 16 * count, 64, seed=1),
    "darcy": ca.generate("darcy", count, (33, 33), seed=1, solve_grid=257),
}
solvers = {"burgers": {}, "darcy": {}}
for n in (8, 12, 16, 24, 32, 48):
    solvers["burgers"][n] = partial(Burgers().march, tests["burgers"].inputs.double(), n, n // 4)
for n in (33, 65, 129):
    a, stride = Darcy().draw(Draws(1, range(count)), (n, n)), n // 32
    solvers["darcy"][n] = lambda a=a, s=stride: Darcy().solve(a)[..., ::s, ::s]


# %%
def race():
    rows = []
    for problem, test in tests.items():
        entrants = {"FNO": partial(ca.predict, models[problem], test.inputs)} | solvers[problem]
        for name, solve in entrants.items():
            ms = 1e3 * min(timeit.repeat(solve, number=1, repeat=3)) / len(test)
            miss = error(solve().view_as(test.targets), test.targets)
            rows.append({"problem": problem, "method": str(name), "ms": ms, "error": miss})
    return rows


results = pd.DataFrame(lesson.remember("race", race))
figure, axes = plots.panels(2, size=(4.8, 3))
verdicts = []
for ax, (problem, rows) in zip(axes, results.groupby("problem"), strict=True):
    fno, solver = rows.iloc[0], rows.iloc[1:]
    ax.loglog(solver.ms, solver.error, "o-", label="solver (points an axis)")
    ax.loglog(fno.ms, fno.error, "*", markersize=12, label="FNO")
    for row in solver.itertuples():
        ax.annotate(row.method, (row.ms, row.error), xytext=(4, 3), textcoords="offset points")
    ax.set(xlabel="milliseconds a sample", ylabel="relative L2 error", title=problem.title())
    ax.margins(0.15)
    rival = solver[solver.error <= max(fno.error, solver.error.min())].sort_values("ms").iloc[0]
    verdicts.append(
        f"On {problem.title()} the FNO has error {fno.error:.2g} and takes {fno.ms:.2g} ms; the "
        f"solver reaches {rival.error:.2g} in {rival.ms:.2g} ms, on {rival.method} points an axis."
    )
axes[1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
lesson.show(figure, "speed")
lesson.say(" ".join(verdicts))

# %% [markdown]
# The fair rival is the cheapest solver that is as accurate as the network, not the fine one that
# made the data. These problems are small and smooth and their solvers are batched, so that rival is
# hard to beat, even before the cost of training is counted. An FNO's case rests on problems whose
# solvers need very many steps, and on data whose equation is unknown.
#
# ## What we learned
#
# - A random input is a function, not an array: its spectrum and cutoff must not depend on the grid.
# - Linear problems are exact, mode by mode. The others are trusted because they match exact
#   solutions, conserve what they should, and converge at the right order.
# - Targets' spectra differ widely: elliptic and parabolic problems empty the high modes, waves keep
#   them, and shocks fill them.
# - A timing is only a comparison when the accuracies match.
#
# Notebook 03 turns these spectra into a choice of modes.
#
# ## Exercises
#
# **1. Derive.** Add a steady source: $u_t = \nu u_{xx} + f(x)$. Find $\hat u(k, T)$, and check mode
# 2 of `ca.generate("heat", ..., source=1)`, whose second input channel is $f$.

# %% tags=["solution"]
# û' = -rû + f̂, with r = ν(2πk)², relaxes from û₀ towards f̂/r.
data = ca.generate("heat", 1, 64, source=1, nu=0.1, T=0.1)
u0_hat, f_hat = torch.fft.rfft(data.inputs[0])[:, 2]
rate = 0.1 * (2 * pi * 2) ** 2
expected = f_hat / rate + (u0_hat - f_hat / rate) * np.exp(-rate * 0.1)
assert_close(torch.fft.rfft(data.targets[0, 0])[2], expected)

# %% [markdown]
# **2. Predict, then run.** The FNO paper puts Burgers' equation on $(0, 1)$, but we solve on an
# interval of length $2\pi$. What is left of an input at $T = 1$ with `length=1`?

# %% tags=["solution"]
# Even the longest wave decays by exp(-0.1 (2π)²) = 0.019. The paper's file keeps 0.488 / 0.589.
data = ca.generate("burgers", 20, 64, length=1)
assert data.targets.std() / data.inputs.std() < np.exp(-0.1 * 4 * pi**2)

# %% [markdown]
# **3. Predict, then run.** With `sensors=2`, two channels see the same input, each with its own
# white noise. Are the two more alike at low or at high wavenumbers? Compare the condition numbers
# of the (samples × 2) matrices of their coefficients.

# %% tags=["solution"]
# At low ones, where the shared signal dwarfs the noise: κ² = 1 + 2 signal / noise.
z = torch.fft.rfft(ca.generate("heat", 200, 128, sensors=2).inputs)
kappa = {k: float(torch.linalg.cond(z[..., k])) for k in (1, 60)}
assert kappa[1] > 5 * kappa[60]

# %% [markdown]
# **4. Code.** Cut Burgers trajectories into steps, train a stepwise FNO, and roll it forward on
# unseen ones. How does the error after ten steps compare with the error after one?

# %% tags=["solution"]
# It is larger, since each step starts from the last one's mistakes. `pairs` labels every step with
# its trajectory, so that the validation split shares none with training.
steps = ca.generate_trajectories("burgers", lesson.pick(10, 60), 64).pairs()
stepper = ca.fit(steps, scheme="standard", epochs=lesson.pick(3, 10)).model
drift = ca.generate_trajectories("burgers", 20, 64, seed=1).score(stepper)
assert drift[-1] > drift[0]
print(f"error {drift[0]:.2g} after one step, {drift[-1]:.2g} after ten")

# %% [markdown]
# ## References
#
# - Z. Li et al., *Fourier Neural Operator for Parametric Partial Differential Equations*,
#   [arXiv:2010.08895](https://arxiv.org/abs/2010.08895), 2020: the Burgers, Darcy and Navier-Stokes
#   problems. Our datasets are generated anew, and are not its files.
# - The write-up: [Condition-Aware Fourier Neural
#   Operators](https://dvdkm.cc/posts/cond_aware_fno/), for the four families of PDEs.
# - `docs/problems.md` lists every option, check and timing.
