# %% [markdown]
# # 07 · Per-layer truncation
#
# **Question.** An FNO's first layer sees something like the input, and its last something like the
# solution. Should each layer have its own modes?
#
# **Prerequisites.** Notebooks 03 and 04. **Run time.** About a minute on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository that
# the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
from itertools import pairwise

import pandas as pd
import torch
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.study.lesson import Lesson
from cafno_utils.training.extensions import layer_spectra

lesson = Lesson("07", profile)

# %% [markdown]
# ## The same analysis, one level down
#
# Layer $\ell$ maps the features $v_\ell$ to $v_{\ell+1}$. Treat these as inputs and targets, and
# notebook 03 applies unchanged:
#
# $$\text{score}^\ell(k) = \frac{\|Y_k^\ell\|_F^2}{\kappa(X_k^\ell)}, \qquad
# X_k^\ell \in \mathbb C^{N \times w} \text{ from } v_\ell, \quad
# Y_k^\ell \in \mathbb C^{N \times w} \text{ from } v_{\ell+1}.$$
#
# Features need a trained network, so the write-up's **Algorithm 2** has three steps: train briefly
# with the global set (the *bootstrap*, here 15% of the epochs); choose $\mathcal S^\ell$ for each
# layer by notebook 04's rule; and train again from scratch. Here is one mode of the second layer.

# %%
samples, epochs, width, seeds = lesson.pick((100, 3, 8, 2), (400, 8, 16, 5), (400, 8, 16, 20))


def bootstrap(problem, seed=0, **options):
    train, val = ca.generate(problem, samples, (128,), seed).split(0.8, 0.2)
    run = ca.fit(train, val, epochs=epochs, width=width, seed=seed, **options)
    return run.model, train.inputs


model, inputs = bootstrap("heat", scheme="condition_aware")
with torch.no_grad():
    v = list(model.network.features(model.normalise(inputs)))  # v_0 ... v_4
X, Y = (torch.fft.rfft(f.double(), norm="forward")[..., 3] for f in v[1:3])
by_hand = 2 * Y.abs().square().sum() / torch.linalg.cond(X)

written = list(layer_spectra(model, inputs, standardize=False))
assert_close(written[1].score[3], by_hand)

# %% [markdown]
# The package never holds all the features, as this cell did. It passes a batch at a time through
# the network and folds it into each mode's QR factor, so memory does not grow with $N$.
#
# ## Three things go wrong

# %%
repaired = list(layer_spectra(model, inputs))
figure, axes = plots.panels(3, size=(3.5, 2.9))
for depth, (raw, centred) in enumerate(zip(written, repaired, strict=True), 1):
    axes[0].semilogy(raw.kappa[:64], label=f"layer {depth}")
    axes[1].semilogy(centred.kappa[:64])
    axes[2].semilogy((raw.energy / raw.energy.sum())[:25], ".-")
axes[0].set(xlabel="wavenumber $k$", ylabel="κ", title="as written")
axes[1].set(xlabel="wavenumber $k$", ylabel="κ", title="rank-aware", ylim=(0.5, 1e10))
axes[0].set_ylim(0.5, 1e10)
axes[2].axvspan(-0.5, model.modes[0].wavenumbers.max() + 0.5, color="0.92", zorder=0)
axes[2].set(xlabel="wavenumber $k$", ylabel="share of energy", title="the bootstrap's modes shaded")
figure.legend(loc="outside lower center", ncols=4)
lesson.show(figure, "feature_spectra")

assert written[0].kappa[1:64].min() > 1e6 and (repaired[0].kappa == 1).all()
at_zero = [float(s.energy[0] / s.energy.sum()) for s in written]
lesson.say(f"The mode $k = 0$ holds {min(at_zero):.0%} to {max(at_zero):.0%} of a layer's energy.")

# %% [markdown]
# 1. **The first layer's $\kappa$ is round-off.** The lift copies one input channel into $w$, so
#    $X_k$ has rank 1 and $\sigma_{\min}$ is numerical noise. The rank-aware $\kappa$ says 1.
# 2. **The mean takes a large share of the energy.** Biases and the nonlinearity fill $k = 0$ with
#    something that is the same in every sample.
# 3. **The bootstrap marks its own work.** A mode outside its set has no weight to train, so the
#    features cannot show what that mode would have been good for.
#
# The **recommended** version bootstraps on twice the modes, centres and scales the features, and
# ranks by energy. It also only *adds* to the global set: features rich in a mode are a reason to
# keep it, but the targets may need a mode that is weak in the features.
#
# ## The sets by depth
#
# Recall from notebook 02 that heat is *parabolic* and the wave *hyperbolic*.
# To see what the features themselves prefer, the lower row lets the bootstrap have *every* mode,
# and adds no global set.


# %%
def layer_sets(problem, seed, as_written):
    if as_written:
        model, inputs = bootstrap(problem, seed, scheme="condition_aware")
    else:
        model, inputs = bootstrap(problem, seed, scheme="standard", modes=64)
    spectra = layer_spectra(model, inputs, standardize=not as_written)
    return [ca.select(s, "score" if as_written else "energy", eta=0.95) for s in spectra]


rules = {"as written": True, "centred, bootstrap on all modes": False}
found = {
    (problem, rule): [layer_sets(problem, seed, as_written) for seed in range(seeds)]
    for rule, as_written in rules.items()
    for problem in ("heat", "wave")
}
figure, axes = plots.panels(2, 2, size=(4.6, 1.9), sharex=True, sharey=True)
for ax, ((problem, rule), runs) in zip(axes.flat, found.items(), strict=True):
    for depth, modes in enumerate(runs[0], 1):
        ax.plot(modes.wavenumbers, [depth] * len(modes), "s", color=plots.colour("per_layer"))
    ax.set(title=f"{problem}, {rule}", xlabel="wavenumber $k$", ylabel="layer", yticks=[1, 2, 3, 4])
    ax.set_ylim(4.6, 0.4)
    ax.label_outer()
lesson.show(figure, "sets_by_depth")

# %% [markdown]
# The write-up hints that the sets should *nest* for a parabolic problem, each within the one
# before, as the features grow smoother, and that they need not for a hyperbolic one. The figure is
# one seed; the table counts over all.

# %%
rows = []
for (problem, rule), runs in found.items():
    steps = [(outer, inner) for sets in runs for outer, inner in pairwise(sets)]
    sizes = torch.tensor([[len(modes) for modes in sets] for sets in runs]).float().mean(0)
    nested = f"{sum(inner <= outer for outer, inner in steps)} of {len(steps)}"
    rows.append([problem, rule, " → ".join(f"{size:.0f}" for size in sizes), nested])
columns = ["problem", "rule", "mean size by layer", "sets within the one before"]
lesson.table(pd.DataFrame(rows, columns=columns), index=False)

# %% [markdown]
# The hint is borne out: for heat the sets shrink with depth and
# nearly always nest, while for the wave they stay large and mostly do not. The lone mode at
# $k = 64$ in a first layer's written set is the round-off $\kappa$ at work, as the inputs have
# nothing there.
#
# ## Does it train better?

# %%
trials = lesson.study("per_layer")
lesson.show(plots.errors(trials), "errors")
lesson.compare(trials, baseline="static")

# %%
lesson.verdicts(trials, ("per_layer as written", "condition_aware"), ("per_layer", "static"))
assert all(table.failure.isna().all() for table in trials.values())

# %% [markdown]
# ## What we learned
#
# - The per-mode analysis applies to features, once $\kappa$ knows about rank and the mean is out.
# - The sets nest for heat and not for the wave, as the write-up suspected.
# - In the committed trials Algorithm 2, as written, is a large gain over the global rule on heat
#   and Poisson: features are broader than targets, so it wins back modes that $\eta = 0.95$ threw
#   away. On the wave it does harm.
# - It does not beat a good global set. The recommended version adds a few modes or none, and is
#   within seed noise of `static`.
#
# Notebook 08 lets the set change during training.
#
# ## Exercises
#
# **1. Derive.** What is the rank of the first layer's $X_k$ for $d_\text{in}$ input channels, at
# $k \ne 0$? Check it on the wave problem.

# %% tags=["solution"]
# v_0 = P v + b, and b has nothing at k ≠ 0, so X_k is the inputs' own times Pᵀ: rank d_in.
first = next(layer_spectra(*bootstrap("wave", scheme="standard")))
assert (first.rank[1:64] == 2).all()

# %% [markdown]
# **2. Predict, then run.** What happens to the first layer's written $\kappa$ in float64?

# %% tags=["solution"]
# It grows by the ratio of the two precisions: it never measured the data.
with torch.no_grad():
    lifted = model.network.lift.weight.double() * model.normalise(inputs.double())
assert torch.linalg.cond(torch.fft.rfft(lifted)[..., 3]) > 1e5 * written[0].kappa[3]

# %% [markdown]
# **3. Code.** Build a funnel by hand, with 32, 16, 8 and 4 modes. What share of the spectral
# weights of four 32-mode layers does it have?

# %% tags=["solution"]
funnel, _ = bootstrap("heat", scheme="standard", modes=[ca.ModeSet.box(m) for m in (32, 16, 8, 4)])
assert sum(p.numel() for p in funnel.network.spectral.parameters()) == 60 * 2 * width**2  # of 128

# %% [markdown]
# ## References
#
# - The write-up: [Condition-Aware Fourier Neural
#   Operators](https://dvdkm.cc/posts/cond_aware_fno/),
#   "Per-Layer Spectral Truncation".
