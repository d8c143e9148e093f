# %% [markdown]
# # 00 · A Fourier primer
#
# This course is about neural networks that solve partial differential equations (PDEs) by working
# with waves. This first notebook has no network in it. It explains the one tool that all the
# others rely on: writing a function as a sum of waves. By the end you will have used that tool to
# solve a PDE in four lines of code.
#
# **You need** complex numbers, a little linear algebra and a little PyTorch. **It runs** in a few
# seconds.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% [markdown]
# ## How these notebooks work
#
# Every notebook starts with the two cells below. The first chooses a *profile*, which sets the
# size of the experiments. The default, `laptop`, runs any notebook in under three minutes. The
# profile `smoke` is a quick check that the code works, and `paper` repeats our full-size
# experiments, which takes hours.
#
# The second cell creates a helper called `lesson`. It shows figures (`lesson.show`), prints
# sentences that contain computed numbers (`lesson.say`), and picks a size to suit the profile
# (`lesson.pick`). `plots.panels` is matplotlib's `plt.subplots` in the course's style. You can
# skip the cells that only draw a figure. The `alt` text in them describes the figure for readers
# who cannot see it.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import torch
from torch import pi
from torch.testing import assert_close

from cafno_utils import plots
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("00", profile)
torch.set_default_dtype(torch.float64)

# %% [markdown]
# ## A problem to aim for
#
# Take a thin metal ring of circumference 1, and heat one stretch of it. How does the temperature
# even out?
#
# We write $x$ for the position along the ring, from 0 to 1. Since $x = 1$ is the same point as
# $x = 0$, the temperature is a *periodic* function. A computer cannot store a whole function, so
# we *sample* it: we keep its values on a *grid* of $n$ evenly spaced points, $x_j = j/n$ for
# $j = 0, \dots, n - 1$. The point $x = 1$ is left out, because it would repeat $x = 0$.


# %%
def grid(n):
    return torch.arange(n) / n


def hot_stretch(x):
    """Temperature 1 between x = 0.2 and x = 0.45, and 0 elsewhere."""
    return ((x > 0.2) & (x < 0.45)).double()


# %%
fine = grid(2048)  # so many points that a plot looks continuous

figure, ax = plots.panels(height=2.6)
ax.plot(fine, hot_stretch(fine), color="0.6", label="the function")
ax.plot(grid(32), hot_stretch(grid(32)), "o", label="32 samples")
ax.set(xlabel="position $x$", ylabel="temperature")
ax.legend()
lesson.show(
    figure,
    "sampling",
    alt=(
        "A temperature that is 1 on a quarter of the ring and 0 elsewhere,"
        " with 32 evenly spaced dots on it."
    ),
)

# %% [markdown]
# **Figure 0.1.** The starting temperature, and its samples on a grid of 32 points.
#
# The dots are all that the computer knows. Heat flows from each point to its neighbours, so the
# 32 values all affect one another, and that makes the problem awkward. We will look for another
# way to describe the temperature, in which the numbers do *not* affect one another.

# %% [markdown]
# ## A function is a sum of waves
#
# The simplest periodic functions are the waves $\cos 2\pi k x$ and $\sin 2\pi k x$. The whole
# number $k$ is the *wavenumber*: it counts how many times the wave repeats around the ring. A
# small $k$ is a long, gentle wave, and a large $k$ is a short ripple.
#
# It is convenient to keep the cosine and the sine together as one complex wave,
# $e^{2\pi i k x} = \cos 2\pi k x + i \sin 2\pi k x$. Fourier's discovery was that any reasonable
# periodic function $v$ is a sum of these waves:
#
# $$v(x) = \sum_{k = -\infty}^{\infty} \hat v(k)\, e^{2\pi i k x} .$$
#
# Each wave in the sum is called a *mode*, and the complex number $\hat v(k)$ is its *Fourier
# coefficient*. The size $|\hat v(k)|$ says how much of that wave there is, and the angle of
# $\hat v(k)$ says how far the wave is shifted. All the coefficients together are the *spectrum*
# of $v$.
#
# How do we find a coefficient? Multiply $v$ by the opposite wave, $e^{-2\pi i k x}$. Mode $k$
# turns into the constant $\hat v(k)$. Every other mode is still a wave, and a wave averages to
# zero. So the average over the grid picks out the one coefficient:
#
# $$\hat v(k) = \frac1n \sum_{j=0}^{n-1} v(x_j)\, e^{-2\pi i k x_j} .$$
#
# This is the *discrete Fourier transform*, or DFT. From $n$ samples we can find only $n$
# coefficients, and we take those of the slowest waves, from $k = -n/2$ to $n/2 - 1$. For now,
# assume that $v$ has no faster waves. We will soon see what happens if it has.
#
# The DFT is a matrix times a vector. Let us build that matrix, and try it on a function whose
# waves we know.

# %%
n = 32
x = grid(n)
v = 0.5 + torch.cos(2 * pi * 2 * x) + 0.4 * torch.sin(2 * pi * 7 * x)

k = torch.arange(-n // 2, n // 2)  # 32 samples give 32 coefficients
waves = torch.exp(2j * pi * k[:, None] * x)  # one row for each wavenumber
v_hat = waves.conj() @ (v + 0j) / n  # v + 0j is v as complex numbers

# Adding the waves up again gives back the samples. If the two arguments
# of assert_close differed by more than rounding, it would raise an error.
assert_close((v_hat @ waves).real, v)

# %%
figure, (top, bottom) = plots.panels(rows=2, height=2.2)
top.plot(x, v, "o-")
top.set(xlabel="position $x$", ylabel="$v(x)$")
bottom.stem(k, v_hat.abs(), basefmt=" ")
bottom.set(xlabel="wavenumber $k$", ylabel=r"$|\hat v(k)|$")
bottom.set_xticks([-16, -7, -2, 0, 2, 7, 15])
lesson.show(
    figure,
    "dft",
    alt=(
        "Above, a wiggly function. Below, its spectrum: spikes of height 0.5"
        " at wavenumbers 0, 2 and minus 2, and of height 0.2 at 7 and minus 7."
    ),
)

# %% [markdown]
# **Figure 0.2.** One function, described by its 32 samples (top) and by its 32 Fourier
# coefficients (bottom).
#
# The transform has found the three ingredients. The spike at $k = 0$ is the mean value, 0.5. The
# spikes at 2 and 7 are the two waves. Nothing is lost either way, but the lower description is
# much shorter, since most of its numbers are zero.

# %% [markdown]
# ## Conjugate symmetry
#
# Why does each wave appear twice, at $k$ and at $-k$, with half of its height? Because a real
# wave is made of two complex ones: $\cos\theta = \tfrac12 e^{i\theta} + \tfrac12 e^{-i\theta}$.
# For any real function, the imaginary parts of modes $k$ and $-k$ must cancel. That happens when
# their coefficients are complex conjugates:
#
# $$\hat v(-k) = \overline{\hat v(k)} .$$

# %%
figure, ax = plots.panels(height=2.8)
ax.plot(k, v_hat.real, "o", label="real part")
ax.plot(k, v_hat.imag, "x", markersize=8, label="imaginary part")
ax.set(xlabel="wavenumber $k$", ylabel=r"$\hat v(k)$")
ax.set_xticks([-16, -7, -2, 0, 2, 7, 15])
plots.legend_below(figure)
lesson.show(
    figure,
    "symmetry",
    alt=(
        "The real parts of the coefficients are equal at 2 and minus 2. The"
        " imaginary parts are opposite at 7 and minus 7."
    ),
)

# %% [markdown]
# **Figure 0.3.** The same coefficients, split into their real and imaginary parts.
#
# The real parts are mirrored about $k = 0$, and the imaginary parts are mirrored with a change
# of sign. So the left half tells us nothing new. **From now on we count $k$ and $-k$ as one
# mode**, and store only $k = 0, 1, \dots, n/2$. The last of these is our old $k = -n/2$ under
# another name. On the grid, both of those waves are $1, -1, 1, -1, \dots$, so they have just one
# coefficient between them.
#
# PyTorch does just that in `rfft`, and `irfft` goes back. They use the *fast Fourier transform*
# (FFT), which gives the same numbers as our matrix in about $n \log n$ operations instead of
# $n^2$. The option `norm="forward"` puts the factor $1/n$ where our formula has it. A coefficient
# is then an average, so it keeps its size when the grid changes.


# %%
def to_modes(v):
    return torch.fft.rfft(v, norm="forward")


def to_grid(v_hat, n):
    return torch.fft.irfft(v_hat, n, norm="forward")


assert_close(to_modes(v)[:16], v_hat[k >= 0])
assert_close(to_grid(to_modes(v), n), v)

# %% [markdown]
# ## Aliasing: what a grid cannot see
#
# Why does the list stop at $k = n/2$? A wave needs at least two samples in each period, one for
# the crest and one for the trough. The limit $n/2$ is called the *Nyquist* wavenumber.
#
# A faster wave does not simply vanish. Its samples are exactly those of a slower wave, so the
# transform reports the slower one. This is *aliasing*. In Jupyter, move the slider to change the
# wavenumber.


# %%
def draw(k):
    x = grid(16)
    samples = torch.cos(2 * pi * k * x)
    seen = int(to_modes(samples).abs().argmax())
    figure, ax = plots.panels(height=2.9)
    ax.plot(fine, torch.cos(2 * pi * k * fine), color="0.75", label="true")
    ax.plot(fine, torch.cos(2 * pi * seen * fine), "--", label="reported")
    ax.plot(x, samples, "ko", label="16 samples")
    ax.set(xlabel="position $x$", ylabel="value")
    plots.legend_below(figure, columns=3)
    return figure, f"On 16 points, wavenumber {k} is reported as {seen}."


lesson.slider(
    draw,
    "aliasing",
    alt=(
        "A fast cosine and a slow cosine that pass through the same 16 sample"
        " points."
    ),
    k=[3, 7, 10, 13, 15, 16, 19],
)

# %% [markdown]
# **Figure 0.4.** A cosine (grey), its samples, and the wave that the transform reports for them
# (dashed).
#
# Both curves pass through every dot, so no method could tell them apart. Below $k = 8$ the
# report is right. Beyond it, $k$ is mistaken for its distance from the nearest multiple of 16.
# At $k = 8$ itself, the grid sees a cosine but misses a sine, whose samples are all zero.

# %% [markdown]
# ## Truncation and Gibbs ringing
#
# To *truncate* a spectrum is to keep some of its modes and set the others to zero. The usual
# choice keeps the $K$ lowest, $k = 0, \dots, K - 1$, and is called a *low-pass* filter. The
# networks in this course truncate in every layer, so we should see what that does to our hot
# stretch.


# %%
def low_pass(v, K):
    v_hat = to_modes(v)
    v_hat[K:] = 0
    return to_grid(v_hat, len(v))


def draw(K):
    kept = low_pass(hot_stretch(fine), K)
    figure, ax = plots.panels(height=2.8)
    ax.plot(fine, hot_stretch(fine), color="0.6", label="all modes")
    ax.plot(fine, kept, label=f"{K} modes")
    ax.set(xlabel="position $x$", ylabel="temperature", ylim=(-0.25, 1.25))
    ax.legend()
    return figure, f"With {K} modes, the highest value is {kept.max():.3f}."


lesson.slider(
    draw,
    "gibbs",
    alt=(
        "A truncated sum of waves follows a step, but overshoots it and"
        " ripples on both sides of each jump."
    ),
    K=[4, 8, 16, 32, 64],
)

# %% [markdown]
# **Figure 0.5.** The hot stretch, rebuilt from its lowest modes.
#
# The truncated curve overshoots at each jump, and ripples beside it. This is *Gibbs ringing*.
# More modes make the ripples narrower, but the overshoot does not go away: it settles at about 9%
# of the jump. Smooth waves are bad at making a sharp edge.

# %% [markdown]
# ## Smooth functions need few modes
#
# How many modes are enough? That depends on how smooth the function is. We compare three
# functions: one with jumps, one with only corners, and one that is perfectly smooth.

# %%
functions = {
    "jumps": hot_stretch(fine),
    "corners": (1 - (fine - 0.5).abs() / 0.15).clamp(min=0),
    "smooth": torch.exp(-(((fine - 0.8) / 0.05) ** 2)),
}

figure, (top, bottom) = plots.panels(rows=2, height=2.5)
for name, values in functions.items():
    top.plot(fine, values, label=name)
    bottom.loglog(range(1, 200), to_modes(values).abs()[1:200], ".")
ends = torch.tensor([2, 200])
bottom.loglog(ends, 0.4 / ends, "k--", linewidth=1, label="slope of $1/k$")
bottom.loglog(ends, 0.8 / ends**2, "k:", linewidth=1, label="slope of $1/k^2$")
top.set(xlabel="position $x$", ylabel="value")
bottom.set(xlabel="wavenumber $k$", ylabel=r"$|\hat v(k)|$", ylim=(1e-7, 1))
plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "decay",
    alt=(
        "Three bumps and their spectra on logarithmic axes. The square bump's"
        " spectrum falls slowly, the triangle's faster, and the smooth bump's"
        " plunges near wavenumber 20."
    ),
)

# %% [markdown]
# **Figure 0.6.** Three functions (top), and the sizes of their Fourier coefficients on
# logarithmic axes (bottom).
#
# On these axes, a power of $k$ is a straight line. Compare the upper edge of each set of dots
# with the two black lines. With jumps, the coefficients fall like $1/k$, and with corners like
# $1/k^2$. For the smooth bump they fall faster than any power of $k$, so that about twenty modes
# describe it almost perfectly. **The smoother a function is, the faster its spectrum decays.**

# %% [markdown]
# ## The convolution theorem
#
# Suppose that we blur a function, by replacing each value with a weighted average of the values
# near it. The weights are given by a function $g$, called the *kernel*, and the operation is a
# *convolution*:
#
# $$u(x) = \int_0^1 g(x - y)\, v(y)\, dy .$$
#
# What does this do to a single wave, $v(y) = e^{2\pi i k y}$? Substitute $z = x - y$:
#
# $$u(x) = e^{2\pi i k x} \int_0^1 g(z)\, e^{-2\pi i k z}\, dz = \hat g(k)\, e^{2\pi i k x} .$$
#
# The integral is the average that defines a Fourier coefficient, now over the whole ring. So the
# same wave comes out, multiplied by a number. In the language of linear algebra, the waves are
# the eigenvectors of every convolution. Any $v$ is a sum of waves, and so we have the
# *convolution theorem*:
#
# $$\hat u(k) = \hat g(k)\, \hat v(k) .$$
#
# Let us blur the hot stretch both ways: by the integral, and by multiplying coefficients.

# %%
n = 128
x = grid(n)
v = hot_stretch(x)


def kernel(z):
    """A narrow bell with area 1."""
    distance = (z + 0.5) % 1 - 0.5  # the shorter way round the ring
    return torch.exp(-((distance / 0.04) ** 2)) / (0.04 * pi**0.5)


by_integral = kernel(x[:, None] - x) @ v / n
g_hat = to_modes(kernel(x))
by_modes = to_grid(g_hat * to_modes(v), n)
assert_close(by_modes, by_integral)

# %%
figure, (left, right) = plots.panels(2)
left.plot(x, v, color="0.6", label="before")
left.plot(x, by_modes, label="after")
left.set(xlabel="position $x$", title="on the grid")
right.plot(to_modes(v).abs()[:25], ".-", color="0.6")
right.plot(to_modes(by_modes).abs()[:25], ".-")
right.set(xlabel="wavenumber $k$", title="size of each mode")
plots.legend_below(figure)
lesson.show(
    figure,
    "convolution",
    alt=(
        "Left, blurring rounds the edges of the hot stretch. Right, it leaves"
        " the low modes alone and shrinks the high ones to zero."
    ),
)

# %% [markdown]
# **Figure 0.7.** One blur, seen on the grid and in the spectrum.
#
# On the left, every point has been mixed with its neighbours. On the right, nothing has been
# mixed: each mode has only been scaled, and the high ones the most. The numbers $\hat g(k)$ that
# do the scaling are called a *multiplier*.

# %% [markdown]
# ## Solving the heat equation
#
# We can now go back to the ring. Its temperature $u(x, t)$ obeys the *heat equation*,
#
# $$\frac{\partial u}{\partial t} = \nu\, \frac{\partial^2 u}{\partial x^2} ,$$
#
# where the constant $\nu$ says how fast heat spreads. Differentiating the wave $e^{2\pi i k x}$
# multiplies it by $2\pi i k$, so differentiating twice multiplies it by $-(2\pi k)^2$. For each
# coefficient, the PDE therefore becomes an ordinary differential equation that involves no other
# coefficient:
#
# $$\frac{d \hat u(k, t)}{dt} = -\nu (2\pi k)^2\, \hat u(k, t) .$$
#
# This is the description that we were looking for. The equation is that of exponential decay, and
# its solution is
#
# $$\hat u(k, t) = e^{-\nu (2\pi k)^2 t}\, \hat u(k, 0) .$$
#
# So the recipe is to transform, multiply, and transform back.


# %%
def solve_heat(start, t, nu=0.01):
    k = torch.arange(len(start) // 2 + 1)
    multiplier = torch.exp(-nu * (2 * pi * k) ** 2 * t)
    return to_grid(multiplier * to_modes(start), len(start))


# %%
figure, ax = plots.panels()
ax.plot(fine, hot_stretch(fine), color="0.6", label="t = 0")
for t in (0.05, 0.5, 2, 20):
    ax.plot(fine, solve_heat(hot_stretch(fine), t), label=f"t = {t}")
ax.set(xlabel="position $x$", ylabel="temperature")
ax.legend()
lesson.show(
    figure,
    "heat",
    alt=(
        "The hot stretch first loses its corners, then spreads out, and ends"
        " as a flat line at 0.25."
    ),
)

# %% [markdown]
# **Figure 0.8.** The temperature of the ring at five times.
#
# The corners go first, because they are made of high modes, and a mode decays at a rate
# proportional to $k^2$. In the end only $k = 0$ is left. That is the mean temperature, which
# never changes. Notice that we reached $t = 20$ in one step, without passing through the times in
# between.

# %% [markdown]
# ## Summary
#
# - A periodic function on $n$ grid points is a sum of modes with wavenumbers $k = 0, \dots, n/2$.
#   For a real function, $k$ and $-k$ count as one mode.
# - A wave beyond $k = n/2$ is mistaken for a slower one.
# - Smooth functions need few modes. Jumps need many, and ring when they are truncated.
# - A convolution multiplies each mode by a number. So does solving the heat equation.
#
# We could solve the heat equation because we could work out its multiplier. For most PDEs there
# is no such formula. [Notebook 01](01_fourier_neural_operators.ipynb) builds a network that
# *learns* its multipliers from examples.

# %% [markdown]
# ## Exercises
#
# Replace each `TODO` with your answer and run the cell. The lines below your answer check it, and
# give a hint if it is wrong. In the full course, a worked solution is folded away under each
# exercise. The student edition leaves the solutions out.
#
# ### Exercise 1: predict an alias
#
# You sample $\cos(2\pi \cdot 27 x)$ on 20 points. Which wavenumber will the transform report?
# Work it out before you run anything.

# %% tags=["exercise"]
reported = TODO  # a whole number

spectrum = to_modes(torch.cos(2 * pi * 27 * grid(20)))
check_1 = checker(
    lambda answer: answer == spectrum.abs().argmax(),
    hint="On 20 points, adding 20 to a wavenumber changes no sample.",
)
check_1(reported)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# At the grid points $x_j = j/20$, the wave $e^{2\pi i \cdot 20 x}$ equals 1. So wavenumbers that
# differ by 20 have the same samples, and 27 looks like $27 - 20 = 7$. That is below the Nyquist
# wavenumber 10, so it is what the transform reports.

# %% tags=["solution"]
print("The largest coefficient is at k =", int(spectrum.abs().argmax()))
check_1(7)

# %% [markdown]
# ### Exercise 2: differentiate with a multiplier
#
# Write a function that returns the derivative $dv/dx$ of a sampled periodic function. Use
# `to_modes` and `to_grid`, as `solve_heat` does.


# %% tags=["exercise"]
def derivative(v):
    k = torch.arange(len(v) // 2 + 1)
    return TODO


bump = torch.exp(torch.sin(2 * pi * x))
exact = 2 * pi * torch.cos(2 * pi * x) * bump
check_2 = checker(
    lambda answer: torch.allclose(answer(bump), exact),
    hint="What does one derivative do to a wave? Python writes i as `1j`.",
)
check_2(derivative)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# One derivative multiplies mode $k$ by $2\pi i k$. The test function is smooth, so the grid holds
# all of its modes that matter, and the result is exact up to rounding. A difference between
# neighbouring points is far less accurate.


# %% tags=["solution"]
def derivative(v):
    k = torch.arange(len(v) // 2 + 1)
    return to_grid(2j * pi * k * to_modes(v), len(v))


difference = (bump.roll(-1) - bump.roll(1)) * n / 2
print(f"error by modes:       {(derivative(bump) - exact).abs().max():.0e}")
print(f"error by differences: {(difference - exact).abs().max():.0e}")
check_2(derivative)

# %% [markdown]
# ### Exercise 3: Parseval's theorem
#
# The mean of $v^2$ over the grid is called the *energy* of $v$. Parseval's theorem says that it
# equals the sum of $|\hat v(k)|^2$ over all $n$ coefficients, those with negative $k$ included.
# Later notebooks use this to share out the energy among the modes. Compute the energy from the
# $n/2 + 1$ coefficients that `to_modes` returns, for an even $n$.


# %% tags=["exercise"]
def energy(v_hat):
    squares = v_hat.abs() ** 2
    return TODO


noise = torch.randn(8, generator=torch.Generator().manual_seed(0))
check_3 = checker(
    lambda f: abs(f(to_modes(noise)) - (noise**2).mean()) < 1e-6,
    hint="Most stored coefficients stand for a pair. Which ones do not?",
)
check_3(energy)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# Each stored coefficient also stands for its partner at $-k$, so it counts twice. There are two
# exceptions. The mode $k = 0$ is its own partner. So is $k = n/2$, because on this grid $n/2$ and
# $-n/2$ are aliases of each other.


# %% tags=["solution"]
def energy(v_hat):
    squares = v_hat.abs() ** 2
    return squares[0] + 2 * squares[1:-1].sum() + squares[-1]


print(f"from the modes: {energy(to_modes(noise)):.6f}")
print(f"from the grid:  {(noise**2).mean():.6f}")
check_3(energy)

# %% [markdown]
# ## Where to go next
#
# Continue with [notebook 01](01_fourier_neural_operators.ipynb). The
# [notation page](../docs/notation.md) lists every symbol in the course.
