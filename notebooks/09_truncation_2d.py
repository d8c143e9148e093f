# %% [markdown]
# # 09 · Truncation in 2D
#
# **Question.** In two dimensions a set of modes has a *shape*. Which shapes does the data choose,
# and is any of them better than a well-chosen rectangle?
#
# **Prerequisites.** Notebooks 02 to 04. **Run time.** About a minute on two cores.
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

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.spectral.geometry import best_box, nearest_disk
from cafno_utils.study.lesson import Lesson

lesson = Lesson("09", profile)
samples, n = lesson.pick((60, 32), (300, 64))

# %% [markdown]
# ## Eq. 5
#
# A mode is now a pair $\mathbf k = (k_1, k_2)$, and nothing else changes. The write-up asks for the
# smallest set that holds a share $\eta$ of the energy:
#
# $$\mathcal S = \operatorname*{arg\,min}_{S} |S| \quad \text{subject to} \quad
# \sum_{\mathbf k \in S} E(\mathbf k) \ge \eta \sum_{\mathbf k} E(\mathbf k).$$
#
# Taking modes in falling order of energy solves this exactly, since no other $j$ modes hold more
# than the first $j$. So $\kappa$ plays no part in Eq. 5. As before $\mathbf k$ and $-\mathbf k$ are
# one mode, while $(1, 1)$ and $(-1, 1)$, two waves at right angles, are two.

# %%
heat = ca.generate("heat", samples, (n, n))

energy = torch.fft.fft2(heat.targets.double()).abs().square().sum((0, 1)).flatten()
k = torch.cartesian_prod(*[torch.fft.fftfreq(n, 1 / n)] * 2)
order = energy.argsort(descending=True)
count = int((energy[order].cumsum(0) < 0.95 * energy.sum()).sum()) + 1
by_hand = ca.ModeSet(k[order[:count]])  # joins each k with its -k

assert by_hand == ca.select(ca.analyze(heat, standardize=False), rule="energy", eta=0.95)

# %% [markdown]
# ## Shapes
#
# Each panel shows the energy of the centred targets, the set of Eq. 5, and the most energetic
# rectangle of the same size. Darcy's spectrum falls so fast that it takes a larger $\eta$ to show a
# shape. The dot in the middle of the others is $\mathbf k = 0$: their fields have no mean.

# %%
cases = {
    "heat": ({"problem": "heat"}, 0.95),
    "diffusion along $x_1$": ({"problem": "anisotropic_diffusion"}, 0.95),
    "heat, stretched inputs": ({"problem": "heat", "alpha": 2, "stretch": 5}, 0.98),
    "diffusion at 45°": ({"problem": "anisotropic_diffusion", "angle": 45}, 0.95),
    "heat, band-pass inputs": ({"problem": "heat", "band": (6, 11), "T": 0.005}, 0.95),
    "Darcy": ({"problem": "darcy"}, 0.9999),
}
figure, axes = plots.panels(3, 2, size=(3.4, 3.2))
shapes = {}
for ax, (name, (options, eta)) in zip(axes.flat, cases.items(), strict=True):
    spectrum = ca.analyze(ca.generate(n=samples, grid=(n, n), **options))
    modes = ca.select(spectrum, "energy", eta=eta)
    sets = {"box of equal size": best_box(spectrum, len(modes)), "condition_aware (Eq. 5)": modes}
    picture = plots.draw_modes(ax, spectrum, sets, reach=min(20, n // 2))
    ax.set_title(f"{name}, η = {eta}")
    shapes[name] = spectrum, modes, eta
figure.colorbar(picture, ax=axes, label="log₁₀ share of energy", shrink=0.6)
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2)
lesson.show(figure, "shapes")

# %% [markdown]
# For each set, the table gives the radius $K^*$ of the disk that it most resembles, their overlap
# (intersection over union), and the size of the smallest rectangle that holds as much energy.


# %%
def smallest_rectangle(spectrum, eta):
    reach, sizes = spectrum.wavenumbers.abs(), range(1, n // 2 + 2)
    inside = ((reach < torch.tensor([a, b])).all(1) for a in sizes for b in sizes)
    return min(
        int(i.sum()) for i in inside if spectrum.energy[i].sum() >= eta * spectrum.energy.sum()
    )


rows = {
    name: [len(modes), *nearest_disk(modes), smallest_rectangle(spectrum, eta)]
    for name, (spectrum, modes, eta) in shapes.items()
}
geometry = pd.DataFrame(rows, index=["modes", "K*", "overlap", "modes in a rectangle"]).T
lesson.table(geometry)

waste = geometry["modes in a rectangle"] / geometry.modes
assert geometry.overlap.idxmax() == "heat" and geometry.overlap.heat > 0.9
assert waste["diffusion along $x_1$"] < 1.25 < 1.5 < waste["diffusion at 45°"]

# %% [markdown]
# - **Heat gives a disk**, as the write-up predicts. That needs isotropic inputs, a periodic domain
#   and energy that falls with $|\mathbf k|$: band-pass inputs give a ring.
# - **Anisotropy gives an ellipse**, which is *short* along the direction of strong diffusion.
#   Stretched inputs do the same under isotropic heat, so the shape alone does not reveal the
#   physics.
# - **Darcy gives a cross** with a thick middle, although its equation is isotropic. Its walls make
#   a kink when the square is wrapped into a torus, and that spreads energy along the two axes.
# - **A rectangle does well** unless the ellipse lies obliquely or the set is hollow.
#
# ## Trained models
#
# Each chosen set meets the best rectangle of its size, which may have a few modes more and never
# has fewer. One pair of arms uses the rule as written; the other gives the recommended ranking a
# budget of 60 modes.

# %%
trials = lesson.study("truncation_2d")
lesson.show(plots.errors(trials), "errors")
lesson.compare(trials, baseline="box like static")

# %%
lesson.verdicts(
    trials, ("condition_aware", "box like condition_aware"), ("static, 60 modes", "box like static")
)
assert all(table.failure.isna().all() for table in trials.values())

# %% [markdown]
# ## Zero-shot super-resolution
#
# A set holds wavenumbers and not grid positions, so an irregular one carries over to a finer grid
# as a box does. Every trial was also scored on its test functions at twice the resolution.

# %%
for label, table in trials.items():
    chosen = table[table.arm == "static, 60 modes"].groupby("problem", sort=False)
    means = chosen[["test_error", "finer_error"]].mean()
    lesson.say(f"**{label.capitalize()}**, `static` with 60 modes:")
    lesson.table(means.set_axis(["training grid", "twice as fine"], axis=1))

# %% [markdown]
# In the committed trials the two linear problems lose nothing on the finer grid. Darcy and
# Navier-Stokes still work, but with about twice the error or more. Both have a mean field, so their
# models read coordinate channels. A likely cause, which we have not isolated, is that a jump (in a
# coordinate where it wraps round, or in Darcy's coefficient) looks different on every grid.
#
# ## What the precomputation costs
#
# The write-up counts $4 \times 10^6$ operations for 1,000 samples at $64^2$. The FFTs that come
# first take some 60 times as many, but either is nothing beside training. These are the committed
# timings of `benchmarks/analysis.py`.

# %%
measured = lesson.benchmark("analysis")
for title, rows in measured["tables"].items():
    lesson.say(f"**{title}** ({measured['hardware']}, {measured['threads']} threads)")
    lesson.table(pd.DataFrame(rows), index=False)

# %% [markdown]
# ## What we learned
#
# - Eq. 5 is a sort by energy. Its set is a disk only for isotropic inputs on a periodic domain.
# - In the committed trials a chosen shape clearly beats the best rectangle of its size only on
#   oblique diffusion. It gains a few percent on Darcy, and on isotropic heat it *loses* by about a
#   tenth. As in 1D, the number of modes matters far more than their shape. (Notebook 11 has one
#   more exception, the 2D wave.)
# - Choosing modes costs far less than the write-up's 0.5% of training.
#
# Notebook 10 puts together the parts that worked.
#
# ## Exercises
#
# **1. Derive.** The heat targets have $E(\mathbf k) \propto |\mathbf k|^{-1} e^{-a |\mathbf k|^2}$
# with $a = 8\pi^2 \nu T$. Replace the sum by an integral, and predict $K^*$ for $\nu T = 5 \cdot
# 10^{-4}$.

# %% tags=["solution"]
# The area element cancels the 1/|k|, so the share within K is erf(K √a).
predicted = torch.erfinv(torch.tensor(0.95)) / (8 * torch.pi**2 * 5e-4) ** 0.5
assert abs(geometry["K*"].heat / predicted - 1) < 0.08

# %% [markdown]
# **2. Predict, then run.** Which shape does Poisson's equation give at $\eta = 0.9999$? It is
# elliptic, like Darcy's.

# %% tags=["solution"]
# A disk. The cross came from the walls, and this Poisson problem is periodic.
poisson = ca.analyze(ca.generate("poisson", samples, (n, n)))
assert nearest_disk(ca.select(poisson, "energy", eta=0.9999))[1] > 0.9

# %% [markdown]
# **3. Code.** Recover the angle of the oblique diffusion from its set alone.

# %% tags=["solution"]
# The set is shortest along the direction of strong diffusion.
k = shapes["diffusion at 45°"][1].wavenumbers.double()
short = torch.linalg.eigh(k.T @ k).eigenvectors[:, 0]
assert abs(torch.atan(short[1] / short[0]).rad2deg() - 45) < 3

# %% [markdown]
# ## References
#
# - The write-up: [Condition-Aware Fourier Neural
#   Operators](https://dvdkm.cc/posts/cond_aware_fno/),
#   "Extension to Two-Dimensional Domains".
