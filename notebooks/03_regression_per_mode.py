# %% [markdown]
# # 03 · Which modes are worth keeping?
#
# [Notebook 02](02_datasets.ipynb) showed that no one box of modes suits every problem. So we
# would like the data to tell us which modes to keep, before we train any network. The write-up
# does this by fitting a very simple model to each mode. This notebook builds that fit, and the
# score that comes out of it.
#
# **You need** [notebook 00](00_fourier_primer.ipynb) to [notebook 02](02_datasets.ipynb), least
# squares, and the singular value decomposition (SVD). **It runs** in under a minute on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import pandas as pd
import seaborn as sns
import torch
from torch import pi
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("03", profile)
_ = torch.manual_seed(0)

# %% [markdown]
# ## One mode is a straight line
#
# Suppose that someone hands you 400 pairs from the heat equation, without saying what they are.
# The starting temperature was measured by two *sensors* at every point, each with its own random
# error. So the input has two channels, which are nearly equal.
#
# Pick one wavenumber, say $k = 8$. For each sample, plot the target's coefficient against the
# input's.

# %%
sensors = ca.generate("heat", n=400, grid=64, sensors=2, input_noise=0.1)
v_hat = torch.fft.rfft(sensors.inputs.double(), norm="forward")
u_hat = torch.fft.rfft(sensors.targets.double(), norm="forward")

figure, ax = plots.panels(height=3)
for k in (2, 8):
    sns.scatterplot(
        x=v_hat[:, 0, k].real,
        y=u_hat[:, 0, k].real,
        s=14,
        label=f"k = {k}",
        ax=ax,
    )
ax.set(
    xlabel="input coefficient (real part, first sensor)",
    ylabel="target coefficient",
)
lesson.show(
    figure,
    "one_mode",
    alt=(
        "Two clouds of points, each along a straight line through the origin."
        " The line for wavenumber 2 is steep, and that for wavenumber 8 is"
        " shallow."
    ),
)

# %% [markdown]
# **Figure 3.1.** The target's coefficient against the input's, at $k = 8$ and also at $k = 2$.
# Each dot is one sample.
#
# Each mode lies along a straight line, and the slope is that mode's multiplier. We can read it
# off the data by fitting the line. There is one small fit for each mode, and they do not involve
# one another.

# %% [markdown]
# ## The fit, with matrices
#
# With several channels, the slope becomes a matrix $C_k$, with a row for each output channel and
# a column for each input channel. We want $\hat u(k) \approx C_k\, \hat v(k)$ for every sample.
#
# Least squares usually puts one sample in each *row*. To turn our columns into rows we take the
# conjugate transpose, written $H$, and the equation becomes
# $\hat u(k)^H \approx \hat v(k)^H C_k^H$. Stack the $N$ samples' rows $\hat v(k)^H$ into a matrix
# $X_k$, and their rows $\hat u(k)^H$ into $Y_k$. With $B = C_k^H$, we have the familiar problem
#
# $$X_k B \approx Y_k .$$
#
# Write $\|A\|^2$ for the sum of the squared sizes of a matrix's entries. The write-up chooses
# the $B$ that minimises
#
# $$\|X_k B - Y_k\|^2 + \lambda \|B\|^2 .$$
#
# The first term asks for a good fit. The second discourages large weights, by an amount
# $\lambda \ge 0$ that we choose. This is called *ridge regression*, and $\lambda = 0$ is plain
# least squares. Setting the gradient to zero gives
#
# $$B = (X_k^H X_k + \lambda I)^{-1} X_k^H Y_k .$$

# %% tags=["nbval-check-output"]
k, lam = 8, 0.01
X = v_hat[:, :, k].conj()  # 400 samples, 2 input channels
Y = u_hat[:, :, k].conj()  # 400 samples, 1 output channel

B = torch.linalg.solve(X.mH @ X + lam * torch.eye(2), X.mH @ Y)

print(f"the two sensors' weights add up to {B.sum().real:.2f}")
exact = torch.e ** (-0.01 * (2 * pi * k) ** 2 * 0.05)  # ν = 0.01, T = 0.05
print(f"the heat equation's multiplier is {exact:.2f}")

# %% [markdown]
# The fit has recovered the physics, and shared the weight between the two sensors.

# %% [markdown]
# ## Two things make a mode worth keeping
#
# We can afford only some of the modes, so we need a way to rank them.
#
# First, there must be something to predict. If the targets have almost nothing at wavenumber $k$,
# then even a perfect fit there hardly changes the answer. We measure this by the mode's energy,
# as in [notebook 02](02_datasets.ipynb):
#
# $$E(k) = \|Y_k\|^2 .$$
#
# We double this for every mode that stands for both $k$ and $-k$.
#
# Second, the fit must be trustworthy. Suppose that two sensors report nearly the same value.
# Weights of $(1, 0)$ and of $(101, -100)$ then fit the data almost equally well, and a little
# noise decides between them. To see this, we repeat a small fit 300 times, each time with new
# noise on the targets. The true weights are $(0.5, 0.5)$.


# %%
def draw(difference):
    generator = torch.Generator().manual_seed(0)
    common, apart = torch.randn(2, 40, 1, generator=generator)
    X = torch.cat(
        [common + difference * apart, common - difference * apart], dim=1
    )
    noise = 0.3 * torch.randn(40, 300, generator=generator)
    weights = torch.linalg.pinv(X) @ (X.mean(1, keepdim=True) + noise)

    figure, (left, right) = plots.panels(2, height=3.4)
    left.plot(*X.T, ".", color="0.4")
    left.set(xlabel="sensor 1", ylabel="sensor 2", title="the inputs")
    left.set(xlim=(-4, 4), ylim=(-4, 4))
    right.plot(*weights, ".", alpha=0.4)
    right.plot(0.5, 0.5, "k*", markersize=10)
    right.set(xlabel="weight 1", ylabel="weight 2", title="300 fits")
    right.set(xlim=(-1, 2), ylim=(-1, 2))
    return figure, (
        f"The condition number is {torch.linalg.cond(X):.1f}, and a fitted"
        f" weight is typically off by {weights[0].std():.2f}."
    )


# %%
lesson.slider(
    draw,
    "stretch",
    alt=(
        "Left, two sensors' readings lie close to a diagonal line. Right, the"
        " fitted weights spread far along the opposite diagonal."
    ),
    difference=[1, 0.5, 0.2, 0.1, 0.05, 0.03, 0.02],
)

# %% [markdown]
# **Figure 3.2.** Readings of two similar sensors (left), and the weights fitted to them (right).
# The star is the truth. We define the condition number below.
#
# The inputs hardly vary across the diagonal, so the data says little about that direction, and
# the fitted weights spread out in that direction. In Jupyter, move the slider to make the
# sensors more alike, and watch the cloud stretch.
#
# The singular values of $X_k$ measure how far the inputs extend in each direction. The ratio of
# the largest to the smallest measures the stretch. It is called the *condition number*:
#
# $$\kappa(k) = \frac{\sigma_{\max}}{\sigma_{\min}} .$$
#
# The best possible value is 1. A mode with a large $\kappa$ is *ill-conditioned*. The write-up
# combines the two ideas into one score, which gives the method its name, *condition-aware*:
#
# $$\text{score}(k) = \frac{E(k)}{\kappa(k)} .$$
#
# `ca.analyze` computes all this for every mode at once. By default it first rescales the data,
# for a reason that we come to under "Two repairs". With `standardize=False` it does not, and
# follows the write-up exactly.

# %%
sigma = torch.linalg.svdvals(X)
energy = 2 * Y.abs().square().sum()
kappa = sigma[0] / sigma[-1]

spectrum = ca.analyze(sensors, standardize=False)
assert_close(spectrum.energy[k], energy)
assert_close(spectrum.kappa[k], kappa)
assert_close(spectrum.score[k], energy / kappa)
assert_close(ca.ridge(spectrum, lam)[k], B.mH)  # the matrix C_k

# %% [markdown]
# ## When is κ large?
#
# The condition number compares the *channels* of one mode with one another. It does not compare
# one wavenumber with another. Let us see what it does on three datasets. In the third, we make
# two independent channels whose coefficients fall at different rates, like $1/k$ and $1/k^2$.

# %%
one_channel = ca.generate("heat", n=400, grid=64)
rough = ca.generate("heat", n=400, grid=64, alpha=2, seed=1)
smooth = ca.generate("heat", n=400, grid=64, alpha=4, seed=2)
unequal = ca.Pairs(
    torch.cat([rough.inputs, smooth.inputs], dim=1),
    rough.targets + smooth.targets,
)
datasets = {
    "one channel": one_channel,
    "two sensors": sensors,
    "a rough and a smooth channel": unequal,
}
kappas = {
    name: ca.analyze(pairs, standardize=False).kappa
    for name, pairs in datasets.items()
}
assert (kappas["one channel"] == 1).all()

# %%
figure, ax = plots.panels(height=3.6)
for name, kappa in kappas.items():
    ax.plot(range(1, 31), kappa[1:31], ".-", label=name)
ax.set(xlabel="wavenumber $k$", ylabel=r"condition number $\kappa$")
plots.legend_below(figure)
lesson.show(
    figure,
    "kappa",
    alt=(
        "The condition number is 1 for one channel, falls with wavenumber for"
        " two sensors, and rises in a straight line for a rough and a smooth"
        " channel."
    ),
)

# %% [markdown]
# **Figure 3.3.** The condition number of each mode, for three kinds of input.
#
# With **one channel**, $X_k$ has only one singular value. So $\kappa = 1$, and the score is
# simply the energy. That covers heat, Poisson and Burgers.
#
# With **a rough and a smooth channel**, the smooth one fades faster, and $\kappa$ grows in step
# with $k$. Here spectral decay does make high modes ill-conditioned, as the write-up says.
# A decay that all the channels share would leave $\kappa$ alone.
#
# With **two sensors**, $\kappa$ is largest at *low* $k$. Their noise is the same at every $k$,
# and at low $k$ it is smallest *compared with the signal*. Here the score marks down the very
# modes that are measured best.

# %% [markdown]
# ## What a large κ costs
#
# The write-up says that at an ill-conditioned mode, a little noise in the data gives $C_k$ a
# large variance. We can measure that on the third dataset of Figure 3.3, whose $\kappa$ climbs
# with $k$. We fit 40 of its samples again and again, each time with new noise on the targets.
#
# A mode whose inputs are small is harder to fit, whatever its $\kappa$. To remove that effect, we
# make each mode's noise 1% of its own $\sigma_{\max}$. We record the variance of the fitted
# weights, and also the variance of their predictions for the other 360 samples.

# %%
inputs = torch.fft.rfft(unequal.inputs.double(), norm="forward")
rows = []
for mode in range(1, 31):
    seen, new = inputs[:40, :, mode], inputs[40:, :, mode]
    largest, smallest = torch.linalg.svdvals(seen)
    noise = 0.01 * largest * torch.randn(40, 300, dtype=torch.cdouble)
    # The fit is linear in the targets, so the noise alone moves it by this.
    moved = torch.linalg.pinv(seen) @ noise
    of_weights = moved.var(1).sum()
    of_predictions = (new @ moved).var(1).mean() / largest**2
    rows.append(torch.stack([largest / smallest, of_weights, of_predictions]))
conditions, of_weights, of_predictions = torch.stack(rows).T

# %%
figure, ax = plots.panels(height=3.8)
ax.loglog(conditions, of_weights, "o", label="the weights")
ax.loglog(conditions, of_predictions, "s", label="the predictions")
in_order = conditions.sort().values
theory = 0.01**2 * (1 + in_order**2)
ax.loglog(in_order, theory, "k", linewidth=1, label=r"$0.01^2 (1 + \kappa^2)$")
ax.set(xlabel=r"condition number $\kappa$", ylabel="variance")
plots.plain_ticks(ax.xaxis)
plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "variance",
    alt=(
        "The variance of the weights rises with the square of the condition"
        " number, on the line that theory gives. That of the predictions is"
        " flat."
    ),
)

# %% [markdown]
# **Figure 3.4.** How much the noise moves each mode's weights, and its predictions. Each point is
# one mode. The predictions are in units of the mode's $\sigma_{\max}$, so compare the slopes of
# the two series, and not their heights.
#
# The write-up is right: the weights' variance grows like $\kappa^2$. Along a direction with
# singular value $\sigma$, least squares divides the noise by $\sigma$. Call the direction of
# $\sigma_{\max}$ *strong*, and that of $\sigma_{\min}$ *weak*. Our noise moves the weights by
# 0.01 along the first, and by $0.01\, \sigma_{\max} / \sigma_{\min} = 0.01\, \kappa$ along the
# second. The variances are the squares of these, and their sum is the black line.
#
# The predictions' variance does not grow with $\kappa$. Look at Figure 3.2 again. The weights are
# uncertain only in the direction in which the inputs hardly vary. New inputs hardly vary in that
# direction either, so the predictions can be good even when the weights are not.

# %% [markdown]
# ## Does dividing by κ help?
#
# In that experiment only the targets were noisy, and $\kappa$ did not harm the predictions. Noise
# on the *inputs* can, because it may drown the weak direction. To see this, we build data in
# which each of 32 modes looks like Figure 3.2. The sum of the two channels is the strong
# direction, along the diagonal, and their difference is the weak one. For each mode, we shrink
# the weak direction by a random factor between 1 and 100. The target depends on just one of the
# two directions, and the inputs may be noisy. We keep the best 8 modes by energy or by score, fit
# them, and measure the error on new samples.


# %%
def two_directions(ratios, target_uses, noise):
    shape = (200, 33)  # samples, modes
    strong = torch.randn(shape, dtype=torch.cdouble)
    weak = torch.randn(shape, dtype=torch.cdouble)
    v_hat = torch.stack(
        [strong + weak / ratios, strong - weak / ratios], dim=1
    )
    v_hat = v_hat + noise * torch.randn_like(v_hat)
    u_hat = {"strong": strong, "weak": weak}[target_uses] / (
        1 + torch.arange(33) / 8
    )
    v_hat[..., 0] = u_hat[..., 0] = 0  # no mean
    return ca.Pairs(torch.fft.irfft(v_hat, 65), torch.fft.irfft(u_hat, 65))


def score_over_energy(target_uses, noise):
    ratios = 100 ** torch.rand(33)
    train = two_directions(ratios, target_uses, noise)
    test = two_directions(ratios, target_uses, noise)
    spectrum = ca.analyze(train, standardize=False)
    X, Y = spectrum.matrices(test.inputs, test.targets)  # for every mode
    fitted = X @ ca.ridge(spectrum).mH
    errors = {}
    for ranking in ("energy", "score"):
        kept = getattr(spectrum, ranking).topk(8).indices
        prediction = torch.zeros_like(Y)
        prediction[kept] = fitted[kept]
        errors[ranking] = (prediction - Y).norm()
    return float(errors["score"] / errors["energy"])


# %%
cases = {
    "clean inputs, target\nuses weak direction": ("weak", 0),
    "noisy inputs, target\nuses strong direction": ("strong", 0.2),
    "noisy inputs, target\nuses weak direction": ("weak", 0.2),
}
found = pd.DataFrame(
    {
        case: [score_over_energy(*options) for _ in range(40)]
        for case, options in cases.items()
    }
)

figure, ax = plots.panels()
sns.boxplot(found, orient="h", color="C5", width=0.5, ax=ax)
ax.axvline(1, color="black", linewidth=1)
ax.set(xlabel="error by score ÷ error by energy")
lesson.show(
    figure,
    "rankings",
    alt=(
        "Three box plots of an error ratio. It lies above 1 for the first two"
        " cases and mostly a little below 1 for the third."
    ),
)

# %% [markdown]
# **Figure 3.5.** The ratio of the two rankings' errors, on 40 datasets for each case. A box holds
# the middle half of them. To the left of the line, the score is the better ranking.
#
# Dividing by $\kappa$ helps a little in the last case, where the target needs the weak direction
# and noise has drowned it. An ill-conditioned mode then really cannot be predicted. In the other
# two cases it can be, and the score passes over useful modes.

# %% [markdown]
# ## Two repairs
#
# The course keeps two versions of each idea apart. **As written** follows the write-up's text. Where
# that leaves something open, such as the data's scale, the choice is ours, and we try others too.
# **Recommended** is the version that the package uses by default. Here are our first two changes.
#
# **Units.** As written, $\kappa$ depends on the units of the channels. Measure one channel in
# millimetres instead of metres, and $\kappa$ changes a thousandfold. So by default `ca.analyze`
# *standardises* the data: it subtracts the average sample, which needs no learning, and then
# divides each channel by its overall size. It also ignores singular values that are only
# rounding error, as happens when one channel is a copy of another. The number of singular values
# that remain is the mode's *rank*.

# %%
wave = ca.generate("wave", n=400, grid=64)
first, second = wave.inputs.split(1, dim=1)
variants = {
    "the wave data": [first, second],
    "second channel × 1000": [first, 1000 * second],
    "a copy of the first added": [first, second, first / 3],
}
rows = {}
for name, channels in variants.items():
    pairs = ca.Pairs(torch.cat(channels, dim=1), wave.targets)
    written = ca.analyze(pairs, standardize=False)
    rows[name] = {
        "κ as written": written.kappa[8].item(),
        "κ recommended": ca.analyze(pairs).kappa[8].item(),
    }
lesson.table(pd.DataFrame(rows).T)

# %% [markdown]
# All three rows hold the same information, and the recommended $\kappa$ at $k = 8$ stays near 1
# for all of them. (It is about $\sqrt 2$ in the last row, because the copied direction now
# appears twice.)
#
# **Noise.** Measured targets contain noise, and noise has energy too. Independent noise at each
# grid point is called *white*, and it spreads its energy evenly over all the modes. In a spectrum
# it shows as a flat *noise floor*.
#
# `ca.select` turns a spectrum into a set of modes, by one of several rules. The rule `"score"`
# is our reading of the write-up's: it takes modes in order of score until they hold 95% of the
# energy. The recommended rule, `"auto"`, first tests each mode for signal. A mode passes if it
# stands clearly above the floor, or if its straight-line fit is better than chance. The rule then
# takes the modes that pass, in order of their energy above the floor, until almost no signal is
# left out. After what we saw in Figure 3.5, it does not divide by $\kappa$. It always adds
# $k = 0$, because the fields inside a network have a mean even when the targets have none.


# %%
def draw(noise):
    pairs = ca.generate("heat", n=400, grid=128, output_noise=noise)
    spectrum = ca.analyze(pairs)
    by_score = ca.select(ca.analyze(pairs, standardize=False), rule="score")
    by_auto = ca.select(spectrum, rule="auto")

    figure, ax = plots.panels(height=3.6)
    sets = {
        'rule "score"': by_score,
        'rule "auto"': by_auto,
    }
    plots.draw_modes(ax, spectrum, sets)
    plots.legend_below(figure)
    return figure, (
        f"With noise {noise:.0%} as large as the targets, the rule"
        f' `"score"` keeps {len(by_score)} modes and the rule `"auto"`'
        f" keeps {len(by_auto)}."
    )


lesson.slider(
    draw,
    "signal_or_noise",
    alt=(
        "A spectrum falls to a flat noise floor near wavenumber 10. One row of"
        " ticks keeps modes far along the floor, and the other stops soon"
        " after the floor begins."
    ),
    noise=[0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2],
)

# %% [markdown]
# **Figure 3.6.** The spectrum of noisy heat targets. Each row of ticks marks the modes that one
# rule keeps. The two end points lie below the floor because they alone are not doubled.
#
# When the noise is large, the rule `"score"` can reach 95% of the energy only by keeping modes
# from the flat floor, where there is nothing to learn. The rule `"auto"` stops about where the
# signal does. Like any statistical test, it lets a chance mode through now and then.
#
# When the noise is small, it is the rule `"score"` that keeps fewer modes. It stops at 95%
# although there is signal left, and the next notebook shows what that costs.

# %% [markdown]
# ## A blind spot
#
# So far, each mode of the target has come from the same mode of the input. That is true of linear
# equations that are the same at every place, but a product of two waves makes new ones:
#
# $$2 \cos(8 \cdot 2\pi x) \cos(7 \cdot 2\pi x) = \cos(2\pi x) + \cos(15 \cdot 2\pi x).$$
#
# Two fast waves have made a slow one, with $k = 8 - 7$. It is the *beat* that you hear when two
# strings are slightly out of tune. Let us build an operator from that idea. It keeps the input's
# modes 6 to 10, squares the result, and returns only the beats with $k \le 2$.


# %%
def keep_band(field, low, high):
    k = torch.arange(33)
    return torch.fft.irfft(torch.fft.rfft(field) * ((low <= k) & (k <= high)))


v = ca.generate("heat", n=500, grid=64, alpha=2).inputs
beats = ca.Pairs(v, keep_band(keep_band(v, 6, 10) ** 2, 0, 2))
sets = {
    'rule "score"': ca.select(ca.analyze(beats, standardize=False), "score"),
    'rule "auto"': ca.select(ca.analyze(beats)),
}

figure, ax = plots.panels(height=3.4)
for name, fields in {"input": v, "target": beats.targets}.items():
    energy = torch.fft.rfft(fields).abs().square().sum((0, 1))
    ink = "0.6" if name == "input" else "black"
    ax.plot(energy / energy.sum(), ".-", color=ink, label=name)
ax.axvspan(5.5, 10.5, color="0.92", zorder=0)
for row, (name, modes) in enumerate(sets.items(), start=1):
    k = modes.numpy()[:, 0]
    height = [-0.08 * row] * len(k)
    ax.plot(k, height, "|", ms=9, mew=2, color=plots.colour(name), label=name)
ax.set(xlabel="wavenumber $k$", ylabel="share of energy", xlim=(-1, 24.5))
ax.set_yticks([0, 0.4, 0.8])
plots.legend_below(figure)
lesson.show(
    figure,
    "blind_spot",
    alt=(
        "The target has energy only at wavenumbers 0 to 2, and the rule score"
        " keeps only those. The shaded band from 6 to 10, which the operator"
        " reads, is covered only by the ticks of the rule auto."
    ),
)

# %% [markdown]
# **Figure 3.7.** The spectra of the input and the target, and the modes that each rule keeps. The
# operator reads the shaded band.
#
# The target has no energy in the shaded band, so those modes have a score of zero. Yet they are
# the only part of the input that matters. We train the same network on each set to see the cost.

# %%
options = {"width": 16, "epochs": lesson.pick(smoke=2, laptop=40)}
train, val, test = beats.split(0.8, 0.1, 0.1)
for name, modes in sets.items():
    run = ca.fit(train, val, "standard", modes=modes, **options)
    error = ca.relative_l2(ca.predict(run.model, test.inputs), test.targets)
    print(f"{name}: {len(modes)} modes, test error {error:.2g}")

# %% [markdown]
# Any rule that looks only at the targets has this blind spot, and the write-up's own test problems,
# which are linear, cannot show it. The regression does give a warning: the straight-line fit leaves
# signal that it cannot explain. When the rule `"auto"` sees that, it also keeps the modes that
# the inputs have. That costs some modes that may not be needed, which is the cheaper mistake.

# %% [markdown]
# ## Summary
#
# - Each mode of a dataset is a small linear regression, from the input's coefficients to the
#   target's.
# - A mode's energy says how much there is to predict. Its condition number says how uncertain the
#   fitted weights are. The write-up's score divides the first by the second.
# - With one input channel, the score is just the energy. With several, dividing by $\kappa$ helps
#   when noise hides a direction that the target needs.
# - The recommended analysis ignores units, and the recommended rule ignores noise.
# - A nonlinear operator can depend on modes that its targets lack, so the recommended rule keeps
#   the inputs' modes too.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: ridge regression from the SVD
#
# If $X = U \Sigma V^H$, the ridge solution can be written as
# $B = V\, \mathrm{diag}(f_i)\, U^H Y$. Substitute the SVD into the formula for $B$, and find
# $f_i$ in terms of the singular value $\sigma_i$ and $\lambda$.


# %% tags=["exercise"]
def factor(sigma, lam):
    return TODO


def gives_ridge(answer):
    U, sigma, Vh = torch.linalg.svd(X, full_matrices=False)
    return torch.allclose(Vh.mH * answer(sigma, lam) @ U.mH @ Y, B)


check_1 = checker(
    gives_ridge, hint="Start from XᴴX = V Σ² Vᴴ, and write λI as V λI Vᴴ."
)
check_1(factor)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# We have $X^H X + \lambda I = V (\Sigma^2 + \lambda I) V^H$ and $X^H Y = V \Sigma U^H Y$. So
# $f_i = \sigma_i / (\sigma_i^2 + \lambda)$. Plain least squares has $f_i = 1/\sigma_i$, which
# magnifies noise in a weak direction. Ridge leaves the strong directions almost alone, and damps
# the weak ones.


# %% tags=["solution"]
def factor(sigma, lam):
    return sigma / (sigma**2 + lam)


for s in (1, 0.01):
    print(
        f"σ = {s}: f is {factor(s, 0):.3g} at λ = 0, and {factor(s, 0.01):.3g}"
        " at λ = 0.01"
    )
check_1(factor)

# %% [markdown]
# ### Exercise 2: better sensors
#
# We replace the sensors with ones that have a tenth of the noise. By roughly what factor is
# $\kappa$ at $k = 8$ multiplied: 0.1, 1 or 10?

# %% tags=["exercise"]
multiplied_by = TODO

better = ca.generate("heat", n=400, grid=64, sensors=2, input_noise=0.01)
change = ca.analyze(better, standardize=False).kappa[8] / spectrum.kappa[8]
check_2 = checker(
    lambda answer: 0.5 < answer / change < 2,
    hint="What makes the two sensors differ at all?",
)
check_2(multiplied_by)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# The largest singular value comes from the shared signal, which has not changed. The smallest
# comes from the difference between the sensors, which is only their noise. So better sensors make
# $\kappa$ ten times *larger*, and the mode's score ten times lower.

# %% tags=["solution"]
print(f"κ is multiplied by {change:.1f}")
check_2(10)

# %% [markdown]
# ### Exercise 3: discover the wave equation
#
# Use `ca.analyze` and `ca.ridge` to fit every mode of the dataset `wave`. Return the fitted
# multiplier of the first input channel, the displacement, for all 33 modes. Give
# `ca.ridge(spectrum)` no $\lambda$, and it does plain least squares. Its result is in the
# original units of the data, and has the shape (mode, output channel, input channel). The inputs
# have nothing at $k = 0$ or $k = 32$, so the check skips those two.


# %% tags=["exercise"]
def displacement_multiplier(pairs):
    return TODO


exact = torch.cos(2 * pi * torch.arange(33) * 0.2)  # cos ωT
check_3 = checker(
    lambda answer: (answer(wave) - exact)[1:32].abs().max() < 1e-4,
    hint="Leave λ out, and take output 0 and input 0 of every mode.",
)
check_3(displacement_multiplier)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# The fit recovers $\cos \omega T$ from [notebook 02](02_datasets.ipynb) up to rounding error, at
# every mode that the inputs contain. For a linear equation on a ring, these small regressions
# are the whole solution, and no network is needed. Keep that in mind when we train networks on
# such equations.


# %% tags=["solution"]
def displacement_multiplier(pairs):
    return ca.ridge(ca.analyze(pairs))[:, 0, 0]


print("fitted:", displacement_multiplier(wave)[1:6].real.numpy().round(4))
print("exact: ", exact[1:6].numpy().round(4))
check_3(displacement_multiplier)

# %% [markdown]
# ## Where to go next
#
# [Notebook 04](04_truncation_1d.ipynb) trains networks on the modes that these rules choose. This
# notebook follows the section "Adaptive Spectral Truncation" of the write-up,
# [Condition-Aware Fourier Neural Operators](https://dvdkm.cc/posts/cond_aware_fno/).
