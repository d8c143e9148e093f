# %% [markdown]
# # 11 · The full study, claim by claim
#
# **Question.** Of all that the write-up claims, what holds?
#
# **Prerequisites.** Notebook 04; the ledger at the end points to the others.
# **Run time.** Seconds, since it reads the committed trials. Under the `paper` profile it trains
# them all, which takes hours.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository that
# the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import numpy as np
import pandas as pd
from scipy import stats

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.spectral.geometry import nearest_disk
from cafno_utils.study import statistics, tables
from cafno_utils.study.lesson import Lesson
from cafno_utils.training.extensions import update_epochs

lesson = Lesson("11", profile)
CA = "condition_aware"

# %% [markdown]
# ## How two arms are compared
#
# Errors vary from seed to seed by a *factor*, and the two arms of one seed share their data. So we
# take the logarithm of each seed's ratio, and ask whether its mean is zero:
#
# $$z_s = \log \frac{e_s^\text{arm}}{e_s^\text{baseline}}, \qquad
# t = \frac{\bar z}{\operatorname{sd}(z) / \sqrt{\text{seeds}}} .$$
#
# The ratio that we report is $e^{\bar z}$. A table makes many comparisons, and one in twenty would
# pass at 5% by luck, so each $p$ is then raised by Holm's rule. By hand, for the wave:

# %%
one_d = lesson.full_size("truncation_1d")
wave = one_d[one_d.problem == "wave"].pivot(index="seed", columns="arm", values="test_mse")
z = np.log(wave[CA] / wave["box of equal size"]).dropna()  # the box has fewer seeds
p = 2 * stats.t.sf(abs(z.mean()) / z.sem(), len(z) - 1)

found = statistics.ratio_test(wave[CA] / wave["box of equal size"])
assert np.allclose([found["ratio"], found["p"]], [np.exp(z.mean()), p], atol=0)

# %% [markdown]
# ## The write-up's two tables, in 1D
#
# The columns are the write-up's. *Base* is the standard FNO, *CA* the rule as written at
# $\eta = 0.95$ on every layer, and *Imp* the share of Base's error that CA removes. Beside them
# stand a box of CA's size, ridge alone, and `auto`, which has its own optimiser.

# %%
for table in tables.like_the_write_up(one_d):
    lesson.report(table)
lesson.report(tables.paired(one_d, metric="test_mse"))

# %% [markdown]
# ## The same in 2D
#
# The grid is half the write-up's and the network a quarter as wide. The standard box still has 12
# modes an axis, which here is half of all the grid's modes.

# %%
two_d = lesson.full_size("write_up_2d")
for table in tables.like_the_write_up(two_d):
    lesson.report(table)
lesson.report(tables.paired(two_d, metric="test_mse"))
lesson.show(plots.errors({"1D": one_d, "2D": two_d}), "errors")

# %% [markdown]
# On the 2D wave, *which* modes are kept does matter. Its energy lies in rings that reach the edge
# of the grid, and the chosen set clearly beats a box of its size.
#
# ## The original protocol
#
# Neither table looks like the write-up's, and its text leaves out why. Its author's public code
# differs from the text in three ways. The fields are 2D. The mask lies *inside* the standard box,
# and acts on the *first* layer only. And in one version, the heat and wave targets are steady
# solutions for a random source that the model is never shown, while the test samples repeat
# training samples. We rebuilt that version at its own size, computing in bfloat16, and score it on
# both kinds of sample.

# %%
original = lesson.full_size("original")
lesson.show(plots.seen_and_fresh(original), "original")
printed = {"poisson": 0.0006, "steady heat": 0.0167, "steady wave": 0.7554}
table = tables.columns(original, "first_layer_modes", "train_mse", "test_mse")
table.cells["the write-up's Base"] = table.cells.problem.map(printed)
lesson.report(table)

# %% [markdown]
# Poisson is learned, and its error is of the write-up's order. For heat and the wave the input
# says nothing about the target, so on fresh samples no model can beat 1, the error of predicting
# the mean. Errors below 1 appear only on samples that were memorised. **We infer** that the
# write-up's heat and wave rows are of that kind; we cannot know which version made its table.
#
# ## The ledger
#
# Each claim gets one or more checks. It *holds* if all pass, *holds with a caveat* if some do, and
# *does not hold* if none does. Checks on trials use the corrected test at 5%. For formulas and
# proofs, the check is an assertion in the notebook named, and the verdict is written here.

# %%
HOLDS, CAVEAT, FAILS = "holds", "holds with a caveat", "does not hold"
ledger = []


def claim(text, measured, checks, notebook):
    verdict = checks
    if not isinstance(checks, str):
        verdict = HOLDS if all(checks) else CAVEAT if any(checks) else FAILS
    ledger.append([text, measured, verdict, notebook])


def compare(trials, arm, baseline, metric="test_error"):
    """By problem: the ratio, and whether the corrected test finds `arm` better or worse."""
    rows = statistics.paired(trials, baseline, metric).query("arm == @arm").set_index("problem")
    clear = rows.p < statistics.LEVEL
    return rows.assign(better=clear & (rows.ratio < 1), worse=clear & (rows.ratio > 1))


def ratios(rows):
    return ", ".join(f"{problem} ×{ratio:.2g}" for problem, ratio in rows.ratio.items())


# %% [markdown]
# ### Formulas and proofs

# %%
exact, misprinted = (
    ca.generate("heat", 8, 128, method=method).targets for method in ("exact", "as_written")
)
off = float(ca.relative_l2(misprinted, exact))
kappa = ca.analyze(ca.generate("poisson", 100, 128), standardize=False).kappa

claim("A translation-invariant operator multiplies each mode", "Agrees to round-off", HOLDS, "01")
claim(
    "Crank-Nicolson's factor is a/(2Δx)²",
    f"It is a/(2Δx²); as printed, {off:.0%} off",
    [off < 0.02],
    "02",
)
claim("The ridge formula solves Eq. 1", "Agrees with the SVD's fit", HOLDS, "03")
claim(
    "Spectral decay sends κ to ∞",
    f"On Poisson the largest κ is {kappa.max():.0f}: one channel has one σ",
    [kappa.max() > 10],
    "03",
)

# %%
claim(
    "A large κ makes a mode's fit unstable",
    "Its coefficients, yes; its predictions only if the inputs are noisy",
    CAVEAT,
    "03",
)
claim(
    "Energy / κ ranks modes better than energy",
    "In one case of three; with one channel the two are equal",
    CAVEAT,
    "03",
)
claim(
    "The printed gradient, and eigenvalues σ² + λ",
    "Agree with autograd, as a derivative by the conjugate",
    HOLDS,
    "05",
)
claim(
    "λ lowers κ and speeds up descent",
    "If σ_max > σ_min, and towards another minimiser",
    CAVEAT,
    "05",
)
claim(
    "So the FNO's landscape is better conditioned",
    "The proof is of one regression; each FNO's Hessian is indefinite",
    FAILS,
    "05",
)

# %% [markdown]
# ### The tables

# %%
in_1d, in_2d = (compare(trials, CA, "standard", "test_mse") for trials in (one_d, two_d))
seen = original.pivot(index="problem", columns="arm", values="train_mse")
fresh = original.pivot(index="problem", columns="arm", values="test_mse")
masked = fresh[f"{CA}, first layer"].poisson / fresh.standard.poisson


def both(problem):
    return (
        f"Mean squared error ×{in_1d.ratio[problem]:.3g} in 1D, ×{in_2d.ratio[problem]:.3g} in 2D"
    )


claim(
    "The rule lowers the error on heat", both("heat"), [in_1d.better.heat, in_2d.better.heat], "04"
)
claim("It lowers the error on the wave", both("wave"), [in_1d.better.wave, in_2d.better.wave], "04")
claim(
    "It changes little on Poisson",
    f"{both('poisson')}; ×{masked:.2g} masking the first layer alone",
    [2 / 3 < r < 3 / 2 for r in (in_1d.ratio.poisson, in_2d.ratio.poisson, masked)],
    "11",
)
gain = 100 * (1 - 2.7337 / 0.7554)
claim(
    "The wave's 0.7554 → 2.7337 is +8%", f"It is {gain:.0f}%; perhaps a misprint", [gain > 0], "11"
)

# %%
steady = fresh.standard[["steady heat", "steady wave"]]
claim(
    "Its heat and wave errors are test errors",
    "Rebuilt: {:.2g} and {:.2g} on fresh samples, {:.2g} and {:.2g} on seen ones. That this "
    "version made the table is inference".format(*steady, *seen.standard[steady.index]),
    steady < 1,
    "11",
)
boxed = pd.concat(
    {"1D": compare(one_d, CA, "box of equal size"), "2D": compare(two_d, CA, "box of equal size")}
)
boxed.index = boxed.index.map(" ".join)
claim(
    "The gain comes from which modes are kept",
    f"Against a box of equal size: {ratios(boxed)}",
    boxed.better,
    "04",
)
plain = compare(one_d, "box of equal size", "standard")
claim(
    "λ's bias explains the loss on Poisson",
    f"A box as small, with no λ, loses too (×{plain.ratio.poisson:.2g})",
    [not plain.worse.poisson],
    "04",
)

# %% [markdown]
# ### Training and its cost
#
# A curve's *roughness* is how far its validation error climbs in all: the product of its rises.


# %%
def roughness(curve):
    return np.exp(np.diff(np.log(curve)).clip(min=0).sum())


curves = [t[t.arm != "ridge"].assign(rough=t.val_error.map(roughness)) for t in (one_d, two_d)]
rough = [
    compare(t, CA, base, "rough").loc["heat"]
    for base in ("standard", "box of equal size")
    for t in curves
]
claim(
    "Descent on heat is smoother",
    "Roughness ×{:.2g} in 1D and ×{:.2g} in 2D; "
    "×{:.2g} and ×{:.2g} against a box of equal size".format(*(r.ratio for r in rough)),
    [r.better for r in rough],
    "04",
)

learned = lesson.full_size("learned_lambda")
noisy = compare(learned, CA, "static").loc["noisy sensors"]

# %%
tried = lesson.full_size("tuning").query("problem == 'noisy outputs'")
small, large = (
    tried[tried.arm.str.startswith(f"standard, box {box},")].test_error.median() for box in (8, 48)
)
claim(
    "Dropping weak modes helps under noise",
    f"8 modes against 48: ×{small / large:.2g}, on one seed. The rule against our own test for "
    f"noise: ×{noisy.ratio:.2g}",
    [small < large, noisy.better],
    "06, 10",
)

# %%
(before,) = lesson.benchmark("analysis")["tables"]["The write-up's precomputation"]
times = compare(one_d, CA, "standard", "seconds")
claim(
    "The method adds under 0.5% to training",
    f"Selection adds {before['percent']:.2g}%. The whole run follows the set's size: "
    f"{ratios(times)}",
    [before["percent"] < 0.5, times.ratio.max() < 1.005],
    "09",
)
claim(
    "Scoring 1,000 samples at 64² is 4 × 10⁶ operations",
    "For the SVDs; the FFTs before them take some 60 times that",
    CAVEAT,
    "09",
)

shapes = lesson.full_size("truncation_2d")
means = (
    shapes[shapes.arm == "static, 60 modes"]
    .groupby("problem")[["finer_error", "test_error"]]
    .mean()
)
finer = pd.DataFrame({"ratio": means.finer_error / means.test_error})
claim(
    "A trained FNO works on any grid",
    f"Twice as fine: {ratios(finer)}",
    finer.ratio < 1.2,
    "01, 09",
)

# %% [markdown]
# ### The extensions

# %%
claim("Eq. 3 is the gradient for λ", "Given a conjugate and a real part", CAVEAT, "06")
claim(
    "Algorithm 1 converges in 50 to 100 steps",
    "At one scale of the data; it stalls at 8 times and at 1/64 of it",
    CAVEAT,
    "06",
)
claim(
    "λ vanishes on well-conditioned modes and grows with κ",
    "It follows noise, and spans decades where κ = 1",
    FAILS,
    "06",
)
decayed = compare(learned, "learned_lambda as written", CA)
claim(
    "A learned λ repairs Poisson",
    f"As a decay on M(k): {ratios(decayed)}. In a ridge branch it does",
    [decayed.better.poisson],
    "06",
)

# %%
layers = lesson.full_size("per_layer")
own = compare(layers, "per_layer as written", CA)
claim("A set for each layer beats one for all", ratios(own), own.better, "07")
sizes = (
    layers[layers.arm == "per_layer as written"]
    .groupby("problem")
    .modes.agg(lambda m: np.mean(list(m), 0).tolist())
)
shrinks = sizes.map(lambda counts: (np.diff(counts) <= 0).all())
claim(
    "Sets narrow with depth for heat, and need not for waves",
    "; ".join(
        f"{name} " + " → ".join(f"{n:.0f}" for n in sizes[name]) for name in ("heat", "wave")
    ),
    [shrinks.heat, not shrinks.wave],
    "07",
)

# %%
updates = lesson.full_size("reevaluations")
by_m = pd.concat(
    {f"m = {m},": compare(updates, f"dynamic as written, m = {m}", CA) for m in (1, 3, 5)}
)
by_m.index = by_m.index.map(" ".join)
claim("Re-evaluating lowers the loss, for each m", ratios(by_m), by_m.better, "08")
epochs = update_epochs(50, 5, as_written=True)
claim(
    "The schedule crowds towards the end",
    f"Of 50 epochs it picks {epochs}",
    np.diff(epochs, 2) < 0,
    "08",
)
counts = updates[updates.arm == "dynamic as written, m = 5"].groupby("problem").mode_counts
ends = counts.agg(lambda c: np.mean(list(c), 0)[[0, -1]].tolist())
for problem, change, sign in (("heat", "shrinks", -1), ("wave", "takes in new modes", 1)):
    first, last = ends[problem]
    claim(
        f"The dynamic set {change} on {problem}",
        f"{first:.0f} → {last:.0f} modes",
        [sign * (last - first) > 0],
        "08",
    )

# %%
overlap = {
    name: nearest_disk(ca.select(ca.analyze(ca.generate(name, 100, (64, 64))), "energy", eta=eta))[
        1
    ]
    for name, eta in (("heat", 0.95), ("darcy", 0.9999))
}
claim(
    "An isotropic PDE gives a disk",
    "Overlap with a disk: heat {heat:.2f}, Darcy {darcy:.2f}".format(**overlap),
    [value > 0.9 for value in overlap.values()],
    "09",
)
claim(
    "Anisotropy keeps more modes along the dominant direction",
    "An ellipse, but short along the strong diffusion",
    CAVEAT,
    "09",
)
shaped = compare(shapes, "static, 60 modes", "box like static")
claim(
    "No rectangle can match a chosen shape",
    f"Against the best one: {ratios(shaped)}",
    shaped.better,
    "09",
)

# %% [markdown]
# ### Verdicts

# %%
verdicts = pd.DataFrame(ledger, columns=["The write-up claims", "We measured", "Verdict", "See"])
lesson.say(verdicts.to_markdown(index=False, disable_numparse=True))
tally = verdicts.Verdict.value_counts()
lesson.say(
    f"Of {len(verdicts)} claims, **{tally[HOLDS]} hold, {tally[CAVEAT]} hold with a caveat and "
    f"{tally[FAILS]} do not hold**."
)

# %% [markdown]
# ## What we learned
#
# - The write-up's central idea is sound: a fixed box is a guess, and the data can do better. Where
#   the box is too small, as on the wave, its rule wins clearly.
# - Its algebra is right, up to a misprint and a conjugate. What fails is the step from one linear
#   regression to a whole network, and the single threshold $\eta = 0.95$.
# - Each of its ideas has a form that works, and notebook 10 combines them.
#
# ## Exercises
#
# **1. Derive.** An arm halves the error on one seed and doubles it on another. What are its mean
# improvement in percent, and its geometric mean ratio? Which would you report?

# %% tags=["solution"]
# +50% and -100% average to -25%, for *either* arm against the other. The ratio says 1.
two = pd.Series([0.5, 2.0])
assert (100 * (1 - two)).mean() == -25 and np.isclose(statistics.ratio_test(two)["ratio"], 1)

# %% [markdown]
# **2. Predict, then run.** Two arms are equal. If you compare them on 20 problems, how often does
# at least one test pass at 5%? And after Holm's correction?

# %% tags=["solution"]
# 1 - 0.95²⁰ = 64% of the time; after the correction, 5%.
chance = pd.DataFrame(np.random.default_rng(0).random((20, 500)))
assert 0.58 < (chance.min() < 0.05).mean() < 0.7
assert (chance.apply(statistics.holm).min() < 0.05).mean() < 0.08

# %% [markdown]
# **3. Code.** How many seeds would have been enough to see that the rule beats the standard FNO
# on the wave?

# %% tags=["solution"]
# Very few. Many seeds are for small effects, such as which modes are kept.
ratio = wave[CA] / wave.standard
enough = next(n for n in range(2, len(ratio)) if statistics.ratio_test(ratio[:n])["p"] < 0.01)
assert enough <= 5

# %% [markdown]
# ## References
#
# - The write-up: [Condition-Aware Fourier Neural
#   Operators](https://dvdkm.cc/posts/cond_aware_fno/).
# - Its author's code: dvdawg/smoothoperator.
