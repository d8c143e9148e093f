# %% [markdown]
# # 04 · Choosing modes in one dimension
#
# We now have a way to rank the modes. Does an FNO learn better on the modes that the data chooses
# than on the standard box? And if it does, is that because of *which* modes it keeps, or only
# *how many*? This notebook answers both questions with the course's first real experiment.
#
# **You need** [notebook 01](01_fourier_neural_operators.ipynb) to
# [notebook 03](03_regression_per_mode.ipynb). **It runs** in about two minutes on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import torch

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.study import statistics
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("04", profile)

# %% [markdown]
# ## The problem with a fixed box
#
# Let us first see the standard FNO struggle. We train it on the wave equation of
# [notebook 02](02_datasets.ipynb), whose targets have energy far beyond its box of 12 modes.

# %%
data = {
    name: ca.generate(name, n=400, grid=128)
    for name in ("heat", "poisson", "wave")
}
train, val, test = data["wave"].split(0.8, 0.1, 0.1)
small = {"width": 16, "epochs": lesson.pick(smoke=2, laptop=20)}
standard = ca.fit(train, val, scheme="standard", **small).model


# %%
def show_prediction(model, label, name, alt):
    prediction = ca.predict(model, test.inputs)
    error = ca.relative_l2(prediction, test.targets)
    x = torch.arange(128) / 128
    figure, ax = plots.panels(height=3)
    ax.plot(x, test.targets[0, 0], color="black", linewidth=1, label="truth")
    ax.plot(x, prediction[0, 0], color=plots.colour(label), label=label)
    ax.set(xlabel="position $x$", title=f"test error {error:.3f}")
    plots.legend_below(figure)
    lesson.show(figure, name, alt)


show_prediction(
    standard,
    "standard",
    "standard",
    alt=(
        "The standard FNO follows the broad shape of a rough wave solution but"
        " misses its fine wiggles."
    ),
)

# %% [markdown]
# **Figure 4.1.** The standard FNO on one test sample of the wave equation. The title gives the
# error over the whole test set.
#
# The long waves are right and the short ones are wrong. The pointwise path does carry short
# waves through the network, but it scales them all alike. This equation scales each by its own
# $\cos \omega T$.

# %% [markdown]
# ## The write-up's rule
#
# Sort the modes by the score of [notebook 03](03_regression_per_mode.ipynb), energy divided by
# condition number. Then keep them in that order, until the kept set $\mathcal S$ holds a share
# $\eta$ of all the energy:
#
# $$\sum_{k \in \mathcal S} E(k) \;\ge\; \eta \sum_{k} E(k) .$$
#
# The order is our reading, and that of the author's code. The text asks for the *smallest* set that
# holds this share, which taken literally means the order of energy alone. On heat and Poisson,
# $\kappa = 1$ and the two orders are the same. On the wave, $\kappa$ is close to 1.
#
# The write-up sets $\eta = 0.95$, and says that this value is arbitrary. Here is the rule by hand
# for the wave, checked against `ca.select`.

# %%
spectrum = ca.analyze(train, standardize=False)

order = spectrum.score.argsort(descending=True)  # in 1D, index = wavenumber
share_so_far = spectrum.energy[order].cumsum(0) / spectrum.energy.sum()
count = int((share_so_far < 0.95).sum()) + 1  # one more, to reach 0.95
by_hand = ca.ModeSet(order[:count])

assert by_hand == ca.select(spectrum, rule="score", eta=0.95)
print(f"{count} modes:", *by_hand.wavenumbers.flatten().tolist())

# %% [markdown]
# The set reaches well beyond 12, and it has gaps at the dips of the wave's spectrum. An FNO does
# not mind gaps, since it simply has no matrix $M(k)$ for a mode that is left out. The scheme
# `condition_aware` trains an FNO with this set in every layer.

# %%
chosen = ca.fit(train, val, scheme="condition_aware", **small).model
show_prediction(
    chosen,
    "condition_aware",
    "chosen",
    alt=(
        "On the same sample, the condition-aware FNO follows many more of the"
        " fine wiggles."
    ),
)

# %% [markdown]
# **Figure 4.2.** The same sample, predicted by an FNO on the chosen modes.
#
# Much more of the detail is right, and the error is lower. So far the idea works.

# %% [markdown]
# ## What the rule keeps elsewhere
#
# Now we apply the rule to all three linear equations. Beside it we draw the standard box, and the
# scheme `static`, which uses the recommended selection rule `"auto"` from
# [notebook 03](03_regression_per_mode.ipynb). The name says that its set stays fixed during
# training.

# %%
figure, axes = plots.panels(rows=3, height=2.3, sharex=True)
for ax, (name, pairs) in zip(axes, data.items(), strict=True):
    spectrum = ca.analyze(pairs, standardize=False)
    sets = {
        "standard": ca.ModeSet.box(12),
        "condition_aware": ca.select(spectrum, rule="score", eta=0.95),
        "static": ca.select(ca.analyze(pairs), rule="auto"),
    }
    plots.draw_modes(ax, spectrum, sets)
    ax.set(title=name)
    ax.label_outer()
plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "kept_sets",
    alt=(
        "Spectra of heat, Poisson and wave with three rows of ticks. The"
        " written rule keeps five modes for heat, one for Poisson and nearly"
        " thirty for the wave."
    ),
)

# %% [markdown]
# **Figure 4.3.** Each equation's spectrum, with the modes that three schemes keep. Shares below
# $10^{-10}$ are not drawn.
#
# Look at the orange ticks. For heat the written rule keeps five modes, and for Poisson just one.
# Is that enough?
#
# Remember that energy is a *square*. If a model misses a share $1 - \eta$ of the energy, its
# relative error is $\sqrt{1 - \eta}$. For $\eta = 0.95$, that is 22%. The next figure shows what
# such a loss looks like.


# %%
def draw(eta):
    spectrum = ca.analyze(data["heat"], standardize=False)
    modes = ca.select(spectrum, rule="score", eta=eta)
    mask = torch.zeros(65)
    mask[modes.wavenumbers] = 1
    u = data["heat"].targets
    truncated = torch.fft.irfft(mask * torch.fft.rfft(u))

    x = torch.arange(128) / 128
    figure, ax = plots.panels(height=3)
    ax.plot(x, u[1, 0], color="black", linewidth=1, label="target")
    ax.plot(x, truncated[1, 0], color="C1", label="its kept modes")
    ax.set(xlabel="position $x$", ylabel="temperature")
    plots.legend_below(figure)
    error = (truncated - u).norm() / u.norm()
    return figure, (
        f"At η = {eta}, the rule keeps {len(modes)} of the modes, and"
        f" truncation costs an error of {error:.1%}."
    )


lesson.slider(
    draw,
    "eta",
    alt=(
        "A heat solution and its truncation to five modes, which follows the"
        " large swings but misses the smaller ones."
    ),
    eta=[0.5, 0.8, 0.9, 0.95, 0.99, 0.999, 0.9999],
)

# %% [markdown]
# **Figure 4.4.** A typical heat target, and what is left of it on the kept modes. The sentence
# gives the error over the whole dataset.
#
# At $\eta = 0.95$ the difference is plain to see. A real FNO can do better than this, because its
# pointwise path and its activations produce modes that the spectral path drops. How much better
# is a question for experiment.

# %% [markdown]
# ## How to run a fair experiment
#
# One training run proves little, because its result depends on luck: the samples drawn, the
# starting weights and the order of the batches. A number called the *seed* fixes all of these. So
# we repeat each run with several seeds.
#
# Each way of training that we compare is an *arm*. One arm, on one problem, with one seed, is a
# *trial*. All the trials together make a *study*. For a given seed, every arm gets the same data,
# so the arms are *paired*: we can compare them seed by seed.
#
# | Arm | What it keeps |
# |---|---|
# | `standard` | the box of 12 modes |
# | `condition_aware` | the written rule's modes |
# | `box of equal size` | as many low modes as the written rule keeps, and $k = 0$ |
# | `static` | the recommended rule's modes |
# | `ridge` | every mode, in the fit of [notebook 03](03_regression_per_mode.ipynb), with no network |
#
# The box of equal size is the *control*. If it does as well as the chosen set, then only the
# number of modes mattered.
#
# The first four arms train as one version of the author's code does, commit `2c5f5f5`. They use Adam
# at a constant learning rate of 0.001 on the mean squared error, and are scored after the last
# epoch. An earlier version halves the rate every 20 epochs, which
# [notebook 11](11_full_study.ipynb) also tries.
#
# `lesson.study` trains a small version of the study now, labelled *this run*. It also loads the
# full-size version that we ran and stored with the course, labelled *committed*. We draw our
# conclusions from the committed trials. If they are said to predate the code, the package has
# been edited since we ran them, and
# [`cafno reproduce`](../docs/study.md#reproducing-the-committed-trials) can check that they still
# hold.

# %%
# The study has three more arms, which later notebooks explain.
later = ["auto", "condition_aware with λ", "condition_aware, first layer"]
trials = lesson.study("truncation_1d", omit=later)
assert trials["this run"].failure.isna().all()

# %% [markdown]
# ## The results

# %%
lesson.show(
    plots.errors(trials),
    "errors",
    alt=(
        "Test errors of five arms on three problems. The written rule and its"
        " equal-size box are worse than standard on heat and Poisson and"
        " better on the wave. Ridge is exact."
    ),
)

# %% [markdown]
# **Figure 4.5.** Test errors, with one dot for each seed. Further left is better. The grey band
# is off the scale: it holds the errors below 0.00001.
#
# Read the right-hand panel, one problem at a time. On the wave, `condition_aware` (orange) beats
# `standard` (grey). On heat and Poisson it is several times worse, as Figure 4.4 led us to fear.
# In all three, the box of equal size (light blue) lands in about the same place as the chosen
# set.
#
# The arm `ridge` is in the grey band, exact up to rounding. These equations are linear, so the
# fit of [notebook 03](03_regression_per_mode.ipynb) solves them outright. They test how well a
# network can imitate a multiplier, and no more.
#
# The left-hand panel is your own run. Under the `laptop` profile its networks are smaller and
# train for less time, so their errors are larger. A close contest can then go differently: on
# the wave, the chosen set may beat the box of equal size. With longer training, the box catches
# up.
#
# The next cell puts numbers on the comparison. "×0.5" means half the error. "Within seed noise"
# means that luck could explain the difference, by a test that [notebook 11](11_full_study.ipynb)
# explains.

# %%
lesson.verdicts(
    trials,
    ("condition_aware", "standard"),
    ("condition_aware", "box of equal size"),
    ("static", "standard"),
)

# %% [markdown]
# With 80 seeds, even a gap of a few percent is more than luck, which does not make it important.
# The box has the mode $k = 0$ as well, so for practical purposes it ties with the rule.
#
# Finally, we look at how the errors fell during training.

# %%
committed = trials["committed"]
shown = committed[committed.problem != "poisson"]
lesson.show(
    plots.curves(shown),
    "curves",
    alt=(
        "Validation error by epoch. Arms with too few modes improve slowly,"
        " and stay far above the recommended selection."
    ),
)

# %% [markdown]
# **Figure 4.6.** Validation error during training, in the committed trials. Each line is the
# median over the seeds, and its band holds the middle half of them.
#
# The gaps open in the first few epochs. After that, an arm with too few modes improves only
# slowly, and stays far above `static`. That is true of `condition_aware` on heat, and of every
# arm but `static` on the wave. Such a network has to build the modes that it lacks indirectly,
# through its activations.
#
# The first table on the [study's page](../results/truncation_1d.md) has every relative error.

# %% [markdown]
# ## The top K modes
#
# So far $\eta$ has decided how many modes to keep, and for heat and Poisson it chose too few. The
# write-up also offers a second form of its rule: fix a number $K$, and keep the $K$ modes with the
# highest score. In `ca.fit`, that is the option `budget`. This form asks only *which* modes are
# best, so we can compare it directly with a box of $K$ modes, which has just as many weights.

# %%
top_k = lesson.full_size("top_k")
lesson.show(
    plots.sweep(statistics.with_settings(top_k), "modes K"),
    "top_k",
    alt=(
        "The error falls as K grows, and levels off for heat and Poisson. With"
        " few modes, the top K by score lie below the box. With many, their"
        " bands overlap."
    ),
)

# %% [markdown]
# **Figure 4.7.** Test error against the number of modes, for the top $K$ by score (orange) and
# for a box of $K$ modes, labelled `standard` (grey). Each line is the median over the seeds, and
# its band holds them all.
#
# The score is clearly better up to 8 modes on heat and the wave, and at 2 modes on Poisson.
# Elsewhere, five seeds cannot tell the two apart. On heat and Poisson, the score gains because
# the box spends one of its places on $k = 0$, where these targets have nothing, and the score
# takes the next wavenumber instead. (In Figure 4.5, the box of equal size had $k = 0$ as an extra
# mode, so it did not pay this price.) On the wave, the score also skips the dips.
#
# Now read along each line. Enlarging the box from 4 modes to 16 lowers the error more than
# replacing it with the best 4 does. So the number of modes matters more than their choice, and
# the losses on heat and Poisson in Figure 4.5 come from stopping at $\eta = 0.95$.
# [Notebook 11](11_full_study.ipynb) tries larger values.

# %% [markdown]
# ## Summary
#
# - The written rule beats the standard box on the wave, where the box is too small. That is what
#   the write-up set out to do.
# - It loses on heat and Poisson, because 95% of the energy is too little when the spectrum falls
#   steeply. On heat data with a broad spectrum it wins, as [notebook 11](11_full_study.ipynb) shows.
# - What mattered most was how many modes were kept. For a small, fixed number of modes, the score
#   beats a box, because it skips the modes that have little energy.
# - The recommended rule keeps nearly all of the signal. It wins on heat and the wave, and ties on
#   Poisson.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: choose η from the error that you want
#
# Write a function that returns the $\eta$ which guarantees that truncation costs at most a given
# relative error.


# %% tags=["exercise"]
def eta_for(error):
    return TODO


check_1 = checker(
    lambda answer: all(
        abs((1 - answer(e)) ** 0.5 - e) < 1e-4 for e in (0.1, 0.01)
    ),
    hint="The share 1 − η is a share of energy, which is a squared error.",
)
check_1(eta_for)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# The error is $\sqrt{1 - \eta}$, so $\eta = 1 - \text{error}^2$. An error of 1% needs
# $\eta = 0.9999$. That costs only a few more modes for heat and Poisson, and nearly the whole
# grid for the wave.


# %% tags=["solution"]
def eta_for(error):
    return 1 - error**2


for name, pairs in data.items():
    spectrum = ca.analyze(pairs, standardize=False)
    print(
        f"{name:8}",
        len(ca.select(spectrum, "score", eta=eta_for(0.01))),
        "modes",
    )
check_1(eta_for)

# %% [markdown]
# ### Exercise 2: a spectrum that is not low-pass
#
# The wave inputs below contain only the wavenumbers 20 to 24. Which of the modes $k \ge 1$ will
# the rule `"auto"` keep?

# %% tags=["exercise"]
wavenumbers = TODO  # a list

band = ca.generate("wave", n=250, grid=64, band=(20, 24))
kept = ca.select(ca.analyze(band), rule="auto").wavenumbers.flatten().tolist()
check_2 = checker(
    lambda answer: set(map(int, answer)) - {0} == set(kept) - {0},
    hint="Can a linear equation put energy into a mode that starts empty?",
)
check_2(wavenumbers)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# The equation is linear, so the targets have the same five modes as the inputs, and the rule
# finds them. As always, it adds $k = 0$. The standard box contains none of the five.

# %% tags=["solution"]
print("kept:", kept)
check_2([20, 21, 22, 23, 24])

# %% [markdown]
# ### Exercise 3: when *which* modes matters
#
# Train an FNO on `band` with the modes that you found. Use `ca.fit` with
# `modes=ca.ModeSet([...])`, `scheme="standard"`, `width=16` and `epochs=10`, and return what
# `ca.fit` returns. The option `modes` replaces the scheme's usual box of 12. The check compares
# it with a box of 6 modes.

# %% tags=["exercise"]
band_train, band_val = band.split(0.8, 0.2)


def fit_on_the_band():
    return TODO  # ca.fit(band_train, band_val, ...)


def beats_a_box(answer):
    ours = answer().history.val_error.min()
    box = ca.fit(
        band_train, band_val, "standard", modes=6, width=16, epochs=10
    )
    print(f"yours {ours:.3f}, the box {box.history.val_error.min():.3f}")
    return ours < box.history.val_error.min() / 3


check_3 = checker(
    beats_a_box,
    hint="List every wavenumber, and return the run and not its `.model`.",
)
check_3(fit_on_the_band)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# The two models have the same number of weights, but the box spends them all on empty modes. So
# the choice of modes does matter when the energy is not at the low end. In our three equations it
# was, which is why a box of equal size kept up.


# %% tags=["solution"]
def fit_on_the_band():
    modes = ca.ModeSet([0, 20, 21, 22, 23, 24])
    return ca.fit(
        band_train, band_val, "standard", modes=modes, width=16, epochs=10
    )


check_3(fit_on_the_band)

# %% [markdown]
# ## Where to go next
#
# Choosing modes is half of the write-up's method. The other half is the ridge penalty $\lambda$,
# which [notebook 05](05_hessian_conditioning.ipynb) adds. This notebook follows the
# sections "Adaptive Truncation Rule" and "Empirical Results" of
# [Condition-Aware Fourier Neural Operators](https://dvdkm.cc/posts/cond_aware_fno/).
