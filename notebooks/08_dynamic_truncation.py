# %% [markdown]
# # 08 · Dynamic truncation
#
# **Question.** Partway through training, the residual shows what the network has yet to learn.
# Should the set of modes follow it?
#
# **Prerequisites.** Notebooks 03 and 04. **Run time.** Under two minutes on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository that
# the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import torch
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.study.lesson import Lesson
from cafno_utils.study.tables import caption
from cafno_utils.training.extensions import update_epochs

lesson = Lesson("08", profile)

# %% [markdown]
# ## Scoring the residual
#
# Let $R_k$ hold the Fourier coefficients of the residuals $u - u_\theta$, as $Y_k$ held those of
# the targets. The write-up's Eq. 4 scores modes by
#
# $$\text{score}_t(k) = \frac{\|R_k\|_F^2}{\kappa(X_k)}$$
#
# and **replaces** the set with the best of them. The inputs have not changed, so this needs one
# forward pass and no new SVD. It happens $m$ times, at epochs
# $t_i = \lfloor t_{\max}\, \rho^{m-i} \rfloor$; we take $\rho = 1/2$.
#
# With $m = 1$ the only update comes after the last epoch, so we can do it by hand on a finished
# network and compare.

# %%
samples, epochs, width = lesson.pick((150, 10, 8), (500, 40, 32))
train, val = ca.generate("wave", samples, (128,)).split(0.8, 0.2)
options = {"epochs": epochs, "width": width, "keep": "last"}
before = ca.fit(train, val, "condition_aware", **options).model

residual = train.targets - ca.predict(before, train.inputs)
energy = torch.fft.rfft(residual.double()).abs().square().sum((0, 1))
energy[1:-1] *= 2
order = (energy / ca.analyze(train, standardize=False).kappa).argsort(descending=True)
by_hand = ca.ModeSet(order[: int((energy[order].cumsum(0) < 0.95 * energy.sum()).sum()) + 1])

after = ca.fit(train, val, "dynamic", as_written=True, updates=1, **options).model
assert after.modes[0] == by_hand

lost = sum(k not in by_hand for k in before.modes[0])
errors = [ca.relative_l2(ca.predict(model, val.inputs), val.targets) for model in (before, after)]
lesson.say(
    f"The update drops {lost} of the {len(before.modes[0])} modes that the network was trained on, "
    f"and takes the validation error from {errors[0]:.3f} to {errors[1]:.3f}."
)

# %% [markdown]
# ## The flaw
#
# A mode that has been learned leaves no residual, so the rule drops it *because* it is useful. In
# the cleanest case, let four modes have energies 100, 10, 1 and 0.1, and let the model fit its set
# exactly after each update.

# %% tags=["nbval-check-output"]
E = torch.tensor([100, 10, 1, 0.1])
left = E
for _ in range(4):
    order = left.argsort(descending=True)
    kept = order[: int((left[order].cumsum(0) < 0.95 * left.sum()).sum()) + 1]
    left = E.index_fill(0, kept, 0)
    print(f"set {kept.tolist()}, loss {left.sum():.1f}")
print("as written: ", update_epochs(50, m=5, as_written=True))
print("recommended:", update_epochs(50, m=5))

# %% [markdown]
# The set alternates for ever. The schedule has a slip too: it is meant to crowd towards the end,
# but its gaps grow, and its last update leaves no time to recover.
#
# The **recommended** rule keeps the idea and changes its use.
#
# - **Grow.** The residual only *adds* modes: those among the top 95% of its energy above the noise
#   floor, and at most a quarter of the set at a time. They start at zero weight, so the network's
#   function does not change.
# - **Prune.** Up to a quarter of the modes, those with the least signal, go only if the validation
#   error does not rise without them.
# - **Schedule.** $t_i = \lfloor 0.8\, t_{\max} (1 - \rho^i) \rfloor$ does crowd late, and leaves a
#   fifth of the training after it.
#
# Under both rules Adam's moments move with the modes, and a dropped mode is removed. One that was
# merely set to zero would drift back on its momentum.
#
# ## The set through time

# %%
figure, axes = plots.panels(3, 2, size=(3.6, 2.5), sharex=True)
runs = {}
for (*strips, curve), problem in zip(axes, ("heat", "wave"), strict=True):
    parts = ca.generate(problem, samples, (128,)).split(0.8, 0.2)
    for ax, label in zip(strips, ("dynamic as written", "dynamic"), strict=True):
        run = ca.fit(*parts, "dynamic", as_written="written" in label, updates=5, **options)
        runs[problem, label] = run
        starts = list(run.sets)
        for start, end in zip(starts, [*starts[1:], epochs + 2], strict=True):
            k = run.sets[start][0].wavenumbers.flatten()
            ax.barh(k, end - start, 1, start, color=plots.colour(label))
        ax.set(title=f"{problem}, {label}", ylabel="kept wavenumbers", ylim=(-1, 65))
        style = "--" if "written" in label else "-"
        curve.semilogy(
            run.history.epoch, run.history.val_error, style, color=plots.colour(label), label=label
        )
    curve.set(title=problem, ylabel="relative L2 error (validation)")
curve.legend()
for ax in axes[1]:
    ax.set_xlabel("epoch")
lesson.show(figure, "sets_through_time")

# %% [markdown]
# The last bar of each strip is the final set. The written rule throws its set about, and each spike
# in its curve is a learned mode being dropped. It does escape the five modes that $\eta = 0.95$
# gives the heat problem, because the residual is broader than the targets. The write-up expects
# that set to *shrink*; it ends larger than it began. The recommended rule starts from a set that
# is nearly right, and changes little. Here are the wave's two runs in motion.

# %%
spectrum = ca.analyze(train, standardize=False)


def frame(epoch):
    figure, axes = plots.panels(2, size=(4.6, 2.8))
    for ax, label in zip(axes, ("dynamic as written", "dynamic"), strict=True):
        run = runs["wave", label]
        modes = run.sets[max(start for start in run.sets if start <= epoch)][0]
        plots.draw_modes(ax, spectrum, {label: modes})
        error = run.history.val_error[epoch - 1]
        ax.set(title=f"{label}, epoch {epoch}: error {error:.3f}", ylim=(1e-5, 1))
    return figure


lesson.animate(map(frame, range(2, epochs + 1, 2)), "sets_in_motion")

# %% [markdown]
# ## The write-up's table, filled in
#
# The write-up tabulates the test loss for $m = 0, 1, 3, 5$ with placeholders, each of them an
# improvement. These are mean relative L2 errors after the last epoch. For $m = 0$ each rule is the
# scheme that it starts from, `condition_aware` or `static`.

# %%
counts = lesson.study("reevaluations")
for label, table in counts.items():
    assert table.failure.isna().all()
    written = table.arm.str.contains("as written|condition_aware")
    table = table.assign(
        m=table.arm.str.extract(r"m = (\d)")[0].fillna("0"),
        column=table.problem + written.map({True: ", as written", False: ", recommended"}),
    )
    lesson.say(f"**{label.capitalize()}:** {caption(table)}")
    lesson.table(table.pivot_table("test_error", "m", "column"))

# %% [markdown]
# And with $m = 3$ on all four problems, paired by seed:

# %%
trials = lesson.study("dynamic")
lesson.show(plots.errors(trials), "errors")
lesson.compare(trials, baseline="static")

# %%
lesson.verdicts(trials, ("dynamic as written", "condition_aware"), ("dynamic", "static"))
assert all(table.failure.isna().all() for table in trials.values())

# %% [markdown]
# ## What we learned
#
# - The residual says which modes to *add*. It cannot say which to drop, since a mode that is doing
#   its job leaves none.
# - In the committed trials the written rule helps where $\eta = 0.95$ left too few modes (heat,
#   Burgers), hurts on the wave, and varies widely from seed to seed.
# - Growing and pruning buys little when the first selection was good: a small gain on Burgers, and
#   on Poisson a smaller set at an error about a tenth *higher*. We infer that a mode which costs
#   nothing to drop midway can matter once the error is smaller. The rule's use is to recover from
#   a poor first set, as in exercise 3.
#
# Notebook 09 moves to two dimensions.
#
# ## Exercises
#
# **1. Derive.** Show that the written schedule's gaps $t_{i+1} - t_i$ grow by a factor $1/\rho$,
# and that the recommended one's shrink by $\rho$.

# %% tags=["solution"]
# The gaps are t_max ρ^(m-i-1) (1 - ρ) and 0.8 t_max ρ^i (1 - ρ).
for as_written, factor in ((True, 2.0), (False, 0.5)):
    gaps = torch.tensor(update_epochs(3200, m=5, as_written=as_written)).diff()
    assert (gaps[1:] / gaps[:-1] == factor).all()

# %% [markdown]
# **2. Predict, then run.** Add the modes 50 to 59 to every layer of a trained network. How much
# does its output change?

# %% tags=["solution"]
# Not at all: new modes start at zero.
expected = ca.predict(before, val.inputs)
for layer in before.network.spectral:
    layer.set_modes(layer.modes | ca.ModeSet(range(50, 60)))
assert_close(ca.predict(before, val.inputs), expected)

# %% [markdown]
# **3. Code.** Start the recommended rule from a box of 8 modes, on inputs that live at
# $20 \le k \le 22$. Does it find them?

# %% tags=["solution"]
parts = ca.generate("wave", 200, (64,), band=(20, 22)).split(0.8, 0.2)
grown = ca.fit(*parts, "dynamic", modes=8, epochs=20, width=8).model
assert ca.ModeSet([20, 21, 22]) <= grown.modes[0]

# %% [markdown]
# ## References
#
# - The write-up: [Condition-Aware Fourier Neural
#   Operators](https://dvdkm.cc/posts/cond_aware_fno/),
#   "Dynamic Spectral Truncation".
