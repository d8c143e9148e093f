# %% [markdown]
# # 06 · Learnable regularisation
#
# **Question.** One $\lambda$ for all modes is too much for some and too little for others. Can each
# mode learn its own, and does a network gain from it?
#
# **Prerequisites.** Notebooks 03 and 05. **Run time.** About a minute on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository that
# the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import pandas as pd
import torch
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.spectral.regularisation import algorithm_1, scale_free
from cafno_utils.spectral.ridge import RidgeError
from cafno_utils.study.lesson import Lesson

lesson = Lesson("06", profile)

# %% [markdown]
# ## The gradient through the fit
#
# Keep $\lambda$ positive by writing it as $e^\alpha$, and let
# $A = X^H X + \lambda I$. The fit on the training set is
# $B = A^{-1} X^H Y$, and the write-up's Eq. 2 chooses $\alpha$ to minimise its loss on a validation
# set, $\mathcal L_\text{val} = \|X_\text{val} B - Y_\text{val}\|_F^2$. From
# $dA^{-1} = -A^{-1}\, dA\, A^{-1}$,
#
# $$\frac{dB}{d\alpha} = -\lambda A^{-1} B, \qquad
# \frac{d\mathcal L_\text{val}}{d\alpha}
# = 2 \operatorname{Re} \operatorname{tr}\Big(G^H \frac{dB}{d\alpha}\Big), \qquad
# G = X_\text{val}^H (X_\text{val} B - Y_\text{val}).$$
#
# This is Eq. 3, with the conjugate and the real part that complex numbers need. The SVD of notebook
# 03 gives $A^{-1} = V \operatorname{diag}(\sigma_i^2 + \lambda)^{-1} V^H$ for any $\lambda$.

# %%
train, val = ca.generate("heat", 60, (32,), sensors=2, output_noise=0.3).split(0.5, 0.5)
spectrum, k = ca.analyze(train, standardize=False), 5
X, Y = (matrix[k] for matrix in spectrum.matrices(train.inputs, train.targets))
X_val, Y_val = (matrix[k] for matrix in spectrum.matrices(val.inputs, val.targets))

alpha = torch.tensor(-1.0, dtype=torch.float64, requires_grad=True)
_, sigma, Vh = torch.linalg.svd(X, full_matrices=False)
A_inv = Vh.mH / (sigma**2 + alpha.exp()) @ Vh
B = A_inv @ X.mH @ Y
G = X_val.mH @ (X_val @ B - Y_val)
by_hand = 2 * torch.trace(G.mH @ (-alpha.exp() * A_inv @ B)).real

(by_autograd,) = torch.autograd.grad((X_val @ B - Y_val).abs().square().sum(), alpha)
every_mode = RidgeError(spectrum, val).slope(alpha.detach().exp().expand(17, 1))
assert_close(by_hand, by_autograd)
assert_close(by_hand, every_mode[k, 0])

# %% [markdown]
# ## Algorithm 1, as written
#
# Start every mode at $\alpha = 0$ and take 100 gradient steps. The write-up names no step size; we
# use $\beta = 1$. Two problems small enough to solve on paper show where this goes wrong.
#
# - **Scale.** With $X = c$, $Y = 2c$, $X_\text{val} = c$ and $Y_\text{val} = 1.6c$, the best
#   $\lambda$ is $c^2/4$. Only the units change with $c$.
# - **Two minima.** With $X = \operatorname{diag}(1, 0.01)$, each direction has its own best
#   $\lambda$.


# %%
def one_mode(X, Y):
    """Fields of one point, so that X and Y are the data matrices of their only mode."""
    return ca.Pairs(*(torch.tensor(rows, dtype=torch.float64)[..., None] for rows in (X, Y)))


def problem(X, Y, X_val, Y_val):
    return RidgeError(ca.analyze(one_mode(X, Y), standardize=False), one_mode(X_val, Y_val))


figure, (left, right) = plots.panels(2, size=(4.2, 3))
for c, label in ((1, "1"), (1 / 64, "1/64"), (8, "8")):
    error = problem([[c], [0]], [[2 * c], [0]], [[c]], [[1.6 * c]])
    left.semilogy(algorithm_1(error) / c**2, label=f"c = {label}")
    assert abs(scale_free(error) / c**2 - 0.25) < 1e-3
left.axhline(0.25, color="black", linestyle=":", label="the optimum")
left.set(xlabel="step", ylabel="λ / c²", title="one problem in three units")

error = problem([[1, 0], [0, 0.01]], [[1], [0.01]], [[1, 0], [0, 1]], [[0.5], [0.9]])
lams = torch.logspace(-8, 3, 200, dtype=torch.float64)[None]
right.semilogx(lams[0], error(lams)[0], color="black")
for label, lam in (("recommended", scale_free(error)), ("Algorithm 1", algorithm_1(error)[-1])):
    right.plot(lam, error(lam[None])[0], "o", markersize=8, label=label)
right.set(xlabel="λ", ylabel="validation loss", title="two minima")
left.legend()
right.legend()
lesson.show(figure, "algorithm_1")

# %% [markdown]
# At $c = 1/64$ the gradient is tiny and $\lambda$ never leaves 1. At $c = 8$ an overshoot throws it
# far below the optimum, where it stays. That is the write-up's proof at work: it shows that the
# gradient vanishes when $\lambda \ll \sigma^2$. So the iteration *stops* there, but nothing says
# that it stops at the best $\lambda$. On the right it stays in the worse of two valleys, because
# that is where it started.
#
# The **recommended** search has no units and no starting point. It writes
# $\lambda = t\,\sigma_{\max}^2$, tries $t = 10^{-12}, \dots, 10^4$ and $\infty$, and then refines
# the best by following the sign of Eq. 3. It can also do without a validation set. The error on
# sample $s$, had it been left out of the fit, is its residual divided by $1 - h_s$. The *leverage*
# $h_s = (X A^{-1} X^H)_{ss}$ is the weight of that sample's target in its own prediction.
#
# ## What λ learns


# %%
def learned(**options):
    """The median over 25 datasets of λ / σ²_max, and of κ."""
    found = []
    for seed in range(25):
        data = ca.generate("heat", 40, (64,), seed, **options)
        s = ca.analyze(data)
        found.append(
            torch.stack(
                [ca.learn_lambda(s, data, leave_one_out=True) / s.sigma[:, 0] ** 2, s.kappa]
            )
        )
    return torch.stack(found).median(0).values[:, 1:16]


figure, (left, right) = plots.panels(2, size=(4.2, 3), sharey=True)
for noise in (0.1, 0.3, 1):
    t, _ = learned(output_noise=noise)
    left.semilogy(range(1, 16), t.clamp(1e-6, 1e4), ".-", label=f"output noise {noise}")
left.set(
    xlabel="wavenumber $k$", ylabel=r"$\lambda_k / \sigma_{\max}^2$", title="one channel: κ = 1"
)
for noise in (0.01, 0.1, 1):
    t, kappa = learned(sensors=2, input_noise=noise, output_noise=0.1)
    right.loglog(kappa, t.clamp(1e-6, 1e4), "o", label=f"sensor noise {noise}")
right.set(xlabel="condition number κ", title="two sensors")
left.legend()
right.legend()
lesson.show(figure, "learned_lambda")

# %% [markdown]
# The write-up expects $\lambda_k$ to vanish on well-conditioned modes and to be large on
# ill-conditioned ones. On the left every mode has $\kappa = 1$, and yet $\lambda_k$ spans many
# decades: it follows the ratio of noise to signal, from 0 to $\infty$ (drawn at $10^{-6}$ and
# $10^4$). On the right the largest $\kappa$ go with the *smallest* relative $\lambda$.
#
# Does it repair Poisson, where the write-up blames a fixed $\lambda$ for bias? First the
# closed-form fit alone, on clean test targets:


# %%
def ridge_errors(name, **options):
    train, val = ca.generate(name, 80, (64,), **options).split(0.5, 0.5)
    test = ca.generate(name, 200, (64,), seed=1, **options | {"output_noise": 0})
    s = ca.analyze(train, standardize=False)
    X, Y = s.matrices(test.inputs, test.targets)
    lams = {"λ = 0": 0.0, "λ = 1": 1.0, "Algorithm 1": ca.learn_lambda(s, val, as_written=True)}
    lams["recommended"] = ca.learn_lambda(s, val)
    return {n: float((X @ ca.ridge(s, lam).mH - Y).norm() / Y.norm()) for n, lam in lams.items()}


cases = {
    "Poisson": ridge_errors("poisson"),
    "noisy Poisson": ridge_errors("poisson", output_noise=0.3),
}
cases["noisy sensors"] = ridge_errors("heat", sensors=2, output_noise=0.3)
closed = pd.DataFrame(cases).T
lesson.table(closed)
assert closed.recommended.Poisson < 1e-5 < 0.01 < closed["Algorithm 1"].Poisson
assert (closed.recommended[1:] < closed["λ = 0"][1:]).all()

# %% [markdown]
# A fixed $\lambda$ does bias Poisson. Algorithm 1 leaves that bias as it is, because Poisson's
# solutions are small and so are its gradients. The recommended search removes it, and under noise
# it also beats $\lambda = 0$.
#
# ## From λ to the network
#
# $C_k$ maps inputs to targets, while a layer's $M(k)$ maps features to features, and the write-up
# does not say how the one regularises the other. We build two bridges.
#
# - **As written:** add $\sum_\ell \sum_k \lambda_k \|M_\ell(k)\|_F^2$ to the loss, with Algorithm
#   1's $\lambda_k$ divided by $N d_\text{out}$ and the inputs' variance, the factor between
#   Eq. 1 and a mean squared error on standardised fields. It is the closest to the text, but it is
#   not Eq. 1: a larger lift gives the same outputs with a smaller $M$.
# - **Recommended:** keep Eq. 1 itself inside the model, as
#   $u = \mathcal F^{-1}[C_k \hat v(k)] + \text{FNO}(v)$. The network learns only what the fit
#   leaves. This *ridge branch* is used where it explains half of the validation variance.
#
# Each is set beside the scheme that it extends. From here on training uses `fit`'s own optimiser
# settings, which are better than notebook 04's.

# %%
trials = lesson.study("learned_lambda")
lesson.show(plots.errors(trials), "errors")
lesson.compare(trials, baseline="static")

# %%
lesson.verdicts(
    trials, ("learned_lambda as written", "condition_aware"), ("learned_lambda", "static")
)
assert all(table.failure.isna().all() for table in trials.values())

# %% [markdown]
# ## What we learned
#
# - Eq. 3 is right, given a conjugate and a real part. Plain steps along it depend on the data's
#   units and on the starting point; a search relative to $\sigma_{\max}^2$ does not.
# - The best $\lambda_k$ follows noise, not conditioning.
# - In the committed trials, decaying $M(k)$ by the written $\lambda_k$ raises the network's error
#   on every problem, Poisson included.
# - The ridge branch lowers it on every problem, and solves the clean linear ones to round-off. Most
#   of that is owed to having the closed-form fit in the model at all: the learned $\lambda_k$ is
#   what keeps that fit exact on clean data and steady under noise.
# - Under noise, fewer modes are themselves a regulariser: there `condition_aware`, for once,
#   is as good as `static`.
#
# Notebook 07 takes the second extension: a set for each layer.
#
# ## Exercises
#
# **1. Derive.** Why is $c^2/4$ the best $\lambda$ in the first small problem?

# %% tags=["solution"]
# The fit is 2c²/(c² + λ), and the validation sample asks for 1.6.
c = 3.0
error = problem([[c], [0]], [[2 * c], [0]], [[c]], [[1.6 * c]])
assert error(torch.tensor([[c**2 / 4]], dtype=torch.float64)) < 1e-20

# %% [markdown]
# **2. Predict, then run.** Would a smaller step $\beta$ rescue Algorithm 1 at $c = 8$? Would that
# same $\beta$ do at $c = 1$?

# %% tags=["solution"]
# Yes, and no: the gradient scales like c², so no one step suits data of unknown units.
for c, arrives in ((8, True), (1, False)):
    error = problem([[c], [0]], [[2 * c], [0]], [[c]], [[1.6 * c]])
    end = algorithm_1(error, beta=1 / 64)[-1] / c**2
    assert (abs(end - 0.25) < 0.01) == arrives

# %% [markdown]
# **3. Code.** Check the leave-one-out shortcut by refitting four times, for $X = (1, 1, 1, 1)$,
# $Y = (0, 1, 2, 3)$ and $\lambda = 10/11$.

# %% tags=["solution"]
y, lam = torch.arange(4.0, dtype=torch.float64), 10 / 11
refitted = sum((y[i] - (y.sum() - y[i]) / (3 + lam)) ** 2 for i in range(4))
four = one_mode([[1]] * 4, y[:, None].tolist())
shortcut = RidgeError(ca.analyze(four, standardize=False), four, leave_one_out=True)
assert_close(shortcut(y.new_tensor([[lam]]))[0, 0], refitted)

# %% [markdown]
# ## References
#
# - The write-up: [Condition-Aware Fourier Neural
#   Operators](https://dvdkm.cc/posts/cond_aware_fno/),
#   "Learnable Regularization via Bilevel Optimization".
