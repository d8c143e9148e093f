# %% [markdown]
# # 04 · Truncation in 1D
#
# **Question.** Does an FNO learn better on the modes that the data chooses than on a fixed
# low-pass box? And if it does, is that because of *which* modes it keeps, or *how many*?
#
# **Prerequisites.** Notebooks 01 and 03. **Run time.** Under two minutes on two cores.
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
from cafno_utils.study.lesson import Lesson

lesson = Lesson("04", profile)

# %% [markdown]
# ## The rule
#
# Sort the modes by notebook 03's score, $E(k) / \kappa(k)$, and
# keep them in that order until they hold a share $\eta$ of the energy:
#
# $$\sum_{k \in \mathcal S} E(k) \;\ge\; \eta \sum_k E(k), \qquad \eta = 0.95 .$$
#
# The scheme `condition_aware` is this rule **as written**, on every layer. By hand, for the wave
# equation:

# %% tags=["nbval-check-output"]
data = {name: ca.generate(name, 800, grid=(128,)) for name in ("heat", "poisson", "wave")}

v_hat, u_hat = (torch.fft.rfft(f.double()) for f in (data["wave"].inputs, data["wave"].targets))
energy = u_hat.abs().square().sum((0, 1))
energy[1:-1] *= 2  # k and -k
kappa = torch.linalg.cond(v_hat.permute(2, 0, 1))
order = (energy / kappa).argsort(descending=True)
share = energy[order].cumsum(0) / energy.sum()
by_hand = ca.ModeSet(order[: int((share < 0.95).sum()) + 1])

assert by_hand == ca.select(ca.analyze(data["wave"], standardize=False), rule="score", eta=0.95)
print(by_hand.wavenumbers.flatten().tolist())

# %% [markdown]
# ## The kept sets
#
# We set it beside the `standard` box of 12 modes and beside `static`, the **recommended** selection
# of notebook 03.

# %%
figure, axes = plots.panels(3, size=(3.5, 3))
floors = {}
for ax, (name, pairs) in zip(axes, data.items(), strict=True):
    spectrum = ca.analyze(pairs, standardize=False)
    sets = {
        "standard": ca.ModeSet.box(12),
        "condition_aware": ca.select(spectrum, "score", eta=0.95),
        "static": ca.select(ca.analyze(pairs)),
    }
    plots.draw_modes(ax, spectrum, sets)
    ax.set_title(name)
    for scheme, modes in sets.items():
        held = spectrum.energy[modes.wavenumbers].sum() / spectrum.energy.sum()
        floors[name, scheme] = f"{len(modes)} kept, {(1 - held).clamp_min(0).sqrt():.1%}"
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
lesson.show(figure, "kept_sets")
lesson.table(pd.Series(floors).unstack())

# %% [markdown]
# The table gives each set's size and the relative error of a model that is perfect on the set and
# zero outside it. Energy is a *square*, so $\eta = 0.95$ allows an error of up to
# $\sqrt{0.05} = 22\%$. Where the spectrum falls steeply, as for heat and Poisson, the rule stops
# after a handful of modes. For the wave it keeps more than twice as many as the box, and skips
# those at which $\cos 2\pi k T$ happens to be small.
#
# Here is the same trade for any $\eta$; in Jupyter it has a slider.


# %%
def draw(eta):
    figure, axes = plots.panels(3, size=(3.5, 2.5))
    for ax, (name, pairs) in zip(axes, data.items(), strict=True):
        spectrum = ca.analyze(pairs, standardize=False)
        modes = ca.select(spectrum, "score", eta=eta)
        plots.draw_modes(ax, spectrum, {"condition_aware": modes})
        ax.set_title(f"{name}, η = {eta}: {len(modes)} kept")
    return figure, f"At η = {eta}, the modes left out can cost {(1 - eta) ** 0.5:.2%} of error."


lesson.slider(draw, "eta", eta=[0.5, 0.9, 0.95, 0.999, 0.9999, 0.99999, 0.999999])

# %% [markdown]
# An FNO can do better than this floor, since $W$ and the nonlinearity reach every mode. How much
# better is a question for experiment.
#
# ## The experiment
#
# An *arm* is one way to train, and a *trial* is one arm on one problem with one seed. For one seed
# the arms share their data, their batches and their first pointwise weights, so we can compare them
# seed by seed: they are *paired*.
#
# | Arm | What it tells us |
# |---|---|
# | `standard` | the baseline: 12 modes |
# | `condition_aware` | the rule as written |
# | `box of equal size` | as many low modes as that rule keeps, and $k = 0$: which, or how many? |
# | `ridge` | notebook 03's closed-form fit, with no network at all |
# | `auto` | notebook 10's whole recipe, with its own optimiser |
# | `static` | the recommended selection alone |
#
# Training follows the write-up's protocol: Adam at a constant $10^{-3}$ on the mean squared error,
# scored after the last epoch. Its own experiments were in 2D, so this is an analogue of its table
# and not a reproduction. *This run* is trained now, at the size of your profile; *committed* is the
# same study at full size, read from `results/`.

# %%
trials = lesson.study("truncation_1d")
lesson.show(plots.curves(trials), "curves")

# %%
lesson.show(plots.errors(trials), "errors")
lesson.compare(trials, baseline="standard")

# %% [markdown]
# A ratio is the geometric mean, over seeds, of an arm's error divided by the baseline's; below 1
# the arm is better. The last column is the chance of so clear a difference between equal arms,
# raised by Holm's rule to allow for the number of comparisons in the table.

# %%
lesson.verdicts(
    trials,
    ("condition_aware", "standard"),
    ("condition_aware", "box of equal size"),
    ("static", "standard"),
)
for table in trials.values():
    assert table.failure.isna().all()
    assert table[table.arm == "ridge"].test_error.max() < 1e-5

# %% [markdown]
# ## What we learned
#
# From the committed trials:
#
# - The written rule beats the standard FNO on the wave, where the write-up says that it should, and
#   is several times worse on heat and Poisson, where $\eta = 0.95$ keeps too little.
# - Both results come from *how many* modes it keeps. A box of equal size cannot be told from it.
# - `static`, which sizes the set from the data, wins on heat and the wave, and on Poisson chooses
#   about the standard box.
# - Ridge alone solves all three to round-off, because they are linear. They test how well a network
#   can imitate a multiplier, and no more; notebook 06 puts that fit inside the model.
#
# Notebook 05 turns to the write-up's argument for why its method should train faster.
#
# ## Exercises
#
# **1. Derive.** Which $\eta$ guarantees that the discarded modes cost at most 1% of relative error?
# How many modes does it keep on each problem?

# %% tags=["solution"]
# The error is √(1 - η), so η = 0.9999.
for name, pairs in data.items():
    spectrum = ca.analyze(pairs, standardize=False)
    modes = ca.select(spectrum, "energy", eta=0.9999)
    assert spectrum.energy[modes.wavenumbers].sum() >= 0.9999 * spectrum.energy.sum()
    print(name, len(modes))

# %% [markdown]
# **2. Predict, then run.** Give the heat problem inputs with $20 \le k \le 24$ only. What does the
# standard box see, and what does `ca.select` keep?

# %% tags=["solution"]
# The box sees nothing at all. Selection finds the band, and adds k = 0 for the hidden layers.
band = ca.generate("heat", 200, grid=(128,), band=(20, 24), T=0.005)
assert ca.select(ca.analyze(band)) == ca.ModeSet([0, 20, 21, 22, 23, 24])

# %% [markdown]
# **3. Code.** Train the standard FNO and `static` on a wave with those inputs. Which has fewer
# parameters, and which the lower error?

# %% tags=["solution"]
train, val = ca.generate("wave", 200, grid=(64,), band=(20, 24)).split(0.8, 0.2)
runs = {
    scheme: ca.fit(train, val, scheme, epochs=10, width=16) for scheme in ("standard", "static")
}
assert len(runs["static"].model.modes[0]) < len(runs["standard"].model.modes[0])
assert runs["static"].history.val_error.min() < runs["standard"].history.val_error.min() / 3

# %% [markdown]
# ## References
#
# - The write-up: [Condition-Aware Fourier Neural
#   Operators](https://dvdkm.cc/posts/cond_aware_fno/),
#   "Adaptive Truncation Rule" and "Empirical Results".
