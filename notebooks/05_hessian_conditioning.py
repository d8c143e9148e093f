# %% [markdown]
# # 05 · Hessian conditioning: the proofs, checked
#
# **Question.** The write-up proves that $\lambda$ makes gradient descent converge faster. Is the
# proof right, what does the speed cost, and does it say anything about an FNO?
#
# **Prerequisites.** Notebook 03; eigenvalues and gradient descent.
# **Run time.** About a minute on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository that
# the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import pandas as pd
import sympy as sp
import torch
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.spectral.hessian import curvature, descend, gradient, hessian
from cafno_utils.study.lesson import Lesson
from cafno_utils.study.studies import WRITE_UP

lesson = Lesson("05", profile)
_ = torch.manual_seed(0)

# %% [markdown]
# ## Gradient and Hessian
#
# For one mode, write $B = C^H$. The loss $\mathcal L = \|XB - Y\|_F^2 + \lambda \|B\|_F^2$ is a
# quadratic, with
#
# $$G = \frac{\partial \mathcal L}{\partial \bar B} = HB - X^H Y, \qquad H = X^H X + \lambda I .$$
#
# If $X$ has singular values $\sigma_i$, then $H$ has eigenvalues $\nu_i = \sigma_i^2 + \lambda$
# (the write-up's letter; no viscosity appears in this notebook).
# Autograd can check all three. It differentiates by the real and imaginary parts, so its gradient
# is $2G$, and its Hessian has each $2\nu_i$ twice.

# %%
data = ca.generate("heat", 200, grid=(32,), sensors=3)
X, Y = (
    torch.fft.rfft(f.double(), norm="forward")[..., 2].conj() for f in (data.inputs, data.targets)
)
lam, parts = 0.5, torch.randn(3, 1, 2, dtype=torch.float64)


def loss(parts):
    B = torch.view_as_complex(parts)
    return (X @ B - Y).abs().square().sum() + lam * parts.square().sum()


H = X.mH @ X + lam * torch.eye(3)
G = H @ torch.view_as_complex(parts) - X.mH @ Y
nu = torch.linalg.svdvals(X).flip(0) ** 2 + lam

assert_close(torch.view_as_complex(torch.func.grad(loss)(parts)), 2 * G)
second = torch.autograd.functional.hessian(loss, parts).reshape(6, 6)
assert_close(torch.linalg.eigvalsh(second), 2 * nu.repeat_interleave(2))
assert_close((hessian(X, lam), gradient(X, Y, torch.view_as_complex(parts), lam)), (H, G))

# %% [markdown]
# ## The two proofs
#
# A step $B \leftarrow B - \tau G$ multiplies the error along eigenvector $i$ by $1 - \tau\nu_i$.
# The best $\tau$, $2 / (\nu_{\max} + \nu_{\min})$, balances the two extremes, and leaves the *rate*
#
# $$\frac{\kappa_H - 1}{\kappa_H + 1}, \qquad \kappa_H = \frac{\nu_{\max}}{\nu_{\min}} .$$
#
# The write-up claims that $\lambda > 0$ lowers $\kappa_H$, and with it the rate. Let
# $\sigma_{\min}^2 = b$ and $\sigma_{\max}^2 = b + d$. If both differences factor into positive
# terms, both claims are proved.

# %%
b, d, lam_ = sp.symbols("b d lambda", positive=True)
kappa_std, kappa_reg = (b + d) / b, (b + d + lam_) / (b + lam_)


def rate(kappa):
    return (kappa - 1) / (kappa + 1)


gaps = sp.factor(kappa_std - kappa_reg), sp.factor(rate(kappa_std) - rate(kappa_reg))
assert all(gap.is_positive for gap in gaps)
assert all(gap.subs(d, 0) == 0 for gap in gaps)
lesson.say(
    rf"$$\kappa_\text{{std}} - \kappa_\text{{reg}} = {sp.latex(gaps[0])}, \qquad "
    rf"\text{{rate}}_\text{{std}} - \text{{rate}}_\text{{reg}} = {sp.latex(gaps[1])}$$"
)

# %% [markdown]
# Both hold, provided that $d > 0$. With one input channel $d = 0$: $\kappa_H$ is already 1, and
# $\lambda$ changes nothing.
#
# ## Descent, measured
#
# Take $X = \operatorname{diag}(1, 0.1)$, and targets for which the true coefficients are $(1, 1)$.

# %%
X = torch.tensor([[1.0, 0.0], [0.0, 0.1]], dtype=torch.float64)
Y = X.sum(1, keepdim=True)

figure, ax = plots.panels(size=(5.5, 3))
rows = []
for lam in (0, 0.01, 1):
    best = torch.linalg.solve(hessian(X, lam), X.T @ Y)
    distance = (descend(X, Y, lam, 700) - best).norm(dim=(1, 2)) / best.norm()
    kappa = torch.linalg.cond(hessian(X, lam)).item()
    measured, steps = (distance[10] / distance[0]).item() ** 0.1, int((distance > 1e-6).sum())
    assert abs(measured - rate(kappa)) < 1e-9
    rows.append([lam, kappa, rate(kappa), measured, steps, *best.flatten().tolist()])
    ax.semilogy(distance[:steps], label=f"λ = {lam}")
ax.set(xlabel="step", ylabel="relative distance to the minimiser")
ax.legend()
lesson.show(figure, "descent")
columns = ["λ", "κ of H", "proved rate", "measured rate", "steps to 1e-6", "B₁", "B₂"]
lesson.table(pd.DataFrame(rows, columns=columns), index=False)

# %% [markdown]
# The measured contraction equals the bound. But look at the last two columns: each run converges to
# a *different* point.
#
# ## What λ buys, and the price
#
# These are the loss's contours and the path of descent. In Jupyter a slider sets the second λ.

# %%
grid = torch.cartesian_prod(*[torch.linspace(-0.5, 2, 120, dtype=torch.float64)] * 2)
lams = torch.logspace(-4, 1, 50).tolist()
rates = [rate(torch.linalg.cond(hessian(X, lam))) for lam in lams]
bias = [(torch.linalg.solve(hessian(X, lam), X.T @ Y) - 1).norm() / 2**0.5 for lam in lams]


def draw(chosen):
    figure, (*maps, trade) = plots.panels(4, size=(2.8, 2.8))
    for ax, lam in zip(maps, (0, chosen, 1), strict=True):
        value = (grid @ X.T - Y.T).square().sum(1) + lam * grid.square().sum(1)
        height = (value - value.min()).sqrt()
        ax.contour(*(z.view(120, 120) for z in (*grid.T, height)), 12, colors="0.75")
        ax.plot(*descend(X, Y, lam, 60)[..., 0].T, ".-", lw=0.5, markersize=2, label="60 steps")
        ax.plot(1, 1, "k*", markersize=10, label="truth")
        ax.set(xlabel="$B_1$", ylabel="$B_2$", title=f"λ = {lam}", aspect="equal")
    ax.legend(frameon=True)
    trade.semilogx(lams, rates, label="rate")
    trade.semilogx(lams, bias, label="relative bias")
    trade.vlines(chosen, 0, 1, color="0.5", linestyle=":")
    trade.set(xlabel="λ", ylabel="value", ylim=(0, 1.3))
    trade.legend(loc="upper center", ncols=2)
    condition = torch.linalg.cond(hessian(X, chosen))
    return figure, f"At λ = {chosen}, the Hessian's condition number is {condition:.3g}."


lesson.slider(draw, "contours", chosen=[0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3])

# %% [markdown]
# The valley does become a bowl. Its bottom also slides away from the truth, and *sooner*: direction
# $i$ is shrunk by $\sigma_i^2 / (\sigma_i^2 + \lambda)$, so the $\lambda = \sigma_{\min}^2$ that
# halves $\kappa_H$ has already halved the weak coefficient. Ridge is faster because it gives up on
# the slow direction. That is a good trade when the direction holds mostly noise, and notebook 06
# lets validation data decide.
#
# ## Does it carry over to an FNO?
#
# The proof concerns one linear regression. An FNO's loss couples all modes and layers through its
# nonlinearities, and $C_k$ is not among its parameters. So we measure: Lanczos iteration estimates
# the eigenvalues of the network's full Hessian from a few dozen Hessian-vector products. We train
# three networks by the write-up's protocol (the third decays each $M(k)$ by a learned $\lambda_k$),
# and take the Hessian of the mean squared error where training ends.

# %%
seeds, epochs, width = lesson.pick((1, 4, 8), (3, 40, 16), (10, 100, 32))
arms = {
    "standard": {"scheme": "standard"},
    "condition_aware": {"scheme": "condition_aware"},
    "learned_lambda as written": {"scheme": "learned_lambda", "as_written": True},
}
rows, spectra = [], {}
for problem in ("heat", "wave"):
    for seed in range(seeds):
        train, val = ca.generate(problem, 250, (64,), seed).split(0.8, 0.2)
        for arm, options in arms.items():
            run = ca.fit(train, val, epochs=epochs, width=width, seed=seed, **WRITE_UP, **options)
            mse = ((run.model(train.inputs[:50]) - train.targets[:50]) / run.model.y_scale).square()
            values, shares = curvature(mse.mean(), list(run.model.parameters()))
            flat = shares[values.abs() < 0.01 * values[-1]].sum()
            rows.append([problem, arm, values[-1].item(), values[0].item(), 100 * flat.item()])
            spectra[problem, arm] = values, shares
columns = ["problem", "arm", "largest ν", "smallest ν", "% within 1% of the largest from 0"]
found = pd.DataFrame(rows, columns=columns)
lesson.table(found.groupby(["problem", "arm"], sort=False).mean().reset_index(), index=False)
assert (found["smallest ν"] < 0).all() and (found.iloc[:, -1] > 90).all()

# %%
figure, axes = plots.panels(2, size=(4.2, 2.8), sharey=True)
for (problem, arm), (values, shares) in spectra.items():
    ax = axes[["heat", "wave"].index(problem)]
    ax.semilogy(values, shares, "o", color=plots.colour(arm), alpha=0.7, label=arm)
    ax.set(xlabel="eigenvalue ν", title=problem, ylim=(1e-9, 3))
    ax.set_xscale("symlog", linthresh=0.1)
axes[0].set_ylabel("share of all eigenvalues")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
lesson.show(figure, "fno_curvature")
top = found.pivot_table("largest ν", "problem", "arm")
ratio = top["condition_aware"] / top["standard"]
lesson.say(
    f"Over {seeds} seed(s), the condition-aware network's largest eigenvalue is {ratio.heat:.2f} "
    f"times the standard one's on heat, and {ratio.wave:.2f} times on wave."
)

# %% [markdown]
# All three networks have the same kind of spectrum: a few sharp directions, a vast bulk near zero,
# and some *negative* curvature. Such a Hessian has no condition number in the proof's sense, and
# dropping modes does not give it one. Where the largest eigenvalue does fall, a larger step is
# stable, which is a real gain but not the proof's: it has nothing to do with $\lambda$. The decay
# term, left out of this Hessian, would add curvature to $M(k)$ alone, not to the pointwise maps.
#
# ## What we learned
#
# - The gradient, the Hessian and both inequalities are right, for a mode with several channels.
# - Ridge converges faster to a different minimiser: its speed is paid for in bias.
# - The proof does not reach an FNO, whose loss is neither convex nor made round by truncation.
#
# Notebook 06 lets the data choose $\lambda$, and notebook 10 turns $H$ into a preconditioner.
#
# ## Exercises
#
# **1. Derive.** Which $\lambda$ brings $\kappa_H$ down to a chosen value $c$?

# %% tags=["solution"]
c = sp.symbols("c", positive=True)
(needed,) = sp.solve(sp.Eq(kappa_reg, c), lam_)
assert sp.simplify(needed - (d / (c - 1) - b)) == 0

# %% [markdown]
# **2. Predict, then run.** After ten steps, which of $\lambda = 0$ and $\lambda = 1$ is closer to
# the *true* coefficients? And after 300?

# %% tags=["solution"]
# λ = 1 after ten, since λ = 0 is still crossing the valley; λ = 0 after 300, and by far.
errors = {lam: (descend(X, Y, lam, 300) - 1).norm(dim=(1, 2)) for lam in (0, 1)}
assert errors[0][10] > errors[1][10] and errors[0][300] < errors[1][300] / 100

# %% [markdown]
# **3. Code.** Speed without bias: multiply the gradient of the *unregularised* loss by
# $(X^H X + \lambda I)^{-1}$ before each step. Where does descent end, and how soon?

# %% tags=["solution"]
# A preconditioner changes the path and not the destination.
B = torch.zeros_like(Y)
for _ in range(20):
    B = B - torch.linalg.solve(hessian(X, 0.01), gradient(X, Y, B))
assert (B - 1).norm() < 1e-6

# %% [markdown]
# ## References
#
# - The write-up: [Condition-Aware Fourier Neural
#   Operators](https://dvdkm.cc/posts/cond_aware_fno/),
#   "Gradient Descent Convergence".
