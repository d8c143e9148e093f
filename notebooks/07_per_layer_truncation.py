# %% [markdown]
# # 07 · A set of modes for each layer
#
# So far, every layer of an FNO has had the same modes, chosen from the targets. But the first
# layer sees something like the input, and only the last sees something like the solution. The
# write-up's second extension gives each layer its own set. We look inside a network to see
# whether the layers really differ, and then test the idea.
#
# **You need** [notebook 01](01_fourier_neural_operators.ipynb),
# [notebook 03](03_regression_per_mode.ipynb) and [notebook 04](04_truncation_1d.ipynb). **It
# runs** in about two minutes on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import pandas as pd
import torch
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson
from cafno_utils.training.parts.per_layer import layer_spectra

lesson = Lesson("07", profile)

# %% [markdown]
# ## What the layers see
#
# The fields inside a network are called its *features*. As in
# [notebook 01](01_fourier_neural_operators.ipynb), $v_0$ is the field after the lift, and
# $v_\ell$ is the field after $\ell$ layers. Each has $w$ channels. Let us train an FNO briefly on
# the heat equation, giving it almost every mode of the grid, and look at the features of one
# sample.


# %%
def train_briefly(problem, seed=0, **options):
    """A model and its training inputs."""
    pairs = ca.generate(
        problem, n=lesson.pick(smoke=100, laptop=400), grid=128, seed=seed
    )
    train, val = pairs.split(0.8, 0.2)
    epochs = lesson.pick(smoke=2, laptop=8)
    run = ca.fit(train, val, epochs=epochs, width=16, seed=seed, **options)
    return run.model, train.inputs


@torch.no_grad()
def features(model, inputs):
    """v_0 to v_4. A fitted model scales its inputs before its network."""
    return list(model.network.features(model.normalise(inputs)))


model, inputs = train_briefly("heat", scheme="standard", modes=64)
v = features(model, inputs)

# %%
figure, axes = plots.panels(rows=3, height=1.6, sharex=True)
for ax, depth in zip(axes, (0, 2, 4), strict=True):
    three = v[depth][0].std(dim=1).topk(3).indices
    ax.plot(torch.arange(128) / 128, v[depth][0, three].T, linewidth=1.2)
    ax.set(ylabel=f"$v_{depth}$")
ax.set(xlabel="position $x$")
lesson.show(
    figure,
    "features",
    alt=(
        "Three channels at three depths. They are jagged after the lift and"
        " become smoother with depth."
    ),
)

# %% [markdown]
# **Figure 7.1.** The three strongest channels after the lift (top), after two layers and after
# all four (bottom).
#
# The features start as rough as the input, and end nearly as smooth as the target. So the early
# layers handle modes that the last one has no use for.

# %% [markdown]
# ## The same analysis, one level down
#
# A layer turns $v_{\ell-1}$ into $v_\ell$. Treat these as its own inputs and targets, and all of
# [notebook 03](03_regression_per_mode.ipynb) applies unchanged. For each mode, $X_k$ now holds
# the coefficients of $v_{\ell-1}$, and $Y_k$ holds those of $v_\ell$. Each has a row for every
# sample and $w$ columns. The score is again the energy of $Y_k$ divided by the condition number
# of $X_k$.

# %%
k = 3  # in the second layer, which turns v[1] into v[2]
X = torch.fft.rfft(v[1].double(), norm="forward")[..., k].conj()
Y = torch.fft.rfft(v[2].double(), norm="forward")[..., k].conj()
by_hand = 2 * Y.abs().square().sum() / torch.linalg.cond(X)

# layer_spectra runs ca.analyze for each of the four layers in turn.
written = list(layer_spectra(model, inputs, standardize=False))
assert_close(written[1].score[k], by_hand)

# %% [markdown]
# There is a circle here. To choose the modes we need features, to get features we need a trained
# network, and to train one we need modes. The write-up's **Algorithm 2** breaks the circle in
# three steps.
#
# 1. Train briefly with one set for all the layers, chosen as in
#    [notebook 04](04_truncation_1d.ipynb). This short run is called the *bootstrap*.
# 2. Apply the rule of [notebook 04](04_truncation_1d.ipynb) to each layer's features, which gives
#    a set for each layer.
# 3. Train a new network from scratch with those sets.
#
# Step 2 can be read in two ways. The algorithm computes the score, so we start by taking modes in
# that order. But its energy criterion asks for the smallest set, which means the order of energy
# alone. We train both below.


# %%
def algorithm_2(problem, seed=0):
    """Steps 1 and 2: a set for each layer."""
    bootstrap, inputs = train_briefly(problem, seed, scheme="condition_aware")
    spectra = layer_spectra(bootstrap, inputs, standardize=False)
    return [
        ca.select(spectrum, rule="score", eta=0.95) for spectrum in spectra
    ]


sets = {problem: algorithm_2(problem) for problem in ("heat", "wave")}

# %%
figure, axes = plots.panels(rows=2, height=2.1, sharex=True)
for ax, (problem, by_layer) in zip(axes, sets.items(), strict=True):
    for layer, modes in enumerate(by_layer, start=1):
        ax.plot(
            modes.wavenumbers,
            [layer] * len(modes),
            "s",
            color=plots.colour("per_layer"),
            markersize=4,
        )
    ax.set(title=problem, ylabel="layer", yticks=[1, 2, 3, 4], ylim=(4.6, 0.4))
ax.set(xlabel="wavenumber $k$")
lesson.show(
    figure,
    "sets_by_depth",
    alt=(
        "For heat, the first layer keeps many modes and later layers fewer and"
        " fewer. For the wave, every layer keeps many."
    ),
)

# %% [markdown]
# **Figure 7.2.** The modes that Algorithm 2 gives each layer. Each square is one kept mode.
#
# For heat, the sets shrink with depth like a funnel, just as the features grew smoother. For the
# wave they stay large, because a wave is never smoothed. The write-up anticipates this
# difference. (The lone square at $k = 64$ comes from rounding, as we explain below.) The figure is one
# seed, so we check the sizes on a few more.

# %%
seeds = range(lesson.pick(smoke=1, laptop=4))
sizes = {
    problem: (
        pd.DataFrame(
            [map(len, algorithm_2(problem, seed)) for seed in seeds]
        ).mean()
    )
    for problem in ("heat", "wave")
}
table = pd.DataFrame(sizes).set_axis([f"layer {i}" for i in (1, 2, 3, 4)])
lesson.say(f"The number of kept modes, averaged over {len(seeds)} seed(s):")
lesson.table(table)

# %% [markdown]
# ## Three things to watch for
#
# **The first layer's condition number is rounding error.** The lift makes 16 channels out of one,
# so they are all multiples of each other. Then $X_k$ has rank 1, and its smallest singular value
# would be exactly zero if computers did not round. The recommended $\kappa$ of
# [notebook 03](03_regression_per_mode.ipynb) ignores such singular values.

# %%
recommended = list(layer_spectra(model, inputs))

figure, axes = plots.panels(2, sharey=True)
for ax, spectra in zip(axes, (written, recommended), strict=True):
    for layer, spectrum in enumerate(spectra, start=1):
        ax.semilogy(range(1, 65), spectrum.kappa[1:], label=f"layer {layer}")
    ax.set(xlabel="wavenumber $k$")
axes[0].set(title="as written", ylabel="condition number κ")
axes[1].set(title="recommended")
plots.legend_below(figure, columns=4)
lesson.show(
    figure,
    "kappa_by_layer",
    alt=(
        "As written, the first layer's condition number is around a hundred"
        " million, far above the other layers. The recommended one is exactly"
        " 1 for that layer."
    ),
)

# %% [markdown]
# **Figure 7.3.** The condition number of each layer's input features, computed in two ways.
#
# Follow the blue line. As written it is enormous, and counted properly it is 1. Now look at its
# end, $k = 64$. The inputs have nothing there, so *all* the singular values are rounding error,
# and their ratio is small. The layer's *output* has a little energy there, made by its
# activation. Divided by about 20, where the other modes are divided by about $10^8$, that gives
# the highest score of all. This is why Figure 7.2 kept it. In order of energy, that cannot
# happen. The write-up also warns that a mode whose largest singular value is negligible holds no
# signal, and that test would drop this one.
#
# **The mean takes up energy.** The vectors $b$ and the activations give every channel an offset.
# That offset sits at $k = 0$, and it uses up part of the 95% although it is the same for every
# sample.

# %%
at_zero = [float(s.energy[0] / s.energy.sum()) for s in written]
lesson.say(
    f"The mode $k = 0$ holds from {min(at_zero):.0%} to {max(at_zero):.0%} of"
    " a layer's energy."
)

# %% [markdown]
# **The bootstrap depends on its own set.** A mode outside that set still passes through the
# pointwise path, so it shows up in the features. But it has no $M(k)$ to train, so the features
# cannot show what the network would have done with one.
#
# The **recommended** scheme `per_layer` answers each of these in turn. It takes the write-up's
# smallest set, in which $\kappa$ plays no part. It subtracts the average sample, which removes the
# offset. And its bootstrap gets twice as many modes as `static` would keep. It also only *adds* to
# the set of `static`, since the targets may need a mode that is weak in the features.

# %% [markdown]
# ## Does it train better?
#
# We compare each version with the scheme that it extends, on the three linear equations and on
# Burgers. The bootstrap gets 15% of the epochs. Training uses the package's own settings, as in
# [notebook 06](06_learnable_regularisation.ipynb).

# %%
trials = lesson.study("per_layer")
assert trials["this run"].failure.isna().all()

# %%
lesson.show(
    plots.errors(trials),
    "errors",
    alt=(
        "Test errors of five arms on four problems. Algorithm 2 as written"
        " greatly improves on the single written set for heat and Poisson. The"
        " recommended version matches static."
    ),
)

# %% [markdown]
# **Figure 7.4.** Test errors, with one dot for each seed. Compare black with orange, and yellow
# with blue.
#
# In the committed panel, Algorithm 2 as written (black) is a large gain over `condition_aware`
# (orange) on heat and Poisson. The features are broader than the targets, so it wins back modes
# that $\eta = 0.95$ threw away. On heat it catches up with `static`. On Burgers it adds only
# about one mode, and gains nothing. On the wave the sets are no larger than before, and the
# error is higher. A likely reason is that the layers no longer agree on which modes to carry.
# Taking the smallest set instead (green) makes no clear difference there. In the smaller run of
# the `laptop` profile, it loses on Burgers.
#
# The recommended version (yellow) cannot be told from `static` (blue). When the single set is
# already generous, the layers have little to add. On the wave and Burgers they add no mode at
# all, so the two arms are the very same runs.

# %%
lesson.verdicts(
    trials,
    ("per_layer as written", "condition_aware"),
    ("per_layer as written, by energy", "per_layer as written"),
    ("per_layer", "static"),
)

# %% [markdown]
# The [full table](../results/per_layer.md) has every number.

# %% [markdown]
# ## Summary
#
# - A layer's features can be analysed mode by mode, just like a dataset.
# - For heat, the features grow smoother with depth and the sets shrink. For the wave they do not.
# - Algorithm 2 helps when the features are much broader than the targets, as for heat and
#   Poisson. It does not improve on a good single set.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: the rank after the lift
#
# The wave problem has two input channels, and our network has width 16. What is the rank of the
# first layer's $X_k$, for $k \ne 0$?

# %% tags=["exercise"]
rank = TODO  # a whole number

wave_model, wave_inputs = train_briefly("wave", scheme="standard")
ranks = [s.rank[3].item() for s in layer_spectra(wave_model, wave_inputs)]
check_1 = checker(
    lambda answer: answer == ranks[0],
    hint="The lift is linear, and its offset has nothing at k ≠ 0.",
)
check_1(rank)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# Each lifted channel is a combination of the two input channels, plus a constant. The constant
# lives at $k = 0$. So at any other mode, the 16 columns are combinations of two, and the rank
# is 2. The first activation breaks that tie, and the later layers have a higher rank.

# %% tags=["solution"]
print("rank at k = 3, by layer:", ranks)
check_1(2)

# %% [markdown]
# ### Exercise 2: build a funnel
#
# `ca.FNO` accepts a list with one `ModeSet` for each layer. Build one for a single input and
# output channel, of width 16, whose layers keep boxes of 32, 16, 8 and 4 modes.


# %% tags=["exercise"]
def funnel():
    return TODO  # ca.FNO(inputs, outputs, width=..., modes=[...])


def is_a_funnel(answer):
    network = answer()
    boxes = [ca.ModeSet.box(K) for K in (32, 16, 8, 4)]
    lifted = next(network.features(inputs[:1]))
    return list(network.modes) == boxes and lifted.shape[1] == 16


check_2 = checker(
    is_a_funnel,
    hint="Each entry of the list is a `ca.ModeSet.box(K)`.",
)
check_2(funnel)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# The spectral weights are proportional to the total number of modes. The funnel has 60, where
# four boxes of 32 would have 128. A smaller model is the other thing that per-layer sets can
# offer.


# %% tags=["solution"]
def funnel():
    return ca.FNO(
        1, 1, width=16, modes=[ca.ModeSet.box(K) for K in (32, 16, 8, 4)]
    )


for network in (funnel(), ca.FNO(1, 1, 16, ca.ModeSet.box(32))):
    print(
        f"{sum(p.numel() for p in network.spectral.parameters()):,} spectral"
        " weights"
    )
check_2(funnel)

# %% [markdown]
# ### Exercise 3: do the sets nest?
#
# Sets *nest* if each layer's modes are all among those of the layer before. A mode that one
# layer drops is then never wanted again. Write a function that counts how many of the three
# steps from one layer to the next are nested. For two mode sets, `a <= b` tests whether `a` lies
# within `b`. Then try it on `sets["heat"]` and `sets["wave"]`.


# %% tags=["exercise"]
def nested_steps(by_layer):
    return TODO


box = ca.ModeSet.box
examples = {
    3: [box(9), box(5), box(5), box(2)],
    1: [box(2), box(4), box(3), ca.ModeSet([7])],
}
check_3 = checker(
    lambda answer: all(answer(s) == count for count, s in examples.items()),
    hint="Compare `by_layer[i + 1]` with `by_layer[i]`.",
)
check_3(nested_steps)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# We count the neighbouring pairs in which the later set lies within the earlier one. For heat
# the sets nest, because each layer only smooths what it is given. For the wave they do not. Its
# layers keep about as many modes as each other, but not the same ones.


# %% tags=["solution"]
def nested_steps(by_layer):
    return sum(by_layer[i + 1] <= by_layer[i] for i in range(3))


for problem, by_layer in sets.items():
    print(f"{problem}: {nested_steps(by_layer)} of 3 steps are nested")
check_3(nested_steps)

# %% [markdown]
# ## Where to go next
#
# [Notebook 08](08_dynamic_truncation.ipynb) lets the set change while the network trains. This
# notebook follows the section "Per-Layer Spectral Truncation" of
# [Condition-Aware Fourier Neural Operators](https://dvdkm.cc/posts/cond_aware_fno/).
