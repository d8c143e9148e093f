# %% [markdown]
# # 06 · Learning the penalty
#
# [Notebook 05](05_hessian_conditioning.ipynb) showed that the ridge penalty $\lambda$ trades bias
# for stability. How large should it be? One value for all the modes is too much for some and too
# little for others. The write-up's first extension lets each mode learn its own $\lambda_k$ from
# validation data. We build that method, see where it can get stuck, and ask whether a network
# gains from it.
#
# **You need** [notebook 03](03_regression_per_mode.ipynb) to
# [notebook 05](05_hessian_conditioning.ipynb). **It runs** in about two minutes on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import torch
from scipy.stats import gmean
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.study import statistics
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("06", profile)

# %% [markdown]
# ## Every mode has its own best λ
#
# We take a hard dataset: the heat equation, with only four training samples, with inputs that
# are equally strong in every mode, and with noise on the targets. For each mode, we fit the
# training samples with a range of penalties. Then we measure the *validation loss*, the squared
# error of that fit on other samples:
#
# $$\mathcal L_\text{val} = \|X_\text{val} B - Y_\text{val}\|^2 .$$

# %%
data = ca.generate("heat", n=204, grid=32, alpha=0, output_noise=0.5)
train, val = data[:4], data[4:]


def matrices(pairs, k):
    """X_k and Y_k of notebook 03."""
    fields = (pairs.inputs.double(), pairs.targets.double())
    return [torch.fft.rfft(f, norm="forward")[..., k].conj() for f in fields]


def validation_loss(lam, X, Y, X_val, Y_val):
    B = torch.linalg.solve(X.mH @ X + lam * torch.eye(X.shape[1]), X.mH @ Y)
    return (X_val @ B - Y_val).abs().square().sum()


# %%
lams = torch.logspace(-5, 2, 100)
figure, ax = plots.panels()
for k in (2, 10, 14):
    problem = *matrices(train, k), *matrices(val, k)
    losses = torch.stack([validation_loss(lam, *problem) for lam in lams])
    (line,) = ax.semilogx(lams, losses / losses.min(), label=f"k = {k}")
    ax.plot(lams[losses.argmin()], 1, "o", color=line.get_color())
ax.set(
    xlabel="penalty λ", ylabel="validation loss ÷ its least", ylim=(0.95, 2)
)
plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "best_lambda",
    alt=(
        "Validation loss against lambda for three modes. Two curves have a"
        " valley, and the curve of the highest mode falls and then stays flat"
        " as lambda grows."
    ),
)

# %% [markdown]
# **Figure 6.1.** The validation loss of three modes as the penalty grows. A dot marks each
# minimum.
#
# With too small a penalty, the fit follows the noise. With too large a one, it is biased. The
# modes disagree about where the balance lies. At $k = 14$ the heat equation has left almost no
# signal, so it is best to predict almost zero. Any $\lambda$ above about 0.3 does that, and the
# curve is flat from there on. Such a $\lambda$ would ruin the fit at $k = 2$.

# %% [markdown]
# ## Descending on λ
#
# The write-up finds each minimum by gradient descent. To keep $\lambda$ positive, it writes
# $\lambda = e^\alpha$ and descends on $\alpha$. (This $\alpha$ has nothing to do with the
# smoothness dial of [notebook 02](02_datasets.ipynb).)
#
# We need the slope of $\mathcal L_\text{val}$ with respect to $\alpha$. With the Hessian
# $H = X^H X + \lambda I$ of [notebook 05](05_hessian_conditioning.ipynb), the fit satisfies
# $H B = X^H Y$. Differentiate both sides, using $dH / d\alpha = \lambda I$:
#
# $$\lambda B + H \frac{dB}{d\alpha} = 0, \qquad \text{so} \qquad \frac{dB}{d\alpha} = -\lambda H^{-1} B .$$
#
# Let $R = X_\text{val} B - Y_\text{val}$ be the validation errors. The loss is the sum of their
# squared sizes, and so the chain rule gives
#
# $$\frac{d\mathcal L_\text{val}}{d\alpha} = 2\, \mathrm{Re} \sum \overline{R} \cdot \Big(X_\text{val} \frac{dB}{d\alpha}\Big) ,$$
#
# where the product is taken entry by entry, and the sum runs over all the entries. This is the
# write-up's Eq. 3, with the conjugate and the real part that complex numbers need. We check it
# against PyTorch's automatic gradient.


# %%
def slope(alpha, X, Y, X_val, Y_val):
    lam = alpha.exp()
    H = X.mH @ X + lam * torch.eye(X.shape[1])
    B = torch.linalg.solve(H, X.mH @ Y)
    dB = -lam * torch.linalg.solve(H, B)
    R = X_val @ B - Y_val
    return 2 * (R.conj() * (X_val @ dB)).real.sum()


problem = *matrices(train, 6), *matrices(val, 6)
alpha = torch.tensor(-1.0, dtype=torch.float64, requires_grad=True)
validation_loss(alpha.exp(), *problem).backward()
assert_close(slope(alpha, *problem), alpha.grad)

# %% [markdown]
# The write-up's **Algorithm 1** starts at $\alpha = 0$, which is $\lambda = 1$, and takes up to
# 100 steps down this slope. It leaves the step size $\beta$ open, and we take $\beta = 1$.


# %%
def algorithm_1(problem, beta=1.0, steps=100):
    """λ at the start and after each step."""
    alphas = [torch.tensor(0.0, dtype=torch.float64)]
    for _ in range(steps):
        alphas.append(alphas[-1] - beta * slope(alphas[-1], *problem))
    return torch.stack(alphas).exp()


# %% [markdown]
# ## The answer should not depend on the units
#
# To test the algorithm, we use a problem that can be solved on paper. It has one training sample,
# with input $c$ and target $2c$, and one validation sample, with input $c$ and target $1.6c$. The
# number $c$ stands for the units in which we measure. The fit is $B = 2c^2 / (c^2 + \lambda)$,
# and the validation sample wants $B = 1.6$. So the best penalty is $\lambda = c^2/4$, and in any
# units a good method should end at $B = 1.6$.


# %%
def tiny_problem(c):
    return [
        torch.tensor([[c * x]], dtype=torch.float64) for x in (1, 2, 1, 1.6)
    ]


def fitted(c, lam):
    return 2 * c**2 / (c**2 + lam)


figure, ax = plots.panels()
ax.axhline(1.6, color="black", linestyle=":", label="the best fit")
for c, label in ((1, "c = 1"), (1 / 64, "c = 1/64"), (8, "c = 8")):
    ax.plot(fitted(c, algorithm_1(tiny_problem(c))), label=label)
ax.set(xlabel="step of Algorithm 1", ylabel="fitted weight $B$")
plots.legend_below(figure, columns=4)
lesson.show(
    figure,
    "algorithm_1",
    alt=(
        "For c equal to 1 the fitted weight settles on 1.6. For c equal to one"
        " sixty-fourth it stays at 0, and for c equal to 8 it ends stuck at 2."
    ),
)

# %% [markdown]
# **Figure 6.2.** Algorithm 1 on one problem, written in three different units.
#
# With $c = 1$ the algorithm works well. With small numbers the slope is tiny, so $\lambda$ never
# leaves 1, which is far too large for such data. With large numbers the slope is huge, and the
# steps overshoot. First $\lambda$ jumps far too high, which is the plunge in the green curve.
# The next step throws it almost to zero, where $B = 2$. The loss is flat there, so it never
# comes back.
#
# So Algorithm 1 needs data of a suitable size, or a step size chosen to match. The write-up does
# not say how its data is scaled.
#
# The **recommended** search avoids the question. It measures $\lambda$ in units of
# $\sigma_{\max}^2$, the square of the mode's largest singular value, and simply tries every
# power of ten from $10^{-12}$ to $10^4$, as well as infinity. It then refines the best of these
# by following the sign of the slope. That is what `ca.learn_lambda` does, given the spectrum of
# the training set and the validation pairs.
#
# To try it on our tiny problem, we write each number as a field on a grid of one point.
# `ca.analyze` needs at least two samples, so we add a second one of zeros, which does not change
# the fit.

# %% tags=["nbval-check-output"]
for c in (1, 1 / 64, 8):
    one = ca.Pairs([[c], [0.0]], [[2 * c], [0.0]])  # inputs, targets
    other = ca.Pairs([[c]], [[1.6 * c]])
    lam = ca.learn_lambda(ca.analyze(one, standardize=False), other)
    print(f"c = {c:<8} B = {fitted(c, lam.item()):.3f}")

# %% [markdown]
# ## Algorithm 1 on our datasets
#
# How large is $c$ for real data? It depends partly on a convention. This course divides the
# Fourier transform by the number of points $n$. By default PyTorch does not divide, so its
# coefficients are $n$ times larger than ours. Another common choice divides by $\sqrt n$.
#
# We first scale the inputs and the targets to a variance of 1, as most people would. The
# transform is linear, so we can imitate the three conventions by multiplying the fields by 1,
# $\sqrt n$ or $n$. Then we fit every mode with the $\lambda_k$ from Algorithm 1, and measure the
# error of that fit on new samples.


# %%
def ridge_error(problem, scale, as_written):
    samples = lesson.pick(smoke=120, laptop=1200)
    pairs = ca.generate(problem, n=samples, grid=128)
    fields = (scale * f / f.std() for f in (pairs.inputs, pairs.targets))
    seen, held_out, new = ca.Pairs(*fields).split(4 / 6, 1 / 6, 1 / 6)
    spectrum = ca.analyze(seen, standardize=False)
    lam = ca.learn_lambda(spectrum, held_out, as_written=as_written)
    X, Y = spectrum.matrices(new.inputs, new.targets)
    return float((X @ ca.ridge(spectrum, lam).mH - Y).norm() / Y.norm())


scales = {"÷ n\n(this course)": 1, "÷ √n": 128**0.5, "none\n(PyTorch)": 128}
figure, ax = plots.panels(height=4)
for name in ("heat", "poisson", "wave"):
    written, search = (
        [ridge_error(name, scale, as_written) for scale in scales.values()]
        for as_written in (True, False)
    )
    ax.semilogy(list(scales), written, "o-", label=name)
    assert max(search) < 1e-5  # the recommended search is exact at any scale
ax.set(xlabel="factor in the transform", ylabel="relative error of the fit")
plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "scales",
    alt=(
        "On all three problems, the error after Algorithm 1 falls from about"
        " a hundredth to below a ten-thousandth as the coefficients are made"
        " larger."
    ),
)

# %% [markdown]
# **Figure 6.3.** The error of the ridge fit after Algorithm 1, under three conventions for the
# transform. The recommended search has an error below $10^{-5}$ under all three, and is not
# drawn.
#
# With PyTorch's convention, Algorithm 1 ends at a fit that is almost exact. The reason is that
# its starting value, $\lambda = 1$, is then already tiny beside the squared singular values.
# These data have no noise, so the best penalty is zero. A step that throws $\lambda$ almost to
# zero ruined the green curve in Figure 6.2, but can do no harm here. With this course's
# convention, the same start is too large for the weak modes, and 100 steps do not bring it down
# far enough. The write-up's work was done in PyTorch, so the right-hand end is a reasonable
# reading of it, and the most favourable one for these clean data.

# %% [markdown]
# ## What does λ learn?
#
# The write-up calls $\lambda_k$ a noise filter. It expects a learned one to be near zero on *stable*
# modes, whose smallest singular value is large, and to stay large on unstable ones. Let us see what
# our search finds on the heat equation, as we vary the noise on the targets.


# %%
def typical_lambda(noise):
    """The median over 25 datasets of λ / σ², for each mode."""
    found = []
    for seed in range(25):
        pairs = ca.generate(
            "heat", n=240, grid=64, seed=seed, output_noise=noise
        )
        spectrum = ca.analyze(pairs[:40])
        lam = ca.learn_lambda(spectrum, pairs[40:])
        found.append(lam / spectrum.sigma[:, 0] ** 2)  # each mode's σ_max
    return torch.stack(found).median(0).values


figure, ax = plots.panels()
for noise in (0.1, 0.3, 1):
    # The fit keeps the share σ² / (σ² + λ) of the least-squares weight.
    kept = 1 / (1 + typical_lambda(noise))
    ax.plot(range(1, 21), kept[1:21], ".-", label=f"noise {noise:.0%}")
ax.set(
    xlabel="wavenumber $k$",
    ylabel="share of the weight kept",
    xticks=[1, 5, 10, 15, 20],
)
plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "learned_lambda",
    alt=(
        "The share of the weight that the learned penalty keeps is 1 at low"
        " wavenumbers and falls towards 0 at high ones, sooner when the noise"
        " is larger."
    ),
)

# %% [markdown]
# **Figure 6.4.** The effect of the learned penalty on each mode. A share of 1 means no penalty,
# and 0 means that the mode is switched off.
#
# This is the filter that the write-up expects. The penalty leaves the strong low modes alone, and
# switches a mode off once its signal sinks into the noise. With more noise, that happens sooner.
# Notice that "stable" here is a matter of strength beside the noise. With one input channel, every
# mode has $\kappa = 1$.

# %% [markdown]
# ## From λ to a network
#
# All of this concerns $C_k$, the matrix that maps inputs to targets. To reach a network, the
# learned $\lambda_k$ needs one of the bridges of [notebook 05](05_hessian_conditioning.ipynb).
#
# The closest to the text is the penalty, $\sum_k \lambda_k \|M(k)\|^2$ for each layer, so the
# course labels that one *as written*. It starts from the modes of `condition_aware`.
#
# The best was the ridge bridge. It keeps the ridge fit itself, and lets the network learn only
# what the fit leaves over:
#
# $$\text{prediction} = \text{ridge fit}(v) + \text{FNO}(v) .$$
#
# We call the first term the *ridge branch*. We now let it fit every mode of the grid, since that
# is cheap. This is the recommended scheme `learned_lambda`, whose network has the modes of
# `static`. It uses the branch when the branch alone removes at least half of the squared
# validation error. Here are the two parts at work on Burgers' equation.

# %%
pairs = ca.generate("burgers", n=250, grid=64)
run = ca.fit(
    pairs[:200],
    pairs[200:240],
    "learned_lambda",
    width=16,
    epochs=lesson.pick(smoke=2, laptop=20),
)
sample = pairs[240]
linear = ca.predict(run.model.ridge, sample.inputs)
whole = ca.predict(run.model, sample.inputs)

x = torch.arange(64) / 64
figure, ax = plots.panels(height=3.6)
ax.plot(x, sample.targets[0, 0], color="0.75", linewidth=5, label="truth")
ax.plot(x, linear[0, 0], color="black", label="ridge branch")
ax.plot(x, (whole - linear)[0, 0], color="C0", label="network")
ax.plot(x, whole[0, 0], "--", color="C2", label="their sum")
ax.set(xlabel="position $x$", ylabel="velocity")
plots.legend_below(figure, columns=4)
lesson.show(
    figure,
    "ridge_branch",
    alt=(
        "The ridge branch gives the broad shape of a Burgers solution. The"
        " network adds a smaller correction, and their sum lies on the truth."
    ),
)

# %% [markdown]
# **Figure 6.5.** One unseen Burgers solution, and the two parts of its prediction.
#
# The linear fit gets the broad shape, and the network supplies the nonlinear steepening.

# %% [markdown]
# ## The experiment
#
# We compare each version with the scheme that it extends. The problems are heat, Poisson, the
# wave, Burgers and noisy sensors. From here on we train with the package's own settings, which are
# those of [notebook 01](01_fourier_neural_operators.ipynb): the relative error as the loss, and a
# learning rate that falls.

# %%
trials = lesson.study("learned_lambda")
assert trials["this run"].failure.isna().all()

# %%
lesson.show(
    plots.errors(trials),
    "errors",
    alt=(
        "Test errors of four arms on five problems. The recommended scheme is"
        " exact on the three linear problems and best on the other two. The"
        " penalty as written raises the error."
    ),
)

# %% [markdown]
# **Figure 6.6.** Test errors, with one dot for each seed. Compare green with blue, and black with
# orange.
#
# In the committed panel, the recommended version (green) improves on `static` (blue) everywhere.
# On the three clean linear problems it is exact, because the ridge branch solves them. The
# penalty on the network's weights (black) does worse than `condition_aware` (orange).
#
# Under the `laptop` profile, your own run disagrees on noisy sensors, where green loses a little
# to blue. Part of the reason is that `static` does worse in the larger experiment. Its
# validation error there creeps up after the early epochs, as it begins to fit the noise, and we
# score every arm after its last epoch.

# %%
lesson.verdicts(
    trials,
    ("learned_lambda as written", "condition_aware"),
    ("learned_lambda", "static"),
)

# %% [markdown]
# The recommended arm does not show that *learning* $\lambda$ helped. Four of the problems have no
# noise to filter, so their gain must come from having a linear fit in the model at all. The
# [full table](../results/learned_lambda.md) has every number.
#
# Nor does the as-written arm's poor result count against the write-up. It takes the data in their
# own units, with this course's transform, which was the least favourable convention in Figure 6.3.

# %% [markdown]
# ## Algorithm 1 at its best
#
# So let us give Algorithm 1 the convention that suited it, PyTorch's own, and try all three
# bridges. In `ca.fit` that is `fft_norm="backward"`. The write-up hopes that a learned penalty
# avoids the bias of a fixed one. We therefore set it beside the fixed penalties of
# [notebook 05](05_hessian_conditioning.ipynb), and train in the same way as we did there.

# %%
learned = lesson.full_size("algorithm_1")
fixed = statistics.with_settings(lesson.full_size("fixed_lambda"))


def ratio_to_no_penalty(trials, arm):
    """The geometric mean over problems and seeds."""
    errors = trials.pivot(
        index=["problem", "seed"], columns="arm", values="test_error"
    )
    return gmean(errors[arm] / errors["condition_aware"])


# %%
figure, ax = plots.panels(height=2.8)
for bridge in ("hessian", "ridge", "penalty"):
    arm = f"condition_aware with {bridge}"
    for lam in fixed[fixed.arm == arm].setting.unique():
        rows = fixed[(fixed.setting == lam) | fixed.setting.isna()]
        ratio = ratio_to_no_penalty(rows, arm)
        ax.plot(ratio, bridge, "o", color="C7", label="a fixed λ")
    ratio = ratio_to_no_penalty(learned, f"learned_lambda with {bridge}")
    ax.plot(ratio, bridge, "C2D", markersize=9, label="learned λ")
ax.axvline(1, color="C1", linewidth=1)
ax.set(xlabel="test error ÷ that with no penalty", ylim=(-0.5, 2.5))
plots.legend_below(figure)
lesson.show(
    figure,
    "learned_and_fixed",
    alt=(
        "Under the penalty and ridge bridges, the learned lambda does about as"
        " well as a small fixed one. Under the Hessian bridge it is the worst."
    ),
)

# %% [markdown]
# **Figure 6.7.** The test error under each bridge, as a ratio to the same modes with no penalty.
# Each mark is a geometric mean over four problems and five seeds.
#
# Under the penalty bridge, the learned $\lambda_k$ does what the write-up hoped. It avoids the
# bias of a large fixed penalty, and matches the best fixed one without a search. Under the ridge
# bridge it gains clearly, except on the wave. In both cases $\lambda_k$ starts tiny beside the
# squared singular values, and stays there. The same tiny value makes the Hessian bridge's
# correction far too strong. The [full table](../results/algorithm_1.md) has each problem.

# %% [markdown]
# ## Summary
#
# - Each mode has its own best penalty, and validation data can find it.
# - The slope in Eq. 3 is right. Plain steps along it work for data of a suitable size, and a
#   search in units of $\sigma_{\max}^2$ works for any.
# - The learned penalty switches off the modes whose signal is lost in noise.
# - The ridge fit helps a network most when it is part of the model.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: rescue Algorithm 1
#
# The algorithm worked at $c = 1$ with $\beta = 1$. Find a step size, as a function of $c$, that
# takes equally large steps in $\alpha$ whatever the units. The check compares the steps at the
# matching points $\lambda = c^2$. It also tries $c = 1$, 3 and 8, with 500 steps to reach
# $B = 1.6$.


# %% tags=["exercise"]
def step_size(c):
    return TODO


def ends(answer):
    return [
        fitted(c, algorithm_1(tiny_problem(c), answer(c), 500)[-1]).item()
        for c in (1, 3, 8)
    ]


def rescues(answer):
    small, large = (
        answer(c) * slope(torch.tensor(c**2).log(), *tiny_problem(c))
        for c in (1, 8)
    )
    arrives = all(abs(B - 1.6) < 0.01 for B in ends(answer))
    return arrives and abs(large / small - 1) < 0.01


check_1 = checker(
    rescues,
    hint=(
        "How does a squared error change when all the data is multiplied by c?"
    ),
)
check_1(step_size)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# The loss, and so its slope, is proportional to $c^2$. A step size of $1/c^2$ cancels that. It
# is only half a cure. At $c = 1/64$, the start $\lambda = 1$ is thousands of times too large,
# and the loss is flat there. Scaling the data to a size of 1 before you start cures both faults.


# %% tags=["solution"]
def step_size(c):
    return 1 / c**2


print("final weights:", [round(B, 3) for B in ends(step_size)])
check_1(step_size)

# %% [markdown]
# ### Exercise 2: the best penalty for clean data
#
# The Poisson data below has no noise. After `ca.learn_lambda`, roughly what share of the
# least-squares weight does mode $k = 20$ keep? That mode holds less than a millionth of the
# energy.

# %% tags=["exercise"]
share = TODO  # a number from 0 to 1

clean = ca.generate("poisson", n=80, grid=64)
spectrum = ca.analyze(clean[:40])
sigma2 = spectrum.sigma[20, 0] ** 2
kept = sigma2 / (sigma2 + ca.learn_lambda(spectrum, clean[40:])[20])
check_2 = checker(
    lambda answer: abs(answer - kept) < 0.2,
    hint="What was it that made a penalty useful in Figure 6.1?",
)
check_2(share)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# It keeps all of it. A penalty only protects against noise, and here there is none. A weak mode
# is not the same as a noisy one. The write-up makes this point too: on Poisson, any fixed
# $\lambda$ is pure bias.

# %% tags=["solution"]
print(f"share kept: {kept:.4f}")
check_2(1)

# %% [markdown]
# ### Exercise 3: validation without a validation set
#
# When samples are scarce, each can take its turn as the validation set. Leave one sample out, fit
# the others, and score the fit on that one. Add up the losses over all the samples. Write this
# *leave-one-out* loss.


# %% tags=["exercise"]
def leave_one_out(lam, X, Y):
    total = 0
    for s in range(len(X)):
        others = torch.arange(len(X)) != s
        total = total + TODO  # use validation_loss; X[[s]] is row s
    return total


X, Y = matrices(train, 6)
hat = X @ torch.linalg.solve(X.mH @ X + 0.1 * torch.eye(1), X.mH)
shortcut = ((hat @ Y - Y)[:, 0] / (1 - hat.diag())).abs().square().sum()
check_3 = checker(
    lambda answer: abs(answer(0.1, X, Y) / shortcut - 1) < 1e-4,
    hint="Train on `X[others]` and `Y[others]`.",
)
check_3(leave_one_out)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# The loop makes one fit for each sample. The check gets the same number from a single fit, by a
# classic shortcut. The matrix `hat` turns the targets into the fitted values, so its diagonal
# says how much each sample pulls the fit towards itself. Dividing each error by one minus that
# pull undoes it. The package uses this shortcut, so that small datasets can use all their samples
# for both jobs.


# %% tags=["solution"]
def leave_one_out(lam, X, Y):
    total = 0
    for s in range(len(X)):
        others = torch.arange(len(X)) != s
        total = total + validation_loss(
            lam, X[others], Y[others], X[[s]], Y[[s]]
        )
    return total


print(
    f"by refitting {leave_one_out(0.1, X, Y):.6f}, by the shortcut"
    f" {shortcut:.6f}"
)
check_3(leave_one_out)

# %% [markdown]
# ## Where to go next
#
# [Notebook 07](07_per_layer_truncation.ipynb) takes the second extension, a set of modes for each
# layer. This notebook follows the section "Learnable Regularization via Bilevel Optimization" of
# [Condition-Aware Fourier Neural Operators](https://dvdkm.cc/posts/cond_aware_fno/).
