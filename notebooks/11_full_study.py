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
from scipy import stats

import cafno_utils as ca
from cafno_utils import plots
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
# ## The write-up's main experiment
#
# The write-up reports these mean squared errors, and the average gain of its method over the
# seeds.
#
# | Equation | Standard FNO | Its method | Gain |
# |---|---|---|---|
# | heat | 0.0167 | 0.0146 | 12% |
# | Poisson | 0.0006 | 0.0006 | −6% |
# | wave | 0.7554 | 2.7337 | 8% |
#
# It concludes that the method helps on heat and on the wave, and changes little on Poisson. (The
# wave's row must have a misprint, since its two errors do not show a gain.) We ran that
# comparison in one dimension and in two, with the chosen modes in every layer.

# %%
two_d = lesson.full_size("write_up_2d")
both = pd.concat(
    [
        one_d.assign(problem=one_d.problem + ", 1D"),
        two_d.assign(problem=two_d.problem + ", 2D"),
    ]
)
both = both[both.arm.isin(["standard", CA, "box of equal size"])]

# %%
lesson.show(
    plots.ratios(statistics.paired(both), "standard"),
    "ratios",
    alt=(
        "The written rule has 7 to 18 times the standard FNO's error on heat"
        " and Poisson, and under half of it on the wave. A box of equal size"
        " matches it except on the 2D wave."
    ),
)

# %% [markdown]
# **Figure 11.2.** Test error as a ratio to the standard FNO's, with 95% intervals, some of which
# are narrower than the dot. Left of the line is better.
#
# We confirm the gain on the wave, in both dimensions. On heat and Poisson we find a loss. The
# box of equal size keeps up with the chosen set everywhere except on the 2D wave, where the
# choice of modes itself clearly helps. The wave's spectrum has regular dips, and in two
# dimensions those cut the chosen set into rings. As [notebook 09](09_truncation_2d.ipynb)
# suggested, a rectangle fits rings badly.
#
# Our experiment is not the author's, so this does not show that the write-up's numbers are
# wrong. Its public code, dvdawg/smoothoperator, uses a finer grid and a wider network than our
# 2D study. It also makes different data. In one version it chooses modes only *inside* the
# standard box, and only for the *first* layer, which is a much gentler change. When we rebuild
# that version, with one seed, we come close to its numbers for Poisson.

# %%
original = lesson.full_size("original")
poisson = original[original.problem == "poisson"].test_mse
lesson.say(
    "On Poisson, our mean squared errors are {:.4f} for the standard FNO and"
    " {:.4f} for the method.".format(*poisson)
)

# %% [markdown]
# The code has had more than one version of the heat and wave data, and we cannot determine which
# of them made the other two rows of its table. So we pass no verdict on those numbers. Our own
# results in the write-up's format are in the tables for [1D](../results/truncation_1d.md) and
# [2D](../results/write_up_2d.md).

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
# **Figure 11.3.** An FNO trained on pairs that have nothing to do with each other.
#
# The error on the training samples falls almost to zero, because the network has memorised them.
# On fresh samples it is worse than predicting zero. Now suppose that some training samples slip
# into the test set, as can happen when two datasets are generated with the same seed.

# %%
leaky = nonsense[20:60]  # half of these were in the training set
score = ca.relative_l2(ca.predict(run.model, leaky.inputs), leaky.targets)
lesson.say(f"On a test set that is half training samples: {score:.2f}.")

# %% [markdown]
# The network now seems to beat predicting zero, on a task that cannot be learned. This is called
# *leakage*. We have no evidence of it in the write-up. It is something to guard against in your
# own work, and [notebook 12](12_your_data.ipynb) shows how easily it arises.

# %% [markdown]
# ## The ledger
#
# We now go through the write-up's claims, in our own words. Each gets one of three verdicts:
# *confirmed*, *confirmed under stated conditions*, or *not reproduced*. Where a claim was tested
# in trials, the verdict is computed from them. It is confirmed if the method is clearly better on
# every problem, and confirmed under conditions if it is on some, in which case it may be worse on
# others. We judge the most favourable reasonable reading of each claim. Each ratio is the
# method's error divided by its rival's, so below 1 is better. A ratio marked "unclear" is within
# seed noise. "Not reproduced" speaks only for our reading and our sizes.
#
# First we load the remaining studies.

# %%
top_k = statistics.by_setting(lesson.full_size("top_k"), "K")
shapes = lesson.full_size("truncation_2d")
layers = lesson.full_size("per_layer")
updates = lesson.full_size("dynamic")


# %%
def claim(text, evidence, checks):
    verdict = (
        "Confirmed" if all(checks) else "Confirmed under stated conditions"
    )
    lesson.say(
        f"**{text}** *{verdict if any(checks) else 'Not reproduced'}.*"
        f" {evidence}"
    )


def compare(trials, arm, baseline):
    """For each problem: the ratio, and whether `arm` is clearly better."""
    rows = (
        statistics.paired(trials, baseline)
        .query("arm == @arm")
        .set_index("problem")
    )
    return rows.assign(better=(rows.p < 0.05) & (rows.ratio < 1))


def listed(rows):
    parts = [
        f"{row.Index} ×{row.ratio:.2g}"
        + ("" if row.p < 0.05 else " (unclear)")
        for row in rows.itertuples()
    ]
    return "; ".join(parts) + "."


# %% [markdown]
# ### Choosing modes ([notebook 04](04_truncation_1d.ipynb) and [notebook 09](09_truncation_2d.ipynb))

# %%
against_standard = compare(both, CA, "standard")
for problem in ("wave", "heat"):
    rows = against_standard.filter(like=problem, axis=0)
    claim(
        f"The chosen modes lower the error on the {problem} equation.",
        "With η = 0.95 in every layer, against the standard FNO:"
        f" {listed(rows)}",
        rows.better,
    )

rows = compare(top_k, CA, "standard")
wins = rows.ratio[rows.better]
claim(
    "The top K modes by score are a better choice than the first K.",
    f"The score is clearly better in {rows.better.sum()} of our {len(rows)}"
    " comparisons, each time with a small K. Its ratios"
    f" there run from ×{wins.min():.2g} to ×{wins.max():.2g}. The box is"
    " clearly better in"
    f" {(~rows.better & (rows.p < 0.05)).sum() or 'none'}.",
    rows.better,
)

# %%
rows = compare(shapes, "static, 60 modes", "box like static")
claim(
    "In 2D, a chosen shape does what no rectangle can.",
    "It helped where the energy's shape suits a rectangle badly. For the 60"
    " modes of the recommended rule, against the best rectangle of that size:"
    f" {listed(rows)}",
    rows.better,
)

(cost,) = lesson.benchmark("analysis")["tables"][
    "The write-up's precomputation"
]
claim(
    "Choosing the modes adds under 0.5% to the training time.",
    f"It adds {cost['percent']:.2g}%. The training itself is slower or faster"
    " according to how many modes are kept.",
    [cost["percent"] < 0.5],
)

# %% [markdown]
# ### The extensions ([notebook 06](06_learnable_regularisation.ipynb), [notebook 07](07_per_layer_truncation.ipynb) and [notebook 08](08_dynamic_truncation.ipynb))

# %%
rows = compare(layers, "per_layer as written", CA)
claim(
    "A set for each layer is better than one set for all.",
    "It helped where the layers' sets were several times larger than the"
    " single set. Against the written rule's single set:"
    f" {listed(rows)}",
    rows.better,
)

rows = compare(updates, "dynamic as written, no final update", CA)
literal = compare(updates, "dynamic as written", CA)
claim(
    "Updating the set from the residual lowers the error.",
    "We leave out the schedule's final update, which no training follows."
    f" Against the written rule's fixed set: {listed(rows)} With that update,"
    f" the wave's ratio would be ×{literal.ratio['wave']:.2g}.",
    rows.better,
)

# %% [markdown]
# ### The theory
#
# These claims are checked by the assertions and figures of the notebooks named, so their verdicts
# are written out.
#
# **Ridge regression has the stated solution, gradient and Hessian.** *Confirmed*
# ([notebook 03](03_regression_per_mode.ipynb) and [notebook 05](05_hessian_conditioning.ipynb)).
#
# **The energy of many smooth solutions falls like a power of $|k|$.** *Confirmed under stated
# conditions* ([notebook 02](02_datasets.ipynb)). It does for Poisson, Darcy and the wave. With
# friction, it falls faster than any power.
#
# **An ill-conditioned mode has unstable weights.** *Confirmed*
# ([notebook 03](03_regression_per_mode.ipynb)). Their variance grows like $\kappa^2$. That alone
# did not harm the predictions.
#
# **Dividing the energy by $\kappa$ gives a better ranking.** *Confirmed under stated conditions*
# ([notebook 03](03_regression_per_mode.ipynb)). It helps when the target needs the weak
# direction, and noise hides it. In the two other cases that we tried, the energy alone ranked
# better.
#
# **Spectral decay makes high modes ill-conditioned.** *Confirmed under stated conditions*
# ([notebook 03](03_regression_per_mode.ipynb)). There must be several channels, which decay at
# different rates.
#
# **The penalty lowers the Hessian's condition number and speeds up descent.** *Confirmed under
# stated conditions* ([notebook 05](05_hessian_conditioning.ipynb)). The proof is right for one
# regression with unequal singular values. In a whole FNO we found negative curvature, which the
# proof does not cover. We did find that the chosen modes lowered the loss's largest curvature.
#
# **Each mode's penalty can be learned by gradient descent.** *Confirmed under stated conditions*
# ([notebook 06](06_learnable_regularisation.ipynb)). The data's scale must suit the starting
# value and the step size. At a suitable scale, it finds the best penalty in Figure 6.2. With
# PyTorch's own scaling of the transform, its fit is almost exact on our three linear problems. We
# tried one way of carrying the learned penalty into a network, at a less favourable scale. It
# raised the error, but that test rests on our own choices.
#
# **The sets shrink with depth for heat, and need not for waves.** *Confirmed*
# ([notebook 07](07_per_layer_truncation.ipynb)).
#
# **In 2D, the chosen modes form a disk if the equation has no preferred direction.** *Confirmed
# under stated conditions* ([notebook 09](09_truncation_2d.ipynb)). The domain must be periodic,
# and the inputs' energy must fall evenly in all directions.
#
# We have not tested the write-up's remarks on the smoothness of its training curves, nor how its
# results change when one $\lambda$, shared by all the modes, is varied.
#
# ### Misprints
#
# - Crank-Nicolson's denominator should be $2 h^2$, and not $(2 h)^2$
#   ([notebook 02](02_datasets.ipynb)).
# - In the write-up's table of results, the wave's errors and its gain disagree.
# - Eq. 3 needs a conjugate and a real part ([notebook 06](06_learnable_regularisation.ipynb)).
# - The text says that its updates crowd towards the end of training, but its formula crowds them
#   towards the start ([notebook 08](08_dynamic_truncation.ipynb)).

# %% [markdown]
# ## Summary
#
# - Compare arms seed by seed, by the ratio of their errors, and say how uncertain the ratio is.
# - Only fresh samples measure what a network has learned.
# - The write-up's central idea is sound: a fixed box is a guess, and the data can replace that
#   guess with no tuning. Its algebra holds. The main weak point that we found is the single
#   threshold $\eta = 0.95$.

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
