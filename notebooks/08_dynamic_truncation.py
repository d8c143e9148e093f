# %% [markdown]
# # 08 · Changing the modes during training
#
# Until now we have chosen the modes once, before training. Partway through training we know more,
# because the network's errors show what it has yet to learn. The write-up's third extension lets
# the set of modes follow those errors. We will see what that gains, and meet a trap that it sets.
#
# **You need** [notebook 03](03_regression_per_mode.ipynb) and
# [notebook 04](04_truncation_1d.ipynb). **It runs** in under three minutes on two cores.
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

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("08", profile)

# %% [markdown]
# ## What is left to learn
#
# The *residual* is the target minus the prediction. It is a field like any other, so it has a
# spectrum. We train `condition_aware` on the wave equation, as in
# [notebook 04](04_truncation_1d.ipynb), and compare the residual's energy with the target's. The
# option `keep="last"` returns the model from the last epoch, where `ca.fit` would otherwise go
# back to the best one.

# %%
samples, epochs = lesson.pick(smoke=(150, 10), laptop=(400, 40))
train, val = ca.generate("wave", n=samples, grid=128).split(0.8, 0.2)
options = {"epochs": epochs, "width": 16, "keep": "last"}
model = ca.fit(train, val, "condition_aware", **options).model


def energy(fields):
    """E(k), for 1D fields on an even grid."""
    modes = torch.fft.rfft(fields.double(), norm="forward")
    squares = modes.abs().square().sum((0, 1))
    squares[1:-1] *= 2  # these stand for both k and -k
    return squares


left_over = energy(train.targets - ca.predict(model, train.inputs))

# %%
k = torch.arange(1, 64)
kept = torch.isin(k, model.modes[0].wavenumbers)
figure, ax = plots.panels(height=3.7)
ax.semilogy(
    k, energy(train.targets)[k], color="0.6", linewidth=1, label="target"
)
ax.semilogy(k[kept], left_over[k[kept]], "o", label="residual, kept mode")
ax.semilogy(k[~kept], left_over[k[~kept]], "x", label="residual, other mode")
ax.set(xlabel="wavenumber $k$", ylabel="energy")
plots.legend_below(figure)
lesson.show(
    figure,
    "residual",
    alt=(
        "On kept modes the residual's energy lies far below the target's. On"
        " the highest modes, which were left out, it is nearly as large."
    ),
)

# %% [markdown]
# **Figure 8.1.** The energy of the targets, and of what the trained network gets wrong.
#
# On the kept modes, the dots lie far below the grey line, so the network has learned them. The
# crosses are the other modes. Below $k = 40$, the network has built even these in part,
# indirectly through its activations. Beyond that, the crosses lie close to the grey line. The
# residual points to modes that we should have kept.

# %% [markdown]
# ## The write-up's rule
#
# The write-up scores each mode by the energy of the residual, in place of that of the target.
# With $R_k$ holding the residuals' coefficients, its Eq. 4 is
#
# $$\text{score}(k) = \frac{\|R_k\|^2}{\kappa(k)} .$$
#
# The inputs have not changed, so neither has $\kappa$. The rule of
# [notebook 04](04_truncation_1d.ipynb) then picks a new set, which *replaces* the old one. Modes
# that stay keep their weights, new modes start at zero, and the others are dropped. We call this
# an *update*. Let us make one by hand.

# %%
kappa = ca.analyze(train, standardize=False).kappa
order = (left_over / kappa).argsort(descending=True)
share_so_far = left_over[order].cumsum(0) / left_over.sum()
new_set = ca.ModeSet(order[: int((share_so_far < 0.95).sum()) + 1])

old_set = model.modes[0]
before = ca.relative_l2(ca.predict(model, val.inputs), val.targets)
for layer in model.network.spectral:
    layer.set_modes(new_set)
after = ca.relative_l2(ca.predict(model, val.inputs), val.targets)

dropped = sum(mode not in new_set for mode in old_set)
added = sum(mode not in old_set for mode in new_set)
lesson.say(
    f"The update adds {added} modes, and drops {dropped} of the {len(old_set)}"
    f" that the network had. The validation error goes from {before:.3f} to"
    f" {after:.3f}."
)

# %% [markdown]
# ## The trap
#
# The error went *up*. A mode that has been learned leaves almost no residual. So it gets a low
# score, and is dropped precisely because it was doing its job.
#
# The cleanest example needs no network. Let four modes have the energies 100, 10, 1 and 0.1, and
# suppose that after each update the model learns its set perfectly.

# %% tags=["nbval-check-output"]
E = torch.tensor([100, 10, 1, 0.1])
residual = E
for _ in range(4):
    order = residual.argsort(descending=True)
    share_so_far = residual[order].cumsum(0) / residual.sum()
    chosen = order[: int((share_so_far < 0.95).sum()) + 1]
    residual = E.index_fill(0, chosen, 0)  # only the chosen modes are learned
    print(f"set {chosen.tolist()}, squared error {residual.sum():.1f}")

# %% [markdown]
# The set swaps back and forth for ever. A real network learns no mode perfectly, so the effect is
# milder, and with more training it can recover from an update.
#
# That makes the timing of the updates important. The write-up makes $m$ of them, and puts update
# $i$ after epoch $\lfloor t_{\max}\, \rho^{\,m - i} \rfloor$. Here $t_{\max}$ is the number of
# epochs, and we take $\rho = 1/2$. For 40 epochs and $m = 3$, the updates come after epochs 10,
# 20 and 40. Taken literally, the last one comes when no training is left. It can then only drop
# what was learned, since the modes that it adds stay at zero.

# %% [markdown]
# ## Grow freely, and prune with care
#
# The **recommended** scheme `dynamic` keeps the idea, and uses the residual only for what it can
# tell us.
#
# - **Grow.** The residual only *adds* modes, at most about a quarter of the set at a time. They
#   start at zero, so adding them changes no prediction.
# - **Prune.** The modes in which the targets have the least energy are switched off for a moment.
#   They are dropped only if the validation error does not rise. The modes that the rule `"auto"`
#   asks for always stay, because midway through training the error is still large enough to hide
#   the loss of a weak mode that matters at the end.
# - **Finish the updates early.** Update $i$ comes after epoch
#   $\lfloor 0.8\, t_{\max} (1 - \rho^i) \rfloor$, so the last fifth of training is undisturbed.
#
# We now train both versions on heat, where the written rule starts with only five modes.

# %%
heat = ca.generate("heat", n=samples, grid=128).split(0.8, 0.2)
runs = {
    "dynamic as written": ca.fit(*heat, "dynamic", as_written=True, **options),
    "dynamic": ca.fit(*heat, "dynamic", **options),
}
colours = {"dynamic as written": "black", "dynamic": plots.colour("dynamic")}

# %%
figure, axes = plots.panels(rows=2, height=2.4, sharex=True)
for ax, (label, run) in zip(axes, runs.items(), strict=True):
    # run.sets maps an epoch to the layers' sets from that epoch on.
    for row, by_layer in enumerate(run.sets.values()):
        modes = by_layer[0].wavenumbers
        ax.plot(
            modes,
            [row] * len(modes),
            "s",
            color=colours[label],
            markersize=4,
        )
    names = [f"after epoch {t}" if t else "at the start" for t in run.sets]
    ax.set_yticks(range(len(names)), names)
    ax.set(title=label, ylim=(len(names) - 0.5, -0.5))
ax.set(xlabel="wavenumber $k$")
lesson.show(
    figure,
    "sets_through_time",
    alt=(
        "As written, the five starting modes stay, while the set grows,"
        " shrinks and grows again. The recommended set starts with about"
        " seventeen modes, and gains some at its upper end."
    ),
)

# %% [markdown]
# **Figure 8.2.** The set of modes at the start and after each update, on the heat equation. Each
# square is one kept mode.
#
# The written rule escapes from its five modes, because the residual is broader than the targets.
# Its set changes a great deal at each update. But the trap does not spring here. Heat's first
# five modes are so strong that even a small error in them is a large part of the residual, so
# they are never dropped.
#
# The recommended rule starts from a set that already holds nearly all the energy. It keeps that
# set, and adds modes at its upper end.
#
# Now watch both versions on the wave, epoch by epoch.

# %%
runs = {
    "dynamic as written": ca.fit(
        train, val, "dynamic", as_written=True, **options
    ),
    "dynamic": ca.fit(train, val, "dynamic", **options),
}


# %%
def frame(epoch):
    figure, (top, bottom) = plots.panels(
        rows=2, height=2.4, height_ratios=[1, 2.5]
    )
    for row, (label, run) in enumerate(runs.items()):
        modes = run.sets[max(t for t in run.sets if t <= epoch)][0].wavenumbers
        top.plot(
            modes, [-row] * len(modes), "s", color=colours[label], markersize=4
        )
        so_far = run.history[:epoch]
        bottom.semilogy(
            so_far.epoch,
            so_far.val_error,
            ".-",
            color=colours[label],
            label=label,
        )
    top.set(
        xlabel="kept wavenumbers", xlim=(-1, 65), ylim=(-1.6, 0.6), yticks=[]
    )
    bottom.set(
        xlabel="epoch",
        ylabel="validation error",
        xlim=(0, epochs + 1),
        ylim=(0.003, 1.5),
    )
    plots.legend_below(figure)
    return figure


# %%
# The finished run comes first, for viewers that do not play animations.
frames = map(frame, [epochs, *range(2, epochs + 1, 2)])
lesson.animate(
    frames,
    "sets_in_motion",
    alt=(
        "An animation of training on the wave. The written rule's error jumps"
        " up each time that its set is replaced, the last time at the very"
        " end. The recommended rule's error falls, with small bumps."
    ),
)

# %% [markdown]
# **Figure 8.3.** The kept modes (top) and the validation error (bottom) as training goes on.
#
# Each jump in the black curve is an update that dropped some learned modes. After the first, the
# error stays high, because strong modes are missing. The second update also raises the error for
# a moment, but it brings the strong modes back, and the error then falls below its earlier level.
# This is the swapping that we saw in the small example. After the last update, there is no time
# to recover.
#
# The pink run owes its lead to its start, and not to its updates. The recommended rule gives the
# wave nearly every mode from the beginning.

# %% [markdown]
# ## The experiment
#
# The write-up has a table for $m = 0, 1, 3$ and 5 updates, with symbols for the expected gains.
# Figure 8.4 gives those results from our committed trials. With $m = 0$, the scheme is simply
# `condition_aware`.
#
# We read the written rule in two ways. The *literal* reading makes every update. The *sensible*
# one leaves out the final update, which no training follows. The author's code does the same, and
# in `ca.fit` it is `final_update=False`. At $m = 1$ the final update is the only one, so the
# sensible reading then makes none.

# %%
counts = lesson.full_size("reevaluations")
arms = {}
for m in (0, 1, 3, 5):
    arm = f"dynamic as written, m = {m}"
    arms[m, "literal"] = arm if m else "condition_aware"
    arms[m, "sensible"] = (
        f"{arm}, no final update" if m > 1 else "condition_aware"
    )
errors = pd.concat(
    counts[counts.arm == arm].assign(updates=m, reading=reading)
    for (m, reading), arm in arms.items()
)

# %%
figure, axes = plots.panels(2, height=3.6, sharey=True)
for ax, (problem, rows) in zip(axes, errors.groupby("problem"), strict=True):
    ax.set_yscale("log")
    sns.stripplot(
        rows.reset_index(),
        x="updates",
        y="test_error",
        hue="reading",
        palette={"literal": "black", "sensible": "C2"},
        dodge=True,
        jitter=False,
        alpha=0.7,
        ax=ax,
    )
    ax.set(title=problem, xlabel="number of updates $m$", ylabel="test error")
plots.plain_ticks(ax.yaxis)
plots.legend_below(figure)
lesson.show(
    figure,
    "updates",
    alt=(
        "On heat, three or five updates lower the error under both readings."
        " On the wave, the literal reading raises it, and the sensible one"
        " lowers it with three updates."
    ),
)

# %% [markdown]
# **Figure 8.4.** The written rule with $m$ updates. Each dot is one seed.
#
# On heat, three or five updates clearly help. The two readings agree there, because the final
# update drops no mode that matters, and those that it adds stay at zero. On the wave, the final
# update springs the trap, so the literal reading (black) is much worse than no updates at all.
# Under the sensible reading (green), three updates lower the error. Five help on some seeds and
# harm on others.
#
# Last, we compare each version with the scheme that it extends, with $m = 3$, on four problems.
# The arm `dynamic as written` is the literal reading, and the one with `no final update` is the
# sensible one. Training uses the package's own settings, as in
# [notebook 06](06_learnable_regularisation.ipynb).

# %%
trials = lesson.study("dynamic")
assert trials["this run"].failure.isna().all()

# %%
lesson.show(
    plots.errors(trials),
    "errors",
    alt=(
        "Test errors of five arms on four problems. Without its final update,"
        " the written rule improves on its fixed set everywhere. The"
        " recommended version stays close to static."
    ),
)

# %% [markdown]
# **Figure 8.5.** Test errors, with one dot for each seed. Compare green and black with orange, and
# pink with blue.
#
# In the committed panel, the sensible reading (green) improves on the fixed set (orange) on all
# four problems, as the write-up expects. The literal reading (black) does just the same on three
# of them, and falls into the trap on the wave. The recommended version (pink) stays close to
# `static` (blue). In your own shorter run, the sensible reading may gain nothing on the wave.

# %%
lesson.verdicts(
    trials,
    ("dynamic as written, no final update", "condition_aware"),
    ("dynamic as written", "condition_aware"),
    ("dynamic", "static"),
)

# %% [markdown]
# The written rule starts with too few modes, so it gains when the residual shows it which to add.
# The recommended rule starts with nearly all that it needs, and so has little to gain. The full
# tables are [here](../results/dynamic.md) and [here](../results/reevaluations.md).

# %% [markdown]
# ## Summary
#
# - The residual says which modes to *add*. It cannot say which to drop, because a mode that is
#   doing its job leaves no residual.
# - Never end training on an update that drops modes.
# - The write-up's updates help when the first set was too small. Updates gain little when it was
#   well chosen.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: the written schedule
#
# Write the list of epochs after which the write-up makes its $m$ updates. Then look at the gaps
# between them. The write-up wants its updates to come late in training, and leaves $\rho$ open.
# Which values of $\rho$ achieve that?


# %% tags=["exercise"]
def schedule(t_max, m, rho=0.5):
    return TODO  # a list of m whole numbers


used = list(runs["dynamic as written"].sets)[1:]  # in our run above
check_1 = checker(
    lambda answer: list(answer(epochs, 3)) == used,
    hint="Let i run from 1 to m, and round down with `int`.",
)
check_1(schedule)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# Those near 1. Each gap is $1/\rho$ times the one before, so at $\rho = 1/2$ most updates come in
# the first half of training. At $\rho = 0.9$, all five come late. The recommended schedule,
# $0.8\, t_{\max} (1 - \rho^i)$, has gaps that shrink.


# %% tags=["solution"]
def schedule(t_max, m, rho=0.5):
    return [int(t_max * rho ** (m - i)) for i in range(1, m + 1)]


print("ρ = 0.5:    ", schedule(50, 5))
print("ρ = 0.9:    ", schedule(50, 5, 0.9))
print("recommended:", [int(0.8 * 50 * (1 - 0.5**i)) for i in range(1, 6)])
check_1(schedule)

# %% [markdown]
# ### Exercise 2: adding modes
#
# We give every layer of a trained network all the modes of the grid, with `set_modes`. By what
# relative amount does its prediction change?

# %% tags=["exercise"]
change = TODO  # a number

grown = runs["dynamic as written"].model
expected = ca.predict(grown, val.inputs)
for layer in grown.network.spectral:
    layer.set_modes(ca.ModeSet.box(65))
measured = ca.relative_l2(ca.predict(grown, val.inputs), expected)
check_2 = checker(
    lambda answer: abs(answer - measured) < 1e-4,
    hint="What weights does a new mode start with?",
)
check_2(change)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# It does not change, apart from rounding. A new mode starts with $M(k) = 0$, which is what
# leaving it out meant. Its gradient is not zero, so training can now put it to use. This is why
# growing is always safe.

# %% tags=["solution"]
print(f"relative change: {measured:.6f}")
check_2(0)

# %% [markdown]
# ### Exercise 3: recover from a bad start
#
# The inputs below live at $k = 20$ to 22. Start the recommended scheme `dynamic` from a box of 8
# modes (`modes=8`), with `width=8` and `epochs=20`, and return the run. Does it find them?

# %% tags=["exercise"]
band = ca.generate("wave", n=200, grid=64, band=(20, 22)).split(0.8, 0.2)


def recover():
    return TODO  # ca.fit(*band, ...)


def finds_the_band(answer):
    run = answer()
    for epoch, by_layer in run.sets.items():
        print(
            f"from epoch {epoch}:", by_layer[0].wavenumbers.flatten().tolist()
        )
    first, last = run.sets[0][0], run.model.modes[0]
    in_time = max(run.sets) < len(run.history)  # no update at the very end
    return len(first) == 8 and in_time and ca.ModeSet([20, 21, 22]) <= last


check_3 = checker(
    finds_the_band, hint="Give `modes=8`, and leave `as_written` out."
)
check_3(recover)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# It does. The box holds none of the signal, so the residual's energy is concentrated in the band,
# and the updates add those modes. Recovering from a poor first choice is what this scheme is for.


# %% tags=["solution"]
def recover():
    return ca.fit(*band, "dynamic", modes=8, width=8, epochs=20)


check_3(recover)

# %% [markdown]
# ## Where to go next
#
# [Notebook 09](09_truncation_2d.ipynb) moves to two dimensions. This notebook follows the section
# "Dynamic Spectral Truncation" of
# [Condition-Aware Fourier Neural Operators](https://dvdkm.cc/posts/cond_aware_fno/).
