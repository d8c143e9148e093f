# %% [markdown]
# # 11 · Weighing the evidence
#
# The write-up makes a number of claims, and we have now tested most of them. This notebook
# collects the evidence. On the way it teaches two things that you will need for any claim in
# machine learning: how to tell a real difference from luck, and how a test set can mislead.
#
# **You need** [notebook 04](04_truncation_1d.ipynb). The ledger at the end points to the other
# notebooks. **It runs** in seconds, since it reads the committed trials. Under the `paper`
# profile it retrains them all, which takes hours.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from scipy import stats

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.spectral.hessian import descend
from cafno_utils.study import statistics
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("11", profile)
CA = "condition_aware"

# %% [markdown]
# ## Is a difference real?
#
# Here are the trials of [notebook 04](04_truncation_1d.ipynb) on the wave. We compare the written
# rule with two other arms, seed by seed.

# %%
one_d = lesson.full_size("truncation_1d")
wave = one_d[one_d.problem == "wave"].pivot(
    index="seed", columns="arm", values="test_error"
)
first_ten = wave[:10]

# %%
figure, axes = plots.panels(2, sharey=True)
for ax, other in zip(axes, ("standard", "box of equal size"), strict=True):
    ax.plot(
        [0, 1],
        first_ten[[other, CA]].T,
        "o-",
        color="C0",
        alpha=0.5,
        linewidth=1,
    )
    ax.set_xticks([0, 1], [other.replace("of ", "of\n"), "written\nrule"])
    ax.set(xlim=(-0.4, 1.4), ylim=(0, None))
axes[0].set(ylabel="test error", ylim=(0, 0.42))
lesson.show(
    figure,
    "pairs",
    alt=(
        "Ten lines join the errors of two arms. Against the standard FNO they"
        " all slope steeply down. Against the box of equal size some slope up"
        " and some down."
    ),
)

# %% [markdown]
# **Figure 11.1.** Ten seeds on the wave. Each line joins two trials that had the same data.
#
# On the left every line slopes down, and no statistics are needed. On the right, some go up and
# some go down. Is there a small real difference hiding there?
#
# Errors differ by *factors*, so we work with each seed's ratio of errors, and take its logarithm
# $z$. Halving and doubling then count equally, as $-0.69$ and $+0.69$. The mean $\bar z$ gives
# the *geometric mean* of the ratios, $e^{\bar z}$. That is the "×0.49" of
# [notebook 04](04_truncation_1d.ipynb), which used 80 seeds. Here we use ten.
#
# A mean of $S$ noisy values is itself uncertain, by about their standard deviation divided by
# $\sqrt S$. This is its *standard error*. The *t test* asks how many standard errors $\bar z$ is
# from zero. It turns that into a *p value*: the chance of a difference at least this clear, if
# the two arms were really equal.
#
# That chance comes from the *t distribution*, a bell curve that is a little wider when there are
# fewer seeds. In SciPy, `stats.t.sf(t, S - 1)` is the chance of exceeding $t$. We double it,
# because a difference in either direction would count.

# %%
for other in ("standard", "box of equal size"):
    z = np.log(first_ten[CA] / first_ten[other])
    standard_error = z.std() / np.sqrt(len(z))
    t = z.mean() / standard_error
    p = 2 * stats.t.sf(abs(t), len(z) - 1)

    assert np.isclose(p, statistics.ratio_test(np.exp(z))["p"])
    print(f"against {other}: ratio {np.exp(z.mean()):.2f}, p = {p:.1g}")

# %% [markdown]
# By convention, we call a difference real if $p < 0.05$. The first is, and the second is "within
# seed noise". That does not prove that the arms are equal. It says that ten seeds cannot tell
# them apart. The *95% interval* in our figures is the range of ratios that the same test cannot
# rule out.
#
# There is one more catch. If you make twenty comparisons between equal arms, you should expect
# one to pass by luck. *Holm's correction* allows for this. With twenty comparisons, it
# multiplies the smallest $p$ by 20, the next by 19, and so on. The two values above are not
# corrected. Every verdict in the course is corrected for all the comparisons with the same
# baseline in its study. The intervals are not corrected, so a bar that only just clears 1 may
# still be luck.

# %% [markdown]
# ## How a test set can mislead
#
# Every test error in this course is measured on fresh samples. That is a rule for any
# experiment, and here is why it matters. We train a network on a task that is impossible,
# because its inputs and targets are unrelated random fields.

# %%
inputs = ca.generate("heat", n=240, grid=32, seed=0).inputs
targets = ca.generate("heat", n=240, grid=32, seed=1).targets
nonsense = ca.Pairs(inputs, targets)
seen, fresh = nonsense[:40], nonsense[40:]

epochs = lesson.pick(smoke=5, laptop=150)
run = ca.fit(
    seen,
    fresh,
    "standard",
    width=16,
    epochs=epochs,
    weight_decay=0,
    keep="last",
)

# %%
curves = run.history.set_index("epoch")[["train_error", "val_error"]]
figure, ax = plots.panels(height=3)
sns.lineplot(
    curves.set_axis(["training samples", "fresh samples"], axis=1),
    dashes=False,
    ax=ax,
)
ax.axhline(1, color="black", linestyle=":", label="predicting zero")
ax.set(ylabel="relative error", ylim=(0, None))
plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "memorising",
    alt=(
        "The error on training samples falls almost to zero, while the error"
        " on fresh samples stays above 1."
    ),
)

# %% [markdown]
# **Figure 11.2.** An FNO trained on pairs that have nothing to do with each other.
#
# The error on the training samples falls almost to zero, because the network has memorised them.
# On fresh samples it is worse than predicting zero. Now suppose that some training samples slip
# into the test set, as can happen when the same sample was saved twice.

# %%
leaky = nonsense[20:60]  # half of these were in the training set
score = ca.relative_l2(ca.predict(run.model, leaky.inputs), leaky.targets)
lesson.say(f"On a test set that is half training samples: {score:.2f}.")

# %% [markdown]
# The network now seems to beat predicting zero, on a task that cannot be learned. This is called
# *leakage*. It is something to guard against in your own work, and
# [notebook 12](12_your_data.ipynb) shows how easily it arises.

# %% [markdown]
# ## The ledger
#
# We now go through the write-up's claims, in our own words. For each, we name the section that
# makes it, the most favourable reasonable reading that we could find, and the experiment. Then it
# gets one of four verdicts:
#
# - *confirmed*, if it held in every case that we tried;
# - *confirmed under stated conditions*, if it held in some;
# - *not reproduced*, if it held in none, which speaks only for our readings and our sizes;
# - *cannot be determined*, if our experiments do not settle it.
#
# Where a claim was tested in trials, the next cell computes its verdict from them. Each ratio is
# the method's error divided by its rival's, so below 1 is better. A ratio marked "unclear" is
# within seed noise.
#
# The write-up opens with some background on FNOs in general, which is not in this ledger.
# [Notebook 14](14_where_fnos_fail.ipynb) tries an FNO on a finer grid, and against a classical
# solver.


# %%
def judge(checks, evidence):
    if all(checks):
        verdict = "Confirmed"
    elif any(checks):
        verdict = "Confirmed under stated conditions"
    else:
        verdict = "Not reproduced"
    lesson.say(f"***{verdict}.*** {evidence}")


def compare(trials, arm, baseline, measure="test_error"):
    """For each problem: the ratio, and whether it is clearly below 1."""
    rows = statistics.paired(trials, baseline, measure)
    rows = rows[rows.arm == arm].set_index("problem")
    clear = rows.p < 0.05
    return rows.assign(
        better=clear & (rows.ratio < 1), worse=clear & (rows.ratio > 1)
    )


def listed(rows):
    parts = [
        f"{row.Index} ×{row.ratio:.2g}"
        + ("" if row.p < 0.05 else " (unclear)")
        for row in rows.itertuples()
    ]
    return "; ".join(parts) + "."


# %% [markdown]
# The write-up's main experiment compares its method with the standard FNO on three equations. It
# reports these test losses over 80 seeds, which in its code are mean squared errors. Its gain is an
# average, with its standard deviation, and the last column is the share of the seeds on which its
# method won.
#
# | Equation | Standard FNO | Its method | Gain | Wins |
# |---|---|---|---|---|
# | heat | 0.0167 | 0.0146 | 12% ± 15% | 90% |
# | Poisson | 0.0006 | 0.0006 | −6% ± 49% | 35% |
# | wave | 0.7554 | 2.7337 | 8% ± 11% | 80% |
#
# The wave's 2.7337 does not fit the rest of its row, and we list it among the errata at the end.
#
# We ran that comparison in one dimension, as its text describes, and in two, as its public code
# does. Our 2D study has that code's 64² grid, but half its samples and a narrower network. We read
# "its method" in three ways.
#
# - `condition_aware` has the chosen modes in every layer.
# - `condition_aware with λ` adds the fixed penalty, by the best bridge and with the best $\lambda$
#   of [notebook 05](05_hessian_conditioning.ipynb). In 2D, a
#   [small search](../results/fixed_lambda_2d.md) chose $\lambda$ again.
# - `condition_aware, first layer` chooses only among the modes of the standard box, and only for
#   the first layer. The text does not describe this, but the code does it (dvdawg/smoothoperator,
#   commit `e25d32b`). That code can also start the layer from given weights, which are meant to
#   come from the ridge fit. Ours starts at random. Commit `2c5f5f5` uses the choice in every layer.
#
# We train at a constant learning rate, as commit `2c5f5f5` does. The script of commit `f4f3e17`,
# which prints the columns of the table above, halves the rate every 20 epochs. That could matter
# where a difference is small, so Claim 2 tries it too.

# %%
two_d = lesson.full_size("write_up_2d")
both = pd.concat(
    [
        one_d.assign(problem=one_d.problem + ", 1D"),
        two_d.assign(problem=two_d.problem + ", 2D"),
    ]
)
both = both[~both.arm.isin(["ridge", "static", "auto"])]
main = statistics.paired(both, "standard")
WHOLE, FIRST = f"{CA} with λ", f"{CA}, first layer"


def best_reading(equation):
    """In each dimension, the reading with the least validation error."""
    rows = pd.concat(
        compare(both, arm, "standard") for arm in (CA, WHOLE, FIRST)
    ).filter(like=equation, axis=0)
    error = both.assign(last=both.val_error.str[-1]).pivot_table(
        "last", "problem", "arm"
    )
    rows = rows[
        rows.arm == error[[CA, WHOLE, FIRST]].idxmin(axis=1)[rows.index]
    ]
    return rows.set_axis(rows.index + " (`" + rows.arm + "`)").sort_index()


def show_ratios(equations, name, alt):
    rows = main[main.problem.str.contains(equations)]
    lesson.show(plots.ratios(rows, "standard"), name, alt)


# %% [markdown]
# ### Claim 1: the method lowers the error on the wave
#
# *Sections:* "Empirical Results" and "Empirical Discussion". A fixed box throws away short waves
# that matter, and the method keeps them. The write-up concludes that it gains clearly and
# consistently on data that is not smooth.
#
# *Reading:* the best of the three. *Experiment:* the main one, on our wave data.

# %%
show_ratios(
    "wave",
    "wave",
    alt=(
        "On the wave, the chosen modes have half the standard FNO's error or"
        " less, and still less with the penalty. In the first layer alone they"
        " change almost nothing."
    ),
)
rows = best_reading("wave")
judge(rows.better, f"Against the standard FNO: {listed(rows)}")

# %% [markdown]
# **Figure 11.3.** Test error on the wave, as a ratio to the standard FNO's. The bars are 95%
# intervals, and some are narrower than the dot. Left of the line is better.
#
# Our gain is far larger than the write-up's. In one dimension, a box with as many modes plus
# $k = 0$ does as well as the chosen set, so what helps there is mostly their number. Claim 6
# compares them at exactly equal size. In two dimensions the choice itself clearly helps.
# The dips in the wave's spectrum cut the chosen set into rings, which a rectangle fits badly.
#
# Is it really the roughness that decides? The energy of our inputs falls like $|k|^{-\alpha}$, so a
# small $\alpha$ makes them rough. The main experiment has $\alpha = 1.5$. Here are three other values,
# in one dimension.

# %%
rough = lesson.full_size("roughness")
lesson.show(
    plots.ratios(statistics.paired(rough), "standard"),
    "roughness",
    alt=(
        "The rule has a tenth of the standard FNO's error on the roughest"
        " data, a little less than it on the next, and more on the smoothest."
    ),
)
rows = compare(rough, CA, "standard")
kept = ", ".join(f"{count:.0f}" for count in rows.modes)
apart = rows.high.values[:-1] < rows.low.values[1:]  # neighbours' intervals
judge(
    apart & rows.better.iloc[0],
    f"The rougher the data, the larger the gain: {listed(rows)} The rule keeps"
    f" {kept} modes in turn, and the standard FNO always 12.",
)

# %% [markdown]
# **Figure 11.4.** The written rule against the standard FNO, from rough waves at the top to smooth
# ones at the bottom.
#
# This is the pattern that the write-up describes. The rule sizes the set to the data, and the gain
# comes where a fixed box is too small. As in the write-up, the standard FNO keeps one box for all
# data. A box tuned for each roughness would be a harder rival.

# %% [markdown]
# ### Claim 2: it lowers the error on heat, and gains little or nothing on Poisson
#
# *Sections:* the same two. Noisy modes are filtered out on heat, while on Poisson the low modes
# already hold nearly everything. The write-up reports a small loss there.
#
# *Reading:* the best of the three, and for heat, either of two versions of the author's data.
# *Experiment:* first the main one, on our heat and Poisson data.

# %%
show_ratios(
    "heat|poisson",
    "heat_and_poisson",
    alt=(
        "On heat and Poisson, the chosen modes in every layer have several"
        " times the standard FNO's error. In the first layer alone they are"
        " level with it."
    ),
)
rows = best_reading("poisson")
small = rows.high < 1.25  # about the write-up's mean loss plus its spread
judge(~rows.better & small, f"Little change on Poisson: {listed(rows)}")

# %% [markdown]
# **Figure 11.5.** The same ratios on heat and Poisson.
#
# Here the reading decides the result. In every layer, the modes that hold 95% of the energy are too
# few for these steep spectra, with a penalty or without one. In the first layer alone, the other
# layers make up for that, and the result is a tie on both problems. That is the write-up's picture
# on Poisson.
#
# Could a small gain on heat be hiding in that tie? The write-up's gain is 12% of the mean *squared*
# error, which would be a ratio of ×0.88. Here is that ratio for the first-layer reading, also with
# the rate that halves.

# %%
for label, trials in {
    "1D, constant rate": one_d,
    "1D, halving rate": lesson.full_size("halving_rate"),
    "2D, constant rate": two_d,
}.items():
    row = compare(trials, FIRST, "standard", "test_mse").loc["heat"]
    lesson.say(
        f"{label}: ×{row.ratio:.2f}, with an interval from {row.low:.2f} to"
        f" {row.high:.2f}."
    )

# %% [markdown]
# At a constant rate the last epoch's error is jumpy, so in 1D the interval leaves room for a gain.
# The halving rate calms the last epochs, and then there is none. In 2D there is little room either.
#
# So much for the method's readings, but the *data* can be read in more than one way too. Commit
# `e1125a2` has other heat data, which we call *white heat*. Its inputs are almost white noise, and
# heat spreads for so short a time that even the finest waves survive. We rebuilt it at 64², and
# applied the rule in every layer.

# %%
white = lesson.full_size("white_heat")
lesson.show(
    plots.ratios(statistics.paired(white), "standard"),
    "white_heat",
    alt=(
        "The rule has about a fifth of the standard FNO's error, and the box"
        " of equal size about a quarter."
    ),
)
on_white = compare(white, CA, "standard")
rows = pd.concat([best_reading("heat"), on_white])
judge(
    rows.better,
    f"The gain on heat: {listed(rows)} On white heat the rule keeps"
    f" {on_white.modes.item():,.0f} modes, and the standard FNO"
    f" {white.modes[white.arm == 'standard'].iloc[0][0]}.",
)

# %% [markdown]
# **Figure 11.6.** Test error on white heat, as a ratio to the standard FNO's.
#
# On this data the write-up's claim holds, and by far more than it reports. The reason is the one that
# we met on the wave: the spectrum is broad, so the rule sees that the standard box is much too small.
# The larger network takes more than twice as long to train. Most of the gain comes from the size,
# which the rule told us. The rest comes from its choice of modes, as Claim 6 will show. So whether the
# rule helps depends on the data's spectrum, and not on the equation's name.
#
# Neither kind of heat data has noise, so the filtering has nothing to do. The write-up says that with
# noisy modes filtered out, the network no longer fits the noise. To test that, we add white noise
# to the training targets, at 0.1, 0.3 and 1 times their size, and score against clean ones.
#
# *Reading:* either of the write-up's two ways to stop, which are a share $\eta$ of the energy and a
# number $K$ of modes. We tried only $K = 8$, which had done well on clean heat in
# [notebook 04](04_truncation_1d.ipynb). The write-up also calls its penalty a noise filter, so we
# try the first way with a penalty on the weights too. Its $\lambda = 1$ had the least validation
# error of three values at the loudest noise, on a separate seed.

# %%
noisy = lesson.full_size("noise")
lesson.show(
    plots.ratios(statistics.paired(noisy), "standard"),
    "noise",
    alt=(
        "Stopping at a share of the energy doubles the error at every level of"
        " noise. The top 8 modes, and a box of 8, gain as the noise grows, and"
        " win at the two higher levels. The penalty wins by most there, and"
        " loses at the lowest level."
    ),
)
top_8 = compare(noisy, f"{CA}, 8 modes", "standard")
by_share = compare(noisy, CA, "standard")
with_penalty = compare(noisy, f"{CA} with penalty", "standard")
judge(
    [*top_8.better, *by_share.better, *with_penalty.better],
    f"Filtering with the top 8 modes: {listed(top_8)} With η = 0.95:"
    f" {listed(by_share)} At the loudest noise, that keeps"
    f" {by_share.modes.iloc[-1]:.0f} of the 65 modes. With η = 0.95 and the"
    f" penalty: {listed(with_penalty)}",
)

# %% [markdown]
# **Figure 11.7.** The error on clean heat samples after training on noisy ones, in one dimension.
#
# With a fixed number of modes, the filtering works, and it gains more as the noise grows. A plain
# box of 8 modes gains too, so most of the filtering comes from keeping fewer modes. A share of the
# energy cannot filter loud noise by itself, because noise has energy too. Once the noise holds more than 5% of
# it, the rule must keep noisy modes to reach 95%. That is why the recommended rule of
# [notebook 03](03_regression_per_mode.ipynb) first tells signal from noise. We score the last
# epoch here, and under loud noise the arms were nearly level in the first few epochs.
#
# The penalty is the best of these filters for loud noise, just as the write-up says. The noisy modes
# are still there, but their weights stay too small to memorise anything. Under faint noise the same
# $\lambda$ is too strong, so it has to suit the data. Bear in mind that the standard FNO has no
# penalty here, and might gain from one too.

# %% [markdown]
# ### Claim 3: its descent is smoother and faster
#
# *Section:* "Empirical Discussion". The standard FNO's loss jumps on heat. The method's does not,
# and ends more stable, because ill-conditioned modes no longer bounce between the walls of narrow
# valleys. It also converges faster.
#
# *Reading:* we judge what was seen apart from why it happens. *Experiment:* in each 1D trial on
# heat, we count the epochs in which the error on fresh samples rose by more than 5%. We also measure
# its *wobble* at the end: the standard deviation of its logarithm over the last ten epochs.

# %%
heat = one_d[one_d.problem == "heat"].query("arm not in ['ridge', 'auto']")
heat = heat.assign(
    jumps=heat.val_error.map(lambda e: (np.diff(np.log(e)) > 0.05).sum()),
    wobble=heat.val_error.map(lambda e: np.log(e[-10:]).std()),
)
figure, ax = plots.panels(height=4.6)
means = heat.groupby("arm", sort=False)[["test_error", "jumps"]].mean()
inks = plots.palette(means.index)
for arm, marker in zip(inks, "osx^vD", strict=True):
    ax.semilogx(
        *means.loc[arm], marker, color=inks[arm], ms=11, mew=2.5, label=arm
    )
ax.set(xlabel="relative test error", ylabel="jumps in 50 epochs")
plots.plain_ticks(ax.xaxis)
plots.legend_below(figure)
lesson.show(
    figure,
    "jumps",
    alt=(
        "The arm with the lowest error jumps most. The chosen modes and"
        " the box of equal size lie together, with the fewest."
    ),
)

# %% [markdown]
# **Figure 11.8.** The mean number of jumps against the mean final error, for each arm on heat.
#
# Arms with a lower error tend to jump more, so we need comparisons at equal error. There are two:
# the chosen modes against the box of equal size, and the first-layer reading against the standard
# FNO.

# %%
points = {
    "The smoother descent": ("jumps", CA, "standard"),
    "The same, at equal size": ("jumps", CA, "box of equal size"),
    "The same, in the first layer alone": ("jumps", FIRST, "standard"),
    "The more stable end": ("wobble", FIRST, "standard"),
}
by_seed = heat.pivot(index="seed", columns="arm")
p = {
    point: stats.ttest_rel(
        by_seed[measure, arm], by_seed[measure, rival]
    ).pvalue
    for point, (measure, arm, rival) in points.items()
}
p = statistics.holm(pd.Series(p))
for point, (measure, arm, rival) in points.items():
    own, other = by_seed[measure, arm].mean(), by_seed[measure, rival].mean()
    judge(
        [own < other and p[point] < 0.05],
        f"{point}: {own:.2g} ({measure}) for `{arm}`, against {other:.2g} for"
        f" `{rival}`.",
    )

# %% [markdown]
# The write-up's observation holds, although the ridge bridge brings the jumps back. Keeping few
# modes accounts for much of the smoothness, but not for all of it: at equal error, the chosen modes
# still jump less. Whether ill-conditioning is the cause *cannot be determined* here. Our heat data
# has one input channel, and so $\kappa = 1$ at every mode. The hidden layers are
# ill-conditioned (Figure 7.3), but most of all at the low modes, which the rule keeps.
#
# For speed, we count the epochs that a trial takes to come within 10% of its own least error. The
# write-up claims faster convergence for its method in general, so we look at all three problems.


# %%
def epochs_to_near(errors, least):
    return 1 + np.argmax(np.less(errors, 1.1 * least))


arms = [CA, FIRST, "standard", "box of equal size"]
settling = one_d[one_d.arm.isin(arms)]
needed = [epochs_to_near(e, min(e)) for e in settling.val_error]
settling = settling.assign(needed=needed)
checks, evidence = [], []
for arm, rival in (
    (CA, "standard"),
    (CA, "box of equal size"),
    (FIRST, "standard"),
):
    rows = compare(settling, arm, rival, "needed")
    checks += list(rows.better)
    evidence.append(f"Epochs for `{arm}` against `{rival}`: {listed(rows)}")
judge(checks, " ".join(evidence))

# %% [markdown]
# In every layer, the chosen modes settle much sooner on the wave, and later on heat. In the first
# layer alone, they are level with the standard FNO on heat. The write-up ties the speed on heat to
# the filtering of noise, of which our heat data has none.
#
# Settling is a hard test for a network that goes on to a much lower error. So on white heat we ask
# instead how soon each arm comes within 10% of the *standard FNO's* least error.

# %%
least = white[white.arm == "standard"].set_index("seed").val_error.map(min)
needed = list(map(epochs_to_near, white.val_error, least[white.seed]))
rows = compare(white.assign(needed=needed), CA, "standard", "needed")
lesson.say(f"Epochs for `{CA}` against `standard`: {listed(rows)}")

# %% [markdown]
# That is a tie. The rule pulls ahead only later, when the standard FNO has nearly stopped improving.

# %% [markdown]
# ### Claim 4: the penalty improves the conditioning, and so speeds up descent
#
# *Section:* "Gradient Descent Convergence". With $\lambda > 0$ the Hessian has a lower condition
# number, so gradient descent converges faster and the method's landscape is better conditioned.
#
# *Reading:* the proof is about each mode's regression. *Experiment:* we run gradient descent on a
# regression with $\kappa = 10$, and count the steps that bring it a thousand times closer to its
# minimum.

# %%
X = torch.diag(torch.tensor([1, 0.1], dtype=torch.float64))
penalties, counted = [0, 0.001, 0.01, 0.1, 1], []
for lam in penalties:
    path = descend(X, X.sum(1), lam, steps=2000)
    distance = (path - path[-1]).norm(dim=1)
    counted.append(int((distance > distance[0] / 1000).sum()))

figure, ax = plots.panels(height=2.6)
ax.bar_label(ax.bar([str(lam) for lam in penalties], counted))
ax.set(xlabel="penalty λ", ylabel="steps", ylim=(0, 400))
lesson.show(
    figure,
    "steps",
    alt="The number of steps falls from over 300 to under 10 as lambda grows.",
)
judge(np.diff(counted) < 0, "Each larger penalty needs fewer steps.")

# %% [markdown]
# **Figure 11.9.** The steps that gradient descent needs on one regression.
#
# For a whole FNO, the claim is *confirmed under stated conditions*
# ([notebook 05](05_hessian_conditioning.ipynb)). The chosen modes did lower the loss's largest
# curvature, by about a quarter, which allows longer steps. But the loss also curves downwards in some
# directions, which the proof does not cover. After equal steps on the wave, the chosen modes had
# half the standard FNO's training error.
#
# Does a penalty on the weights speed up the network? The proof counts the steps to the *penalised*
# minimum, so we again count the epochs that each trial takes to settle near its own least error.

# %%
fixed = lesson.full_size("fixed_lambda")
needed = [epochs_to_near(e, min(e)) for e in fixed.val_error]
strong = f"{CA} with penalty, λ = 1"
rows = compare(fixed.assign(needed=needed), strong, CA, "needed")
judge(
    rows.better,
    f"Epochs with λ = 1 against none: {listed(rows)} The error at the end:"
    f" {listed(compare(fixed, strong, CA))}",
)

# %% [markdown]
# A strong penalty makes the network settle sooner, and at a higher error. That is the trade of bias
# for speed which the write-up describes. We cannot tell how much of it comes from conditioning, since
# a higher error is also easier to reach.
#
# The write-up says that $\lambda$ makes the landscape rounder, and the Hessian bridge is the reading
# that does just that. *Experiment:* the error after 50 epochs, with its gentlest correction against
# none. Of the five strengths that we tried, we show this one because it alone gave a clear gain on
# the test samples. Holm's correction allows for all the tries, but the choice favours the write-up.

# %%
rows = compare(fixed, f"{CA} with hessian, λ = 1000", CA)
judge(rows.better, listed(rows))

# %% [markdown]
# ### Claim 5: a fixed penalty adds bias, which explains the result on Poisson
#
# *Sections:* "Empirical Discussion" and "Potential Methodological Extensions". Poisson's low modes
# have no noise to filter, so the penalty only makes the network underfit.
#
# *Reading:* the penalty acts on the network's weights, and is large enough to matter.
# *Experiment:* the fixed penalties of [notebook 05](05_hessian_conditioning.ipynb), on Poisson.

# %%
poisson = fixed[fixed.problem == "poisson"]
poisson = poisson[~poisson.arm.str.contains("ridge|hessian")]
lesson.show(
    plots.sweep(statistics.with_settings(poisson), "penalty λ"),
    "bias",
    alt=(
        "The error on Poisson rises with the penalty. Even with no penalty it"
        " is far above the standard FNO's."
    ),
)
rows = compare(poisson, f"{CA} with penalty, λ = 1", CA)
judge(rows.worse, f"With λ = 1, against no penalty: {listed(rows)}")

# %% [markdown]
# **Figure 11.10.** The error on Poisson as the penalty grows.
#
# The bias is real, and it would be enough to explain the write-up's small average loss. It does not
# explain *our* much larger loss, which is already there without a penalty and comes from keeping
# too few modes.

# %% [markdown]
# ### Claim 6: the data chooses better modes than a fixed box
#
# *Section:* "Adaptive Truncation Rule". The $K$ modes with the highest score adapt the set to the
# equation's physics.
#
# *Reading:* the box has $K$ modes too, so that $\eta$ plays no part. *Experiment:* five values of
# $K$ on each of three equations, from [notebook 04](04_truncation_1d.ipynb).

# %%
top_k = lesson.full_size("top_k")
lesson.show(
    plots.sweep(statistics.with_settings(top_k), "modes K"),
    "top_k",
    alt=(
        "With few modes, the top K by score lie below the box. With many,"
        " their bands overlap."
    ),
)
rows = compare(statistics.by_setting(top_k, "K"), CA, "standard")
wins = rows.ratio[rows.better]
judge(
    rows.better,
    f"The score is clearly better in {len(wins)} of the {len(rows)}"
    f" comparisons, with ratios from ×{wins.min():.2g} to ×{wins.max():.2g},"
    f" each time for a small K. The box is in {rows.worse.sum() or 'none'}.",
)

# %% [markdown]
# **Figure 11.11.** Test error for the top $K$ modes by score (orange), and for a box of $K$ (grey).
#
# In two dimensions, a set can take shapes that no box can. There the choice also matters when the
# set is large, as these two problems show.

# %%
wave_2d = two_d[two_d.problem == "wave"]
rows = pd.concat(
    [compare(t, CA, "box of equal size") for t in (wave_2d, white)]
)
lesson.say(f"The rule against a box of equal size, in 2D: {listed(rows)}")

# %% [markdown]
# ### What if $\eta$ is larger?
#
# The write-up's table has $\eta = 0.95$, so we judged its results at that value. But it says that it
# chose the value arbitrarily, so a loss there is no verdict on the rule. Here is the rule, in every
# layer and with no penalty, as it omits less and less of the energy.

# %%
etas = lesson.full_size("eta")
lesson.show(
    plots.sweep(statistics.with_settings(etas), "omitted, 1 − η"),
    "eta",
    alt=(
        "On all three problems the error falls as less energy is omitted. It"
        " ends below the standard FNO's on heat and the wave, and a little"
        " above it on Poisson."
    ),
)
rows = compare(etas, f"{CA}, omitted = 0.0001", "standard")
lesson.say(f"At η = 0.9999, against the standard FNO: {listed(rows)}")

# %% [markdown]
# **Figure 11.12.** Test error against the share of the energy that the rule omits. The dashed level
# is the standard FNO. The write-up's value is at the right of each panel.
#
# With a large enough $\eta$, the rule wins on heat too, and its gain on the wave grows thirtyfold. On
# Poisson it comes close to the standard FNO, with about five modes instead of twelve. Bear in mind
# that the rule had four tries here, while the standard FNO kept its one box.

# %% [markdown]
# ## The other claims
#
# ### The extensions
#
# The write-up offers these as ideas, under "Potential Methodological Extensions", and reports no
# results for them. So what we test is its expectations.
#
# **A learned penalty avoids the bias of a fixed one** ("Learnable Regularization via Bilevel
# Optimization"). *Reading:* Algorithm 1 sees fields of unit variance through PyTorch's transform,
# and its $\lambda_k$ penalises the weights. *Experiment:* against a fixed $\lambda = 1$, from
# [notebook 06](06_learnable_regularisation.ipynb).

# %%
learned = lesson.full_size("algorithm_1")
arms = ["learned_lambda with penalty", f"{CA} with penalty, λ = 1"]
trials = pd.concat([learned, fixed]).query("arm in @arms")
rows = compare(trials, *arms)
judge(rows.better, f"{listed(rows)} It does so by keeping λ close to zero.")

# %% [markdown]
# **Early layers resemble the input and late ones the solution, so one set cannot suit them all**
# ("Per-Layer Spectral Truncation"). *Confirmed* on heat, by Figures 7.1 and 7.2. It adds that a
# bootstrap of 10% to 20% of the epochs is enough. That *cannot be determined*, since we did not
# compare our 15% with a longer one.
#
# The write-up does not claim that Algorithm 2 lowers the error, so that question of ours gets no
# verdict. Here it is against the single set, under both readings of
# [notebook 07](07_per_layer_truncation.ipynb).

# %%
layers = lesson.full_size("per_layer")
for arm in ("per_layer as written", "per_layer as written, by energy"):
    lesson.say(f"`{arm}`: {listed(compare(layers, arm, CA))}")

# %% [markdown]
# **Updating the set from the residual lowers the error** ("Dynamic Spectral Truncation").
# *Reading:* three updates, less the last, which no training follows. The author's code leaves it out
# too. *Experiment:* against the fixed set, from [notebook 08](08_dynamic_truncation.ipynb).

# %%
updates = lesson.full_size("dynamic")
rows = compare(updates, "dynamic as written, no final update", CA)
judge(rows.better, listed(rows))

# %% [markdown]
# **Three to five updates are enough** (the same section). *Reading:* three already give a clear gain.
# We take $\rho = 1/2$ throughout. *Experiment:* from [notebook 08](08_dynamic_truncation.ipynb).

# %%
sensible = "dynamic as written, m = {}, no final update".format
repeated = lesson.full_size("reevaluations")
three = compare(repeated, sensible(3), CA)
five = compare(repeated, sensible(5), sensible(3))
judge(
    three.better,
    f"Three against none: {listed(three)} Five against three: {listed(five)}",
)

# %% [markdown]
# **Updates are most useful late in training, and even one helps** (the same section). *Cannot be
# determined.* With our $\rho$, the only update in the second half of training is the final one, which
# no training follows. At $m = 1$ it is the only update of all.
#
# **With updates, the set tends to shrink on heat and to gain modes on the wave** (the same section).
# *Reading:* on heat, we count from the first update, since the starting set has only five modes to
# lose. *Experiment:* the mean size of the set, in the trials with three updates.

# %%
runs = updates[updates.arm == "dynamic as written, no final update"]
on_heat, on_wave = (
    np.mean(list(runs[runs.problem == problem].mode_counts), axis=0)
    for problem in ("heat", "wave")
)
judge(
    [on_heat[-1] < on_heat.max(), on_wave[-1] > on_wave[0]],
    f"On heat it goes from {on_heat[0]:.0f} modes to {on_heat.max():.0f}, and"
    f" then down to {on_heat[-1]:.0f}. On the wave it goes from"
    f" {on_wave[0]:.0f} to {on_wave[-1]:.0f}.",
)

# %% [markdown]
# **In 2D, the chosen set can have a shape that no rectangle has, and a preferred direction makes it
# oblong** ("Extension to Two-Dimensional Domains"). *Confirmed*, by Figures 9.3 to 9.5.
#
# The write-up does not claim that such a shape lowers the error, so that question of ours gets no
# verdict. Here is the set against the best rectangle of the same size, from
# [notebook 09](09_truncation_2d.ipynb). The 2D wave of Claim 1 is another case where the shape pays.

# %%
shapes = lesson.full_size("truncation_2d")
rows = compare(shapes, CA, "box like condition_aware")
lesson.say(
    f"{listed(rows)} It pays where the energy suits a rectangle badly. A"
    " rectangle's size is rounded up, which favours it when the set is small."
)

# %% [markdown]
# ### The cost
#
# **Choosing the modes adds under 0.5% to the training time** ("Discussion of Computational
# Concerns"). *Reading:* the analysis itself, since training is slower or faster according to how
# many modes are kept. *Experiment:* a timing at the size of the author's code.

# %%
timings = lesson.benchmark("analysis")["tables"]
(cost,) = timings["The write-up's precomputation"]
judge([cost["percent"] < 0.5], f"It adds {cost['percent']:.2g}%.")

# %% [markdown]
# **The analysis needs one small SVD for each mode, which serves again to learn $\lambda_k$ and to
# score a residual** (the same section, and those on these two extensions). *Confirmed.* The package
# works in just that way, and takes all the modes in one batch.

# %% [markdown]
# ### The theory
#
# These claims are checked by the assertions and figures of the notebooks named, so their verdicts
# are written out.
#
# **Ridge regression has the stated solution and Hessian** ("Adaptive Truncation Rule" and "Hessian
# Spectrum and Conditioning"). *Confirmed*, by [notebook 03](03_regression_per_mode.ipynb) and
# [notebook 05](05_hessian_conditioning.ipynb).
#
# **The energy of many smooth solutions falls like a power of $|k|$** ("Motivation"). *Confirmed*,
# by fitting a power to each dataset in [notebook 02](02_datasets.ipynb). It fits Poisson, Darcy and
# the wave. With friction, the energy falls faster still.
#
# **An ill-conditioned mode has unstable weights** ("Motivation"). *Confirmed*, by refitting under
# fresh noise in [notebook 03](03_regression_per_mode.ipynb). Their variance grows like $\kappa^2$.
#
# The write-up does not claim that its score predicts better than the energy alone, so that question
# of ours gets no verdict. In [notebook 03](03_regression_per_mode.ipynb), it does when the target
# needs the weak direction, and noise hides it. In two other cases, the energy alone ranked better.
#
# **A mode whose largest singular value is negligible holds no signal** ("Motivation"). *Confirmed.*
# Figure 7.3 shows such a mode, and the recommended analysis gives it rank 0.
#
# **Spectral decay makes high modes ill-conditioned** ("Convergence Rate of Gradient Descent").
# *Confirmed under stated conditions*, by [notebook 03](03_regression_per_mode.ipynb). There must be
# several channels, which decay at different rates. That is for each mode's own $\kappa$, which is what
# the write-up defines. If one step size must serve all the modes, then decay slows descent even with
# one channel, since the faint modes have little curvature.
#
# **Eq. 3 gives the slope of the validation loss** ("Learnable Regularization via Bilevel
# Optimization"). *Confirmed* against autograd, in [notebook 06](06_learnable_regularisation.ipynb).
#
# **Each mode's penalty can be learned in 50 to 100 gradient steps** (the same section).
# *Confirmed under stated conditions*, by
# [notebook 06](06_learnable_regularisation.ipynb). The data's scale must suit the starting value
# and the step size. With PyTorch's transform, the fit is almost exact on our three linear problems.
#
# **A learned penalty is near zero on stable modes, and large on unstable ones** (the same section).
# *Reading:* a stable mode stands well above the noise. *Confirmed under stated conditions*, by
# Figure 6.4, which uses our search for the best penalty. The write-up also proves that Algorithm 1's
# gradient vanishes when the penalty is tiny. That is *confirmed*, by Figure 6.2.
#
# **The wave's high modes need a large penalty** (the same section). *Cannot be determined*, since our
# fixed penalties are the same for all modes. Some evidence favours it: under the ridge bridge in
# [notebook 05](05_hessian_conditioning.ipynb), heat and Poisson were best with the least $\lambda$,
# and the wave with a far larger one. Our one seed in 2D did not show that.
#
# **The layers' sets need not nest for waves** ("Per-Layer Spectral Truncation"). *Confirmed*, by
# [notebook 07](07_per_layer_truncation.ipynb), where the sets shrink with depth for heat.
#
# **In 2D, the chosen modes form a disk if the equation has no preferred direction** ("Extension to
# Two-Dimensional Domains"). *Confirmed under stated conditions*, by
# [notebook 09](09_truncation_2d.ipynb). The inputs' energy must fall evenly in all directions.
# Walls can spoil the disk, as we saw on Darcy at $\eta = 0.9999$. At 0.95 that set is too small to tell.
#
# ### The numbers in its table
#
# *Cannot be determined.* The write-up does not describe its datasets, and its code has had several
# versions of them, so we cannot tell which one made the table. Our three problems follow the
# equations and parameters of commit `2c5f5f5`, at other sizes, so they cannot show that its numbers
# are wrong. We also rebuilt the Poisson data of commit `7d65f47`, and ran one seed at the author's
# size, which came close to the table's 0.0006.

# %%
original = lesson.full_size("original")
lesson.say(
    "Our mean squared errors are {:.4f} for the standard FNO and {:.4f} for"
    " the method.".format(*original[original.problem == "poisson"].test_mse)
)

# %% [markdown]
# Our own results in the write-up's format are in the tables for [1D](../results/truncation_1d.md)
# and [2D](../results/write_up_2d.md).
#
# ### Errata
#
# These are small slips, and no verdict above depends on them.
#
# - Crank-Nicolson's denominator should be $2 h^2$, and not $(2 h)^2$
#   ([notebook 02](02_datasets.ipynb)).
# - In the table of results, the wave's two errors do not show the gain that stands beside them.
# - For complex numbers, Eq. 3 needs a conjugate and a real part
#   ([notebook 06](06_learnable_regularisation.ipynb)).

# %% [markdown]
# ## Summary
#
# - Compare arms seed by seed, by the ratio of their errors, and say how uncertain the ratio is.
# - Only fresh samples measure what a network has learned.
# - The write-up's central idea is sound: a fixed box is a guess, and the data can replace that
#   guess with no tuning. Its algebra holds. Our losses on clean data came from $\eta = 0.95$, which
#   it calls arbitrary. With a larger $\eta$, they shrink or turn into gains. Where the spectrum is
#   broad, as on the wave and on white heat, the rule wins as it stands. Under loud noise, it wins
#   together with its penalty.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: averaging ratios
#
# An arm halves the error on one seed and doubles it on another. Write a function that averages a
# list of ratios in such a way that these two cancel.


# %% tags=["exercise"]
def average(ratios):
    return TODO


check_1 = checker(
    lambda answer: np.allclose([answer([0.5, 2]), answer([2, 8, 4])], [1, 4]),
    hint="Average on a scale where halving and doubling are opposite steps.",
)
check_1(average)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# Take logarithms, average them, and exponentiate. The ordinary mean of 0.5 and 2 is 1.25. It
# would call this arm 25% worse than the baseline, and by the same sum the baseline would be 25%
# worse than this arm.


# %% tags=["solution"]
def average(ratios):
    return np.exp(np.mean(np.log(ratios)))


print(f"ordinary mean {np.mean([0.5, 2])}, geometric mean {average([0.5, 2])}")
check_1(average)

# %% [markdown]
# ### Exercise 2: twenty tries
#
# Two arms are really equal. You compare them on 20 independent problems, each with a test that
# passes by luck 5% of the time. What is the chance that at least one passes?

# %% tags=["exercise"]
chance = TODO  # a number from 0 to 1

# Between equal arms, a p value is a uniform random number.
p_values = pd.DataFrame(np.random.default_rng(0).random((20, 1000)))
simulated = (p_values.min() < 0.05).mean()
check_2 = checker(
    lambda answer: abs(answer - simulated) < 0.05,
    hint="First find the chance that none passes.",
)
check_2(chance)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# All twenty fail with probability $0.95^{20}$, so at least one passes 64% of the time. Holm's
# correction brings that back to about 5%.

# %% tags=["solution"]
corrected = (p_values.apply(statistics.holm).min() < 0.05).mean()
print(
    f"in 1,000 simulations: {simulated:.0%}, and {corrected:.0%} after the"
    " correction"
)
check_2(1 - 0.95**20)

# %% [markdown]
# ### Exercise 3: how many seeds?
#
# Write a function that returns the $p$ value for the written rule against the standard FNO on
# the wave, using only the first few seeds. The table `wave` has a column for each arm, and
# `statistics.ratio_test(ratios)["p"]` does the test. It takes the logarithms itself.


# %% tags=["exercise"]
def p_value(seeds):
    return TODO


expected = stats.ttest_rel(
    np.log(wave[CA][:4]), np.log(wave["standard"][:4])
).pvalue
check_3 = checker(
    lambda answer: np.isclose(answer(4), expected, atol=0),
    hint="Pass plain ratios of the two columns, sliced with `[:seeds]`.",
)
check_3(p_value)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# A handful of seeds is enough for a large effect like this one. Many seeds are needed only for
# small effects. Do decide on the number in advance: adding seeds until $p$ happens to fall below
# 0.05 is another way of trying twenty times.


# %% tags=["solution"]
def p_value(seeds):
    return statistics.ratio_test((wave[CA] / wave["standard"])[:seeds])["p"]


for seeds in (2, 3, 5, 10):
    print(f"{seeds:2} seeds: p = {p_value(seeds):.1g}")
check_3(p_value)

# %% [markdown]
# ## Where to go next
#
# Read the write-up,
# [Condition-Aware Fourier Neural Operators](https://dvdkm.cc/posts/cond_aware_fno/), and form
# your own view. Then [notebook 12](12_your_data.ipynb) applies the method to your own data.
