# %% [markdown]
# # 02 · The equations and their data
#
# A neural operator is only as good as its examples. This notebook introduces the equations that
# the course learns, and asks two questions about each. Which Fourier modes does its solution
# contain? And how do we know that our solver is right?
#
# **You need** [notebook 00](00_fourier_primer.ipynb) and
# [notebook 01](01_fourier_neural_operators.ipynb). You do not need to have studied these
# equations. **It runs** in about a minute on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import timeit

import numpy as np
import pandas as pd
import torch
from torch import pi
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.data.pdes.burgers import Burgers
from cafno_utils.data.pdes.heat import Heat
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("02", profile)


def grid(n):
    return torch.arange(n, dtype=torch.float64) / n


# %% [markdown]
# ## Random inputs
#
# We need thousands of different inputs. The easiest way to make a random function is to choose
# random Fourier coefficients and add up the waves. We draw each coefficient from a Gaussian, and
# let its average squared size fall with the wavenumber:
#
# $$\text{average of } |\hat v(k)|^2 \;\propto\; |k|^{-\alpha} .$$
#
# [Notebook 00](00_fourier_primer.ipynb) showed that a fast decay means a smooth function, so
# $\alpha$ is a dial for smoothness. We leave out $k = 0$, which gives every input a mean of zero.

# %%
figure, axes = plots.panels(rows=3, height=1.5, sharex=True)
for ax, alpha in zip(axes, (1, 2, 4), strict=True):
    v = ca.generate("heat", n=1, grid=512, alpha=alpha).inputs
    ax.plot(grid(512), v[0, 0], linewidth=1.2)
    ax.set(ylabel=f"α = {alpha}")
ax.set(xlabel="position $x$")
lesson.show(
    figure,
    "inputs",
    alt=(
        "Three random functions: jagged for alpha 1, rough for alpha 2 and"
        " nearly a single wave for alpha 4."
    ),
)

# %% [markdown]
# **Figure 2.1.** Random inputs, made from the same random numbers with three values of $\alpha$.
#
# The three share their long waves, and differ in how much detail rides on top. For these inputs
# the sum stops at $k = 63$, whatever the grid. So a sample is one fixed function, which a finer
# grid only shows more closely. A grid that is too coarse gets the modes that fit on it.

# %% [markdown]
# ## Three linear equations
#
# We write $u_t$ for $\partial u / \partial t$, and $u_{xx}$ for $\partial^2 u / \partial x^2$.
# All three equations live on the ring of [notebook 00](00_fourier_primer.ipynb), where two
# derivatives multiply mode $k$ by $-(2\pi k)^2$. So each can be solved exactly, one mode at a
# time.
#
# **Heat**, $u_t = \nu u_{xx}$. The input is the starting temperature, and the target is the
# temperature at a later time $T$. We already know the answer:
#
# $$\hat u(k) = e^{-\nu (2\pi k)^2 T}\, \hat v(k) .$$
#
# **Poisson**, $-u_{xx} = v$. There is no time here. The input is a fixed pattern of heaters and
# coolers, and the target is the temperature at which the ring settles:
#
# $$\hat u(k) = \hat v(k) \,/\, (2\pi k)^2 .$$
#
# **Wave**, $u_{tt} = u_{xx}$. This describes a vibrating string. The input has two channels, the
# starting displacement $v_1$ and the starting velocity $v_2$. The target is the displacement at
# time $T$. Each mode swings like a pendulum, with frequency $\omega = 2\pi k$:
#
# $$\hat u(k) = \cos(\omega T)\, \hat v_1(k) + \frac{\sin(\omega T)}{\omega}\, \hat v_2(k) .$$
#
# The inputs have $\alpha = 1$ for heat, 2 for Poisson and 1.5 for the wave. Textbooks call these
# three kinds of equation *parabolic*, *elliptic* and *hyperbolic*. Let us check that the
# package's Poisson data obeys our formula, and then look at all three.

# %%
linear = {
    name: ca.generate(name, n=200, grid=128)
    for name in ("heat", "poisson", "wave")
}

k = torch.arange(1, 65)
v_hat = torch.fft.rfft(linear["poisson"].inputs)[..., 1:]
u_hat = torch.fft.rfft(linear["poisson"].targets)[..., 1:]
assert_close(u_hat, v_hat / (2 * pi * k) ** 2)

# %%
figure, axes = plots.panels(2, 3, height=1.6, sharex=True)
for (left, right), (name, pairs) in zip(axes, linear.items(), strict=True):
    left.plot(grid(128), pairs.inputs[0, 0], color="0.5", linewidth=1.2)
    right.plot(grid(128), pairs.targets[0, 0], linewidth=1.2)
    left.set(ylabel=name)
for column, title in enumerate(("input", "target")):
    axes[0, column].set(title=title)
    axes[2, column].set(xlabel="position $x$")
lesson.show(
    figure,
    "linear",
    alt=(
        "Rough inputs and their targets. The heat target is smoothed, the"
        " Poisson target is almost a single wave, and the wave target is as"
        " rough as its input."
    ),
)

# %% [markdown]
# **Figure 2.2.** One pair for each linear equation. For the wave, the input shown is the
# displacement.
#
# Heat removes the fine detail, and Poisson removes nearly everything but the longest wave. The
# wave equation does not smooth at all: its target is as rough as its input.
#
# To put numbers on this, we use a mode's *energy*: its squared size $|\hat u(k)|^2$, added up
# over the samples. The last exercise of [notebook 00](00_fourier_primer.ipynb) showed that these
# energies add up to the energy of the whole field. So each mode has a share of the total.


# %%
def energy_share(fields):
    """For 1D fields on an even grid: each mode's share of the energy."""
    energy = torch.fft.rfft(fields.double()).abs().square().sum((0, 1))
    energy[1:-1] *= 2  # these modes stand for both k and -k
    return energy / energy.sum()


figure, ax = plots.panels()
for name, pairs in linear.items():
    ax.semilogy(
        range(1, 64), energy_share(pairs.targets)[1:64], ".-", label=name
    )
ax.axvspan(0, 11.5, color="0.9", zorder=0, label="a box of 12")
ax.set(xlabel="wavenumber $k$", ylabel="share of energy", ylim=(1e-8, 2))
plots.legend_below(figure, columns=4)
lesson.show(
    figure,
    "spectra",
    alt=(
        "The heat and Poisson spectra fall steeply. The wave's stays high,"
        " with regular dips, far beyond the shaded box of 12 modes."
    ),
)

# %% [markdown]
# **Figure 2.3.** Where the targets keep their energy.
#
# This is the most important picture in the notebook. The standard box of 12 modes holds nearly
# all the energy for heat and Poisson. For the wave, a good deal lies outside it. **No one box
# suits every problem.** The inputs matter here as well as the equation: the wave keeps whatever
# detail it is given, so with much smoother inputs it would fit in the box too.
#
# The wave's dips are the modes at which $\cos(\omega T)$ happens to be small.

# %% [markdown]
# ## Burgers' equation makes new modes
#
# We met $u_t + u u_x = \nu u_{xx}$ in [notebook 01](01_fourier_neural_operators.ipynb). When we
# multiply two real waves with wavenumbers $k_1$ and $k_2$, we get waves at their sum $k_1 + k_2$
# and at their difference $k_1 - k_2$. So the term $u u_x$ moves energy into modes that were
# empty. The friction $\nu$, also called the *viscosity*, decides how far that goes.
#
# To see the fluid in motion, we ask for a *trajectory*: the state at several evenly spaced times.

# %%
figure, axes = plots.panels(2, 2, height=2.4, sharey="row")
for (top, bottom), nu in zip(axes.T, (0.1, 0.005), strict=True):
    runs = ca.generate_trajectories(
        "burgers", n=8, grid=256, seed=1, frames=2, nu=nu
    )
    for frame, colour in enumerate(("0.7", "C5", "C0")):
        states = runs.states[:, frame]
        top.plot(
            grid(256), states[0, 0], color=colour, label=f"t = {frame / 2:g}"
        )
        bottom.semilogy(range(1, 64), energy_share(states)[1:64], color=colour)
    top.set(title=f"ν = {nu}", xlabel="position $x$")
    bottom.set(xlabel="wavenumber $k$", ylim=(1e-9, 2))
axes[0, 0].set(ylabel="velocity")
axes[1, 0].set(ylabel="share of energy")
plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "burgers",
    alt=(
        "With high viscosity the velocity stays smooth and the high modes"
        " empty. With low viscosity a near-vertical front forms and the high"
        " modes fill."
    ),
)

# %% [markdown]
# **Figure 2.4.** Burgers' equation with strong friction (left) and with weak friction (right).
# The top row is one sample, and the spectra pool eight.
#
# On the left, friction soon empties the high modes. By $t = 1$ the fronts that form in some
# samples have put a little energy back, but the modes beyond about 20 stay far below where they
# began. This is the setting that the course uses. On the right, the front steepens into a near
# jump, called a *shock*, and the high modes end with more energy than they began with.

# %% [markdown]
# ## Three problems in which the medium or the flow matters
#
# **A wave in a variable medium**, $u_{tt} = c(x)^2 u_{xx}$, has a wave speed $c$ that changes
# from place to place. The speed is a third input channel. The equation multiplies one input by
# another, so the map from input to target is nonlinear. The package calls it `variable_wave`.
#
# The other two problems live on a square. There, $\nabla u = (u_x, u_y)$ is the gradient of $u$,
# and $\Delta u = u_{xx} + u_{yy}$ takes the place of $u_{xx}$.
#
# **Darcy flow** describes water in porous rock. The input $a$ says how easily the rock lets water
# through, and is either 3 or 12 at each point. Water is pumped in evenly everywhere, and the
# target is the pressure $u$ that results:
#
# $$-(a u_x)_x - (a u_y)_y = 1 .$$
#
# Doubling $a$ halves $u$, so the map from input to target is nonlinear. The pressure is held at
# zero on the edge of the square. So this problem has walls, and is the only one here that is not
# periodic.

# %%
darcy = ca.generate("darcy", n=1, grid=(85, 85))

figure, (left, right) = plots.panels(2, height=3.7)
plots.draw_field(left, darcy.inputs[0, 0], "input: the rock", bar=True)
plots.draw_field(right, darcy.targets[0, 0], "target: the pressure", bar=True)
lesson.show(
    figure,
    "darcy",
    alt=(
        "Left, a square divided into patches of two kinds of rock. Right, a"
        " smooth hill of pressure that is zero at the edges."
    ),
)

# %% [markdown]
# **Figure 2.5.** One pair for Darcy flow.
#
# The input has jumps, but the pressure is a continuous hill. It builds up most where the rock is
# tight (the dark part of the input), because the water cannot escape from there.
#
# **The Navier-Stokes equations** describe a fluid. In two dimensions they can be written for one
# field, the *vorticity* $u$, which says how fast the fluid spins at each point:
#
# $$u_t + \mathbf{q} \cdot \nabla u = \nu \Delta u + f .$$
#
# As in Burgers' equation, the fluid carries itself along. Here $\mathbf{q}$ is its velocity,
# which can be computed from the vorticity, and $f$ is a fixed stirring force. The square is
# periodic in both directions.

# %%
flow = ca.generate("navier_stokes", n=1, grid=(64, 64), T=5)

figure, (left, right) = plots.panels(2, height=3.7)
plots.draw_field(left, flow.inputs[0, 0], "input: t = 0", bar=True)
plots.draw_field(right, flow.targets[0, 0], "target: t = 5", bar=True)
lesson.show(
    figure,
    "navier_stokes",
    alt=(
        "Left, random red and blue blobs of vorticity. Right, they have been"
        " drawn out into wavy diagonal bands."
    ),
)

# %% [markdown]
# **Figure 2.6.** One pair for Navier-Stokes. Red spins one way, and blue the other.
#
# The stirring force has diagonal stripes, and they show in the target. The random start decides
# how they bend.

# %% [markdown]
# ## How fast does the energy fall?
#
# The write-up starts from the observation that many smooth solutions follow a *power law*,
#
# $$E(k) \approx c\, |k|^{-p} ,$$
#
# where $E(k)$ is the energy of one mode, and a larger $p$ means a smoother solution. Our random
# inputs follow such a law, with $p = \alpha$. Taking logarithms gives
# $\log E = \log c - p \log |k|$. So with both axes logarithmic, a power law is a straight line of
# slope $-p$, and we can measure $p$ by fitting a line.
#
# In 2D a mode has two wavenumbers, and $|k| = \sqrt{k_1^2 + k_2^2}$. There we average over the
# modes whose $|k|$ rounds to the same whole number.


# %%
def power_law(fields):
    """Each |k|'s energy as a multiple of the largest, and the fitted line."""
    n, axes = fields.shape[-1], tuple(range(2, fields.ndim))
    energy = torch.fft.fftn(fields.double(), dim=axes).abs().square()
    k = torch.meshgrid(
        [torch.fft.fftfreq(n, 1 / n)] * len(axes), indexing="ij"
    )
    size = torch.stack(k).norm(dim=0).round()
    E = pd.Series(energy.sum((0, 1)).flatten()).groupby(size.flatten().numpy())
    E = E.mean().loc[1 : n / 2 - 1]
    E = (E / E.max()).where(lambda e: e > 1e-10).dropna()  # above round-off
    slope, height = np.polyfit(np.log(E.index), np.log(E), 1)
    return E, np.exp(height) * E.index**slope, -slope


few = lesson.pick(smoke=2, laptop=10)
datasets = linear | {
    "burgers": ca.generate("burgers", n=10 * few, grid=128),
    "variable_wave": ca.generate("variable_wave", n=10 * few, grid=128),
    "darcy": ca.generate("darcy", n=few, grid=(64, 64)),
    "navier_stokes": ca.generate("navier_stokes", n=few, grid=(64, 64), T=5),
}

# %%
figure, axes = plots.panels(2, 4, height=1.8, sharex=True, sharey=True)
for ax, (name, pairs) in zip(axes.flat, datasets.items(), strict=False):
    E, line, p = power_law(pairs.targets)
    ax.loglog(E.index, E, ".", label="the targets")
    ax.loglog(E.index, line, color="black", linewidth=1, label="fitted line")
    ax.set(title=f"{name}: p = {p:.1f}", ylim=(1e-11, 1e2))
    ax.set_xticks([1, 3, 10, 30], ["1", "3", "10", "30"])
axes[3, 1].remove()
axes[2, 1].tick_params(labelbottom=True)
axes[3, 0].set(xlabel="wavenumber $|k|$")
figure.supylabel("energy ÷ the largest", size="medium")
plots.legend_below(figure)
lesson.show(
    figure,
    "power_laws",
    alt=(
        "Seven spectra on logarithmic axes, each with a fitted line. Poisson"
        " and Darcy follow steep lines, and the wave a shallow one. The other"
        " four bend downwards, away from their lines."
    ),
)

# %% [markdown]
# **Figure 2.7.** The spectrum of each dataset's targets, with the power law that fits it best.
# Energies below $10^{-10}$ of the largest are left out, so some spectra end early.
#
# Poisson follows a power law exactly, and we can predict its $p$. Its inputs' energy falls like
# $k^{-2}$. The equation divides each coefficient by $(2\pi k)^2$, and energy is a square, so the
# decay gains a factor $k^{-4}$. That makes $p = 2 + 4 = 6$. Darcy flow also follows a line. So
# does the wave, apart from its dips, and it keeps about the slow decay of its inputs,
# $\alpha = 1.5$.
#
# Heat, Burgers and Navier-Stokes bend downwards. They have friction, which removes short waves
# faster than any power of $k$. The variable wave bends for another reason: its inputs stop at
# $k = 31$, and the varying speed carries only a little energy beyond that. For these four, $p$ is
# only a rough summary, which depends on the range that we fit.

# %% [markdown]
# ## Is the solver right?
#
# A network learns a solver's mistakes as readily as its physics. A solver that works on a grid is
# never exact, so how can we tell an ordinary small error from a bug?
#
# The standard test is to refine the grid. A method of *order* $r$ divides its error by $2^r$ each
# time that we halve the spacing, and almost any bug spoils that. We try it on a classic method
# for the heat equation, *Crank-Nicolson*, which has order 2. It replaces $u_{xx}$ by the
# difference $D u_j = u_{j+1} - 2u_j + u_{j-1}$, divided by the squared spacing $h^2$. It then
# steps forward by a time $\tau$, using the average of the old and the new values:
#
# $$\frac{u^\text{new} - u^\text{old}}{\tau} = \frac{\nu}{2 h^2} \big(D u^\text{new} + D u^\text{old}\big) .$$
#
# The formula above is right. The write-up misprints it, with $(2h)^2$ in place of $2h^2$. That
# makes a good bug to hunt. We compare both versions with the exact solution.


# %%
def heat_error(n, method):
    sine = torch.sin(2 * pi * grid(n))[None, None]
    solved = Heat(T=1, steps=n, method=method).solve(sine)
    return float(ca.relative_l2(solved, Heat(T=1).solve(sine)))


sizes = [8, 16, 32, 64, 128]
right = [heat_error(n, "crank_nicolson") for n in sizes]
misprinted = [heat_error(n, "as_written") for n in sizes]
assert 3.9 < right[-2] / right[-1] < 4.1  # order 2

# %%
figure, ax = plots.panels(height=2.9)
ax.loglog(sizes, right, "o-", label="Crank-Nicolson")
ax.loglog(sizes, misprinted, "o-", label="with the misprint")
ax.set(xlabel="grid points, and time steps", ylabel="relative error")
ax.set_xticks(sizes, map(str, sizes))
ax.minorticks_off()
ax.legend()
lesson.show(
    figure,
    "convergence",
    alt=(
        "The correct method's error falls along a straight line as the grid is"
        " refined. The misprinted method's stays near 20 percent."
    ),
)

# %% [markdown]
# **Figure 2.8.** The error of two heat solvers as the grid is refined.
#
# The correct method gains a factor of four with each halving. The misprinted one settles on the
# wrong answer, because it solves the equation with half the true $\nu$. Its output would have
# looked perfectly plausible.
#
# Every solver in the package is tested in this way, or against an exact solution. The Burgers,
# variable wave and Navier-Stokes solvers also solve each sample twice, at two resolutions, and
# refine until the answers agree. The [problems page](../docs/problems.md) describes each method.

# %% [markdown]
# ## Is the network faster than the solver?
#
# FNOs are often said to be much faster than solvers. But a solver also becomes cheap if it is
# allowed to be inaccurate, so a fair race compares the two *at the same error*. We train an FNO
# on Burgers' equation, and run the solver on coarser and coarser grids. `Burgers().march` is the
# solver with a grid and a number of steps that we choose. The times are those of the machine
# that runs the cell.

# %%
pairs = ca.generate("burgers", n=lesson.pick(smoke=40, laptop=400), grid=64)
run = ca.fit(pairs, scheme="standard", epochs=lesson.pick(smoke=2, laptop=20))
test = ca.generate(
    "burgers", n=lesson.pick(smoke=20, laptop=500), grid=64, seed=1
)


def entrant(name, solve):
    seconds = min(timeit.repeat(solve, number=1, repeat=15))
    error = ca.relative_l2(solve().view_as(test.targets), test.targets)
    return {
        "name": name,
        "ms": 1000 * seconds / len(test),
        "error": float(error),
    }


def race():
    rows = [entrant("FNO", lambda: ca.predict(run.model, test.inputs))]
    start = test.inputs.double()
    for n in (8, 12, 16, 24, 32, 48):  # on n points, with n / 4 time steps
        rows.append(
            entrant(str(n), lambda n=n: Burgers().march(start, n, n // 4))
        )
    return rows


# In Jupyter, this just calls race(). The command `cafno study` also stores
# its result, so that the figure is the same each time.
results = pd.DataFrame(lesson.remember("race", race))

# %%
fno, solver = results.iloc[0], results.iloc[1:]
figure, ax = plots.panels()
ax.loglog(solver.ms, solver.error, "o-", label="solver")
ax.loglog(fno.ms, fno.error, "*", markersize=15, label="FNO")
for row in solver.itertuples():
    ax.annotate(
        row.name, (row.ms, row.error), (6, 3), textcoords="offset points"
    )
ax.set(xlabel="milliseconds for each sample", ylabel="relative error")
ax.margins(0.12)
plots.plain_ticks(ax.xaxis)
plots.legend_below(figure)
lesson.show(
    figure,
    "speed",
    alt=(
        "Error against time. The solver's points run down as it uses more grid"
        " points, and pass to the left of the FNO's star."
    ),
)

# %% [markdown]
# **Figure 2.9.** Error against time for the FNO and for the solver. The numbers are the solver's
# grid points. Lower and further left is better.
#
# Look for a solver point that is both below the star and to its left. On this small, smooth
# problem there is at least one, so the solver wins, even before we count the time spent on
# training. An FNO pays off when the solver needs very many steps, or when the equation is
# unknown. We use small problems because they are good to learn from.

# %% [markdown]
# ## Summary
#
# - Random inputs are sums of waves with random coefficients, and $\alpha$ sets their smoothness.
# - Heat, Poisson and the wave are linear, and are solved exactly mode by mode. Burgers, the
#   variable wave, Darcy and Navier-Stokes are nonlinear maps from input to target.
# - The targets' spectra differ widely, so one box of modes cannot suit them all. Some follow a
#   power law, and those with friction fall faster still.
# - Test a solver by refining its grid, and compare speeds only at equal error.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: solve the wave equation
#
# Turn the formula for the wave into code. The package's data has $T = 0.2$. The inputs have
# nothing at $k = 0$, so the scaffold avoids dividing by zero there.


# %% tags=["exercise"]
def solve_wave(displacement, velocity, T=0.2):
    omega = 2 * pi * torch.arange(65).clamp(min=1)
    v1_hat, v2_hat = torch.fft.rfft(displacement), torch.fft.rfft(velocity)
    u_hat = TODO
    return torch.fft.irfft(u_hat)


def matches(answer):
    wave = linear["wave"]
    solved = answer(wave.inputs[:, 0], wave.inputs[:, 1])
    return torch.allclose(solved, wave.targets[:, 0], atol=1e-4)


check_1 = checker(
    matches,
    hint="Each input channel has its own multiplier. Add the two results.",
)
check_1(solve_wave)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# Each mode of the target is a weighted sum of the same mode of the two input channels. In other
# words, the multiplier is a $1 \times 2$ matrix for each $k$.
# [Notebook 03](03_regression_per_mode.ipynb) will recover that matrix from the data alone.


# %% tags=["solution"]
def solve_wave(displacement, velocity, T=0.2):
    omega = 2 * pi * torch.arange(65).clamp(min=1)
    v1_hat, v2_hat = torch.fft.rfft(displacement), torch.fft.rfft(velocity)
    u_hat = (
        torch.cos(omega * T) * v1_hat + torch.sin(omega * T) / omega * v2_hat
    )
    return torch.fft.irfft(u_hat)


solved = solve_wave(*linear["wave"].inputs.unbind(1))
print(
    "relative error:"
    f" {ca.relative_l2(solved, linear['wave'].targets[:, 0]):.0e}"
)
check_1(solve_wave)

# %% [markdown]
# ### Exercise 2: what does a box miss?
#
# Suppose that a model is perfect on the modes $k < K$, and predicts zero for all the others.
# Write its relative error in terms of the energy shares, where `share[k]` belongs to mode $k$.
# For this exercise, treat the whole dataset as one long vector, and do not average over the
# samples.


# %% tags=["exercise"]
def error_of_box(share, K):
    return TODO


def agrees(answer):
    u = linear["wave"].targets.double()
    truncated = torch.fft.irfft(torch.fft.rfft(u)[..., :12], n=128)
    return (
        abs(answer(energy_share(u), 12) - (truncated - u).norm() / u.norm())
        < 1e-6
    )


check_2 = checker(
    agrees,
    hint="Mode K is the first one lost. Also, an energy is a squared length.",
)
check_2(error_of_box)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# The error consists of exactly the dropped modes. Its energy is their share of the total, and the
# relative error is the square root of that share. The square root makes a small share matter:
# dropping 1% of the energy costs 10% of error.


# %% tags=["solution"]
def error_of_box(share, K):
    return share[K:].sum().sqrt()


for name, pairs in linear.items():
    print(f"{name:8} {error_of_box(energy_share(pairs.targets), 12):.2%}")
check_2(error_of_box)

# %% [markdown]
# ### Exercise 3: which modes does a product make?
#
# Start Burgers' equation from the single wave $\sin(2\pi \cdot 3x)$. Which wavenumbers from 1 to
# 10 will the solution contain a short time later?

# %% tags=["exercise"]
present = TODO  # a list of wavenumbers

later = Burgers(T=0.2).solve(torch.sin(2 * pi * 3 * grid(64))[None, None])
shares = energy_share(later)
found = [k for k in range(1, 11) if shares[k] > 1e-12]
check_3 = checker(
    lambda answer: sorted(answer) == found,
    hint="A product adds wavenumbers. Then the new wave joins in too.",
)
check_3(present)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# The product of the wave with its own slope can have only the wavenumbers $3 - 3 = 0$ and
# $3 + 3 = 6$. That new wave combines with the first to give 9, and so on. Only multiples of 3
# can appear. No multiplier could do this, which is why an FNO needs its activations.

# %% tags=["solution"]
for k in found:
    print(f"k = {k}: {shares[k]:.2%} of the energy")
check_3([3, 6, 9])

# %% [markdown]
# ## Where to go next
#
# [Notebook 03](03_regression_per_mode.ipynb) turns these spectra into a way to choose modes. The
# Burgers, Darcy and Navier-Stokes problems follow Z. Li and others,
# [arXiv:2010.08895](https://arxiv.org/abs/2010.08895), but we generate our own data for them.
