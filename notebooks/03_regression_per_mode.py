# %% [markdown]
# # 03 · Regression, one mode at a time
#
# **Question.** Before any network is trained, what can the data say about which modes are worth
# keeping?
#
# **Prerequisites.** Notebook 01; least squares and the singular value decomposition (SVD).
# **Run time.** Under a minute on two cores.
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
from cafno_utils.spectral.noise import noise_floor
from cafno_utils.spectral.regularisation import gain
from cafno_utils.study.lesson import Lesson

lesson = Lesson("03", profile)
_ = torch.manual_seed(0)

# %% [markdown]
# ## A small regression for each mode
#
# If the operator were linear and the same everywhere, each mode would obey
# $\hat u(k) = C_k \hat v(k)$ for a matrix $C_k$ with $d_\text{out}$ rows and $d_\text{in}$ columns.
# Write $A^H$ for the conjugate transpose, and $\|A\|_F^2$ for the sum of $|A_{ij}|^2$.
# Stack the $N$ samples' coefficients as rows, $\hat v(k)^H$ in $X_k$ and $\hat u(k)^H$ in $Y_k$,
# and fit $C_k$ by ridge regression (the write-up's Eq. 1):
#
# $$\min_{C_k} \|X_k C_k^H - Y_k\|_F^2 + \lambda \|C_k\|_F^2
# \quad\Longrightarrow\quad C_k^H = (X_k^H X_k + \lambda I)^{-1} X_k^H Y_k .$$
#
# With the SVD $X_k = U \Sigma V^H$ this is
# $V \operatorname{diag}\big(\sigma_i / (\sigma_i^2 + \lambda)\big) U^H Y_k$: a direction with a
# small $\sigma_i$ would magnify noise by $1/\sigma_i$, and $\lambda$ damps it. The write-up ranks
# modes by how much there is to predict, over how unstable the fit is:
#
# $$E(k) = \|Y_k\|_F^2, \qquad \kappa(k) = \frac{\sigma_{\max}}{\sigma_{\min}}, \qquad
# \text{score}(k) = \frac{E(k)}{\kappa(k)} .$$
#
# One detail is ours: $k$ also stands for $-k$, so its energy counts twice. Here is $k = 3$ of a
# heat problem whose initial state is seen by two noisy sensors.

# %% tags=["nbval-check-output"]
sensors = ca.generate("heat", 400, grid=(64,), sensors=2, input_noise=0.1)
k, lam = 3, 0.1

X = torch.fft.rfft(sensors.inputs.double(), norm="forward")[..., k].conj()  # 400 x 2
Y = torch.fft.rfft(sensors.targets.double(), norm="forward")[..., k].conj()  # 400 x 1
U, sigma, Vh = torch.linalg.svd(X, full_matrices=False)
C = (Vh.mH @ ((sigma / (sigma**2 + lam))[:, None] * (U.mH @ Y))).mH
energy, kappa = 2 * Y.abs().square().sum(), sigma[0] / sigma[-1]

written = ca.analyze(sensors, standardize=False)  # every mode at once
assert_close((written.kappa[k], written.score[k]), (kappa, energy / kappa))
assert_close(ca.ridge(written, lam)[k], C)
print(f"κ = {kappa:.0f}; the two weights add up to {C.sum().real:.2f}")
print(f"the heat equation's multiplier is {torch.e ** (-5e-4 * (2 * torch.pi * k) ** 2):.2f}")

# %% [markdown]
# ## When does κ vary?
#
# $\kappa$ compares the *channels* of one mode with one another. It is blind to how large the mode
# is, so a decaying spectrum does not raise it. Three datasets show the range.

# %%
spectra = {
    "heat: one channel": ca.analyze(ca.generate("heat", 400, (64,))),
    "wave: two independent channels": ca.analyze(ca.generate("wave", 400, (64,))),
    "heat: two noisy sensors": ca.analyze(sensors),
}
figure, axes = plots.panels(3)
for label, s in spectra.items():
    for ax, values in zip(axes, (s.energy, s.kappa, s.score), strict=True):
        ax.semilogy(s.wavenumbers[1:25], values[1:25], ".-", label=label)
for ax, name in zip(axes, ("energy $E$", r"condition number $\kappa$", "score"), strict=True):
    ax.set(xlabel="wavenumber $k$", ylabel=name)
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
lesson.show(figure, "energy_kappa_score")

assert (spectra["heat: one channel"].kappa == 1).all()
assert (
    spectra["heat: two noisy sensors"].kappa[1] > 3 * spectra["heat: two noisy sensors"].kappa[24]
)

# %% [markdown]
# The two heat datasets have the same targets, so their energies coincide.
# With one input channel $X_k$ has one singular value, $\kappa = 1$, and **the score is the
# energy**. Independent channels keep $\kappa$ near 1. With two sensors it does vary, but it is
# largest at *low* $k$: there the signal is strong, so the sensors agree and the columns of $X_k$
# are nearly parallel. The score marks down the very modes that are measured best.
#
# ## Units and rank
#
# As written, $\kappa$ also depends on the units of each channel, and it is round-off when one
# channel repeats another. So by default `analyze` first centres each mode across samples, which
# removes the mean field, and divides each channel by its overall size. It then counts the singular
# values above round-off as the *rank* $r$, and reports $\kappa = \sigma_1 / \sigma_r$.

# %%
wave = ca.generate("wave", 400, (64,))
u0, v0 = wave.inputs.split(1, dim=1)
variants = {"as generated": [u0, v0], "v₀ × 1000": [u0, 1000 * v0], "u₀ twice": [u0, u0 / 3, v0]}
rows = {}
for name, channels in variants.items():
    data = ca.Pairs(torch.cat(channels, 1), wave.targets)
    raw, scaled = ca.analyze(data, standardize=False), ca.analyze(data)
    rows[name] = [raw.kappa[k].item(), scaled.kappa[k].item(), scaled.rank[k].item()]
table = pd.DataFrame(rows, index=["κ as written", "κ recommended", "rank"]).T
lesson.table(table)
assert table["κ recommended"].max() < 2 and table["κ as written"].max() > 1e6

# %% [markdown]
# ## Does dividing by κ help?
#
# To find out we need modes whose $\kappa$ varies apart from their energy. In the data below, each
# of 32 modes has a strong and a weak input direction, with a random ratio from 1 to 100, and the
# target reads one of the two. Each rule keeps 8 modes, and we measure the share of fresh targets'
# energy that the ridge fit on those modes fails to predict. The third rule, `gain`, ranks a mode by
# the energy that the fit predicts for a sample left out of it.


# %%
def two_directions(n, ratios, reads, noise):
    latent = torch.randn(n, 2, 33, dtype=torch.cdouble) * (torch.arange(33) > 0)
    strong, weak = latent[:, 0], latent[:, 1] / ratios
    v_hat = torch.stack([strong + weak, strong - weak], 1) + noise * torch.randn_like(latent)
    u_hat = latent[:, [reads]] / (1 + torch.arange(33) / 8)
    return ca.Pairs(*(torch.fft.irfft(z, 65, norm="forward") for z in (v_hat, u_hat)))


def risks(reads, noise):
    ratios = 100 ** torch.rand(33)
    train, test = (two_directions(200, ratios, reads, noise) for _ in range(2))
    s = ca.analyze(train, standardize=False)
    X, Y = s.matrices(test.inputs, test.targets)
    saved = (Y.abs().square() - (X @ ca.ridge(s).mH - Y).abs().square()).sum((1, 2))
    rankings = {"energy": s.energy, "score": s.score, "gain": gain(s, train)}
    total = Y.abs().square().sum()
    return {rule: float(1 - saved[r.topk(8).indices].sum() / total) for rule, r in rankings.items()}


cases = {
    "clean inputs": (1, 0.0),
    "noisy inputs, target on the weak direction": (1, 0.2),
    "noisy inputs, target on the strong direction": (0, 0.2),
}
means = {name: pd.DataFrame(risks(*case) for _ in range(20)).mean() for name, case in cases.items()}
risk = pd.DataFrame(means).T
lesson.table(risk)
assert (risk.score < risk.energy).tolist() == [False, True, False]
assert (risk.gain <= risk.min(axis=1) + 0.01).all()

# %% [markdown]
# Each figure is a mean over 20 datasets. Dividing by $\kappa$ pays in one case of three: when the
# target needs the weak direction and noise has drowned it. With clean inputs, a large $\kappa$
# makes the *coefficients* uncertain but not the *predictions*, because fresh inputs are as small in
# the weak direction as the training inputs were. `gain` measures what matters directly and is at
# least as good in each case. Its limit is that it sees only what a *linear* map predicts.
#
# ## Signal or noise?
#
# Energy has a blind spot of its own: noise has energy too. The recommended rule, `auto`, keeps a
# mode only if it is more coherent with the input than chance allows, or stands clearly above the
# floor of white noise. It ranks those modes by energy less noise, and stops when little signal is
# left. In Jupyter, the figure has a slider for the noise.


# %%
def noisy_sets(noise):
    s = ca.analyze(ca.generate("heat", 400, (128,), output_noise=noise))
    return s, {"condition_aware (score)": ca.select(s, "score"), "static (auto)": ca.select(s)}


def draw(noise):
    s, sets = noisy_sets(noise)
    floor = 2 * s.samples * noise_floor(s).item() / s.energy.sum()
    figure, ax = plots.panels(size=(6.5, 3))
    plots.draw_modes(ax, s, sets)
    ax.axhline(floor, color="0.5", linestyle=":", label="noise floor")
    ax.set(ylim=(1e-6, 1), title=f"output noise {noise}")
    ax.legend()
    by_score, by_auto = map(len, sets.values())
    return figure, (
        f"Under {noise:.0%} output noise, reaching 95% of the energy takes {by_score} modes, and "
        f"`auto` keeps {by_auto}. Like any test, it lets a chance mode through now and then."
    )


lesson.slider(draw, "signal_or_noise", noise=[0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2])

by_score, by_auto = noisy_sets(0.4)[1].values()
assert len(by_auto) < 20 < len(by_score)

# %% [markdown]
# ## What we learned
#
# - Each mode is a small regression. One SVD gives its fit for every $\lambda$, its rank and its
#   $\kappa$.
# - With one input channel the score is the energy. With several, $\kappa$ needs scaled channels and
#   a rank, and dividing by it helps only when noise hides a direction that the target needs.
# - A rule that counts energy also counts noise. `auto` tests for signal first.
#
# Notebook 04 trains networks on the modes that these rules choose.
#
# ## Exercises
#
# **1. Derive.** Show that the energies add up to $\sum_s \operatorname{mean}_x |u^{(s)}(x)|^2$.
# Which modes must count once?

# %% tags=["solution"]
# Parseval sums over all k. Only k = 0 and, on an even grid, k = n/2 are their own negatives.
assert_close(written.energy.sum(), sensors.targets.double().square().mean(-1).sum())
assert written.multiplicity.tolist() == [1] + [2] * 31 + [1]

# %% [markdown]
# **2. Predict, then run.** Make the sensors ten times less noisy. What happens to $\kappa$ at
# $k = 3$?

# %% tags=["solution"]
# σ_max is the signal and σ_min the noise, so better sensors make κ ten times *worse*.
better = ca.generate("heat", 400, grid=(64,), sensors=2, input_noise=0.01)
assert 9 < ca.analyze(better, standardize=False).kappa[k] / kappa < 11

# %% [markdown]
# **3. Code.** Recover the wave equation from data: compare `ca.ridge` with the exact multipliers of
# $u_0$ and $v_0$, which are $\cos \omega T$ and $\sin(\omega T) / \omega$ for $\omega = 2\pi k$ and
# $T = 0.2$.

# %% tags=["solution"]
omega = 2 * torch.pi * torch.arange(1, 32, dtype=torch.float64)
exact = torch.stack([torch.cos(0.2 * omega), torch.sin(0.2 * omega) / omega], 1)
assert_close(ca.ridge(ca.analyze(wave))[1:32, 0].real, exact, atol=1e-5, rtol=0)

# %% [markdown]
# ## References
#
# - The write-up: [Condition-Aware Fourier Neural
#   Operators](https://dvdkm.cc/posts/cond_aware_fno/),
#   "Adaptive Spectral Truncation".
