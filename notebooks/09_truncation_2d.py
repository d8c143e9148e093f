# %% [markdown]
# # 09 · Choosing modes in two dimensions
#
# On a line, a set of modes is mostly a matter of where to stop. On a square, it has a *shape*.
# The standard FNO always keeps a rectangle. This notebook asks which shapes the data chooses, and
# whether any of them beats a well-chosen rectangle.
#
# **You need** [notebook 01](01_fourier_neural_operators.ipynb) to
# [notebook 04](04_truncation_1d.ipynb). **It runs** in about two minutes on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import torch
from torch import pi

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.spectral.geometry import best_box
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("09", profile)

# %% [markdown]
# ## Waves on a square
#
# On a periodic square, a wave has two wavenumbers, $k = (k_1, k_2)$:
#
# $$e^{2\pi i (k_1 x_1 + k_2 x_2)} .$$
#
# It repeats $k_1$ times from left to right, and $k_2$ times from bottom to top.

# %%
x1, x2 = torch.meshgrid(
    torch.arange(64) / 64, torch.arange(64) / 64, indexing="ij"
)

figure, axes = plots.panels(4, height=1.9)
for ax, (k1, k2) in zip(axes, [(3, 0), (0, 1), (2, 2), (-2, 2)], strict=True):
    plots.draw_field(
        ax, torch.cos(2 * pi * (k1 * x1 + k2 * x2)), f"({k1}, {k2})"
    )
lesson.show(
    figure,
    "waves",
    alt=(
        "Four striped squares: vertical stripes, horizontal stripes, and"
        " diagonal stripes in each of the two directions."
    ),
)

# %% [markdown]
# **Figure 9.1.** Four waves, labelled with their wavenumbers.
#
# Each wave is a pattern of stripes. The vector $k$ points across the stripes, and its length
# $|k|$ says how close together they are. As before, $k$ and $-k$ are one mode. But $(2, 2)$ and
# $(-2, 2)$ are two different modes, with stripes at right angles.
#
# Nothing else about the FNO changes. Each kept mode has its matrix $M(k)$, and the FFT runs along
# both axes. What changes is the count: a box with $|k_1| < 12$ and $|k_2| < 12$ has 265 modes,
# where the 1D box had 12. Choosing well could now save a lot.

# %% [markdown]
# ## An FNO in two dimensions
#
# Let us first see one work. We train on the Navier-Stokes equations of
# [notebook 02](02_datasets.ipynb), this time with no stirring, and from a start whose eddies are
# stretched along a diagonal. We keep the 60 modes that the recommended rule ranks highest. The
# option `cutoff=15` limits the inputs to modes that fit on this grid.

# %%
flow = {"problem": "navier_stokes", "T": 5, "cutoff": 15}
oblique = flow | {"forcing": 0, "stretch": 4, "stretch_angle": 45}
pairs = ca.generate(
    n=lesson.pick(smoke=30, laptop=200), grid=(32, 32), **oblique
)
epochs = lesson.pick(smoke=1, laptop=25)
model = ca.fit(
    pairs, scheme="static", budget=60, width=16, epochs=epochs
).model

test = ca.generate(n=10, grid=(32, 32), seed=1, **oblique)
prediction = ca.predict(model, test.inputs)
error = ca.relative_l2(prediction, test.targets)
lesson.say(f"The relative error on ten new flows is {error:.3f}.")

# %%
figure = plots.prediction(
    test.inputs[0, 0], test.targets[0, 0], prediction[0, 0]
)
lesson.show(
    figure,
    "prediction",
    alt=(
        "A starting vorticity with diagonal streaks, the true flow five time"
        " units later, a prediction that looks the same, and their much"
        " smaller difference."
    ),
)

# %% [markdown]
# **Figure 9.2.** One unseen flow. The truth and the prediction share a colour scale, and the
# difference has its own.
#
# The two pictures on the right are hard to tell apart. Read the scale under the difference to see
# how much smaller it is.

# %% [markdown]
# ## The smallest set that holds the energy
#
# As in one dimension, the write-up's Eq. 5 asks for the *smallest* set of modes that holds a share
# $\eta$ of the energy. That is easy to find. Take the modes in falling order of energy, since no
# other choice of as many modes can hold more. So the condition number plays no part here.
# `ca.select` calls this rule `"energy"`.

# %%
samples = lesson.pick(smoke=100, laptop=300)
heat = ca.generate("heat", n=samples, grid=(64, 64))

energy = (
    torch.fft.fft2(heat.targets.double()).abs().square().sum((0, 1)).flatten()
)
axis = torch.fft.fftfreq(64, 1 / 64)  # 0, 1, ..., 31, -32, ..., -1
k = torch.cartesian_prod(axis, axis)  # the wavenumbers of each entry

order = energy.argsort(descending=True)
count = int((energy[order].cumsum(0) < 0.95 * energy.sum()).sum()) + 1
by_hand = ca.ModeSet(k[order[:count]])  # this joins each k with its -k

assert by_hand == ca.select(ca.analyze(heat, standardize=False), rule="energy")

# %% [markdown]
# ## Disks and rings
#
# We draw a set on the plane of wavenumbers, with $k = 0$ at the centre. Both $k$ and $-k$ are
# drawn, so every picture is symmetric about that point. Beside each chosen set, we draw the
# rectangle of the same size that holds the most energy.

# %%
sets = {}


def draw_shapes(cases):
    figure, axes = plots.panels(2, height=4.1, sharey=True)
    for ax, (title, (eta, options)) in zip(axes, cases.items(), strict=True):
        data = ca.generate(n=samples, grid=(64, 64), **options)
        spectrum = ca.analyze(data, standardize=False)
        sets[title] = modes = ca.select(spectrum, rule="energy", eta=eta)
        outlines = {
            "box of equal size": best_box(spectrum, len(modes)),
            "condition_aware (Eq. 5)": modes,
        }
        picture = plots.draw_modes(ax, spectrum, outlines, reach=19)
        ax.set(title=f"{title}\n{len(modes)} modes")
        ax.label_outer()
    figure.colorbar(
        picture,
        ax=axes,
        location="top",
        shrink=0.6,
        label="log₁₀ of the share of energy",
    )
    plots.legend_below(figure)
    return figure


# %%
cases = {
    "heat": (0.95, {"problem": "heat"}),
    "heat, inputs in a band": (
        0.95,
        {"problem": "heat", "band": (6, 11), "T": 0.005},
    ),
}
lesson.show(
    draw_shapes(cases),
    "disks",
    alt=(
        "For heat the chosen modes form a disk that a square nearly matches."
        " For inputs in a band they form a ring, which a rectangle matches"
        " badly."
    ),
)

# %% [markdown]
# **Figure 9.3.** The energy of each mode in grey, with the chosen set and a rectangle of the same
# size.
#
# Heat spreads equally in all directions, so a mode's energy depends only on $|k|$. The chosen set
# is a disk, as the write-up predicts. (The dot in its middle is $k = 0$, which is left out
# because these fields have no mean.) A square is not a bad fit to a disk.
#
# On the right, the inputs contain only $6 \le |k| \le 11$. The set is a ring, and the rectangle
# wastes modes on the empty middle.

# %% [markdown]
# ## Ellipses
#
# In wood, heat spreads faster along the grain than across it. A material with such a preferred
# direction is *anisotropic*. In the next two problems, heat spreads 25 times faster in one
# direction than in the other.

# %%
cases = {
    "fast along $x_1$": (0.95, {"problem": "anisotropic_diffusion"}),
    "fast along the diagonal": (
        0.95,
        {"problem": "anisotropic_diffusion", "angle": 45},
    ),
}
lesson.show(
    draw_shapes(cases),
    "ellipses",
    alt=(
        "Two thin ellipses. The upright one is matched well by a rectangle,"
        " and the tilted one badly."
    ),
)

# %% [markdown]
# **Figure 9.4.** The chosen sets when heat spreads faster in one direction.
#
# The sets are ellipses, and they are *short* in the direction of fast spreading, because that is
# where detail is wiped out. A rectangle can follow the upright ellipse. It cannot tilt, so it
# misses both ends of the one on the right. If a chosen shape is ever going to win, it should be
# here.

# %% [markdown]
# ## Walls and stirring

# %%
cases = {
    "Darcy": (0.9999, {"problem": "darcy"}),
    "Navier-Stokes": (0.9999, flow),
}
lesson.show(
    draw_shapes(cases),
    "nonlinear",
    alt=(
        "Darcy's chosen set is a diamond with long arms along both axes."
        " The Navier-Stokes set is a small rounded patch."
    ),
)

# %% [markdown]
# **Figure 9.5.** The chosen sets for the two nonlinear problems. Their spectra fall so fast that
# we use $\eta = 0.9999$. At 0.95, Darcy keeps only five modes, too few to tell a disk from a square.
#
# Darcy's equation has no preferred direction, and yet its set is a cross. The walls are the
# cause. The Fourier transform treats the square as periodic, and joining opposite walls makes a
# crease in the pressure. As [notebook 00](00_fourier_primer.ipynb) showed, a corner needs many
# modes, and here they are the waves whose stripes are parallel to a wall. Those have
# $k = (k_1, 0)$ or $(0, k_2)$, which are the arms of the cross.
#
# The stirred flow of [notebook 02](02_datasets.ipynb) has no walls, and its set is compact.
#
# We can now draw the whole method in one picture, for the flow that we trained on at the start.

# %%
figure, axes = plots.panels(2, 2, height=3.3)
plots.draw_field(axes[0, 0], test.inputs[0, 0], "input: a flow now", bar=True)
plots.draw_field(
    axes[0, 1], prediction[0, 0], "prediction: the flow later", bar=True
)
plots.draw_field(
    axes[1, 0], (prediction - test.targets)[0, 0], "its error", bar=True
)
outlines = {
    "standard box": ca.ModeSet.box(12, 12),
    "static (chosen from the data)": model.modes[0],
}
plots.draw_modes(axes[1, 1], ca.analyze(pairs), outlines, reach=14)
axes[1, 1].set(title="the Fourier modes kept")
plots.legend_below(figure)
lesson.show(
    figure,
    "overview",
    alt=(
        "A flow, its predicted future and the small error. The fourth panel"
        " shows the modes chosen from the data, a tilted ellipse far smaller"
        " than the standard square."
    ),
)

# %% [markdown]
# **Figure 9.6.** An FNO's prediction, and the modes that it uses. Darker modes hold more of the
# targets' energy.
#
# The input's streaks run along one diagonal, so their wavenumbers lie along the other. Friction
# has rounded the streaks off in the targets, and only a slight tilt is left. The chosen set
# follows it with 60 modes, where the standard box has 265.

# %% [markdown]
# ## Does the shape matter?
#
# Now we train. Each chosen set meets the best rectangle of its size. A rectangle cannot have
# just any number of modes, so we round its size up, which favours it a little. One pair of arms
# uses the written rule, and the other uses the 60 modes that the recommended rule ranks highest.
# *Oblique diffusion* is the problem with the tilted ellipse.

# %%
trials = lesson.study("truncation_2d")
assert trials["this run"].failure.isna().all()

# %%
lesson.show(
    plots.errors(trials),
    "errors",
    alt=(
        "Test errors of two chosen sets and their rectangles on four problems."
        " Each set lies close to its rectangle, except on oblique diffusion,"
        " where the chosen sets are clearly better."
    ),
)

# %% [markdown]
# **Figure 9.7.** Test errors, with one dot for each seed. Compare orange with light blue, and
# dark blue with black.
#
# In the committed panel, each set lies close to its rectangle, except on oblique diffusion. The
# big gaps are between the *pairs*, and the pair with more modes always wins. On the two
# diffusion problems that is the written rule, with about 80. On Darcy and Navier-Stokes it keeps
# fewer than ten, and 60 do far better, whatever their shape.
#
# The `laptop` run trains for only ten epochs, which leaves Navier-Stokes far from finished. Its
# seeds differ more than its arms do, so draw no conclusion from it there.

# %%
lesson.verdicts(
    trials,
    ("condition_aware", "box like condition_aware"),
    ("static, 60 modes", "box like static"),
)

# %% [markdown]
# The written rule's loss on Navier-Stokes is not a fair fight: its set has about 9 modes, and
# the next rectangle has 13. On heat, the disk of 60 modes really does lose a little to the
# square, and we do not know why. Holding the most energy does not guarantee the best network.
# The [full table](../results/truncation_2d.md) has every count.

# %% [markdown]
# ## On a finer grid
#
# A set holds wavenumbers and not grid positions, so an irregular set carries over to another grid
# just as a box does. Each trial was also tested on the same functions at twice the resolution.

# %%
chosen = trials["committed"].query("arm == 'static, 60 modes'")
means = chosen.groupby("problem", sort=False)[
    ["test_error", "finer_error"]
].mean()
lesson.table(means.set_axis(["error at 32 × 32", "error at 64 × 64"], axis=1))

# %% [markdown]
# The two linear problems lose nothing. Darcy and Navier-Stokes still work, but with about twice
# the error or more.
#
# Those two problems differ from the others in one way. Their walls and their stirring are at
# fixed places, so the answer depends on *where* you are. An FNO cannot tell that, since it
# treats all positions alike ([notebook 14](14_where_fnos_fail.ipynb) shows why). When `ca.fit`
# finds that the average target has a pattern, it therefore gives the network each point's
# position. In these trials, the position is two input channels that hold $x_1$ and $x_2$. Each
# jumps from 1 back to 0 at the edge, and a jump looks different on every grid. On a periodic axis
# there is no need for a jump, so `ca.fit` gives $\cos 2\pi x$ and $\sin 2\pi x$ there. Walls are
# real edges, and the scheme `auto` [deals with them](../docs/defaults.md#other-grids) by predicting
# on its training grid and interpolating.

# %% [markdown]
# ## What does choosing cost?
#
# The analysis is one FFT of the data and a tiny SVD for each mode. The write-up says that it adds
# under 0.5% to the training time. We measured it for the model and grid of the author's code.

# %%
measured = lesson.benchmark("analysis")
(cost,) = measured["tables"]["The write-up's precomputation"]
lesson.say(
    f"In our committed benchmark ({measured['hardware']},"
    f" {measured['threads']} threads), choosing the modes took"
    f" {cost['selection s']:.2f} seconds, which is {cost['percent']:.2g}% of"
    " the training time."
)

# %% [markdown]
# ## Summary
#
# - In two dimensions the chosen set has a shape, which reflects the inputs, the equation and the
#   walls.
# - A rectangle is nearly as good, unless the energy lies along a tilted direction. It also fits
#   rings badly, as the wave of [notebook 11](11_full_study.ipynb) shows.
# - As in one dimension, the number of modes usually matters more than their shape.
# - Choosing the modes costs almost nothing beside training.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: count the modes in a box
#
# How many modes does a box with $|k_1| < K$ and $|k_2| < K$ hold? Remember that $k$ and $-k$ are
# one mode.


# %% tags=["exercise"]
def modes_in_box(K):
    return TODO


check_1 = checker(
    lambda answer: all(
        answer(K) == len(ca.ModeSet.box(K, K)) for K in (2, 5, 12)
    ),
    hint="Count all the points first. Which one has no partner?",
)
check_1(modes_in_box)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# Each wavenumber takes $2K - 1$ values, which gives $(2K - 1)^2$ points. They pair up, except for
# $k = 0$. So there are $\big((2K - 1)^2 + 1\big)/2$ modes.


# %% tags=["solution"]
def modes_in_box(K):
    return ((2 * K - 1) ** 2 + 1) // 2


print({K: modes_in_box(K) for K in (4, 8, 12, 16)})
check_1(modes_in_box)

# %% [markdown]
# ### Exercise 2: a disk or a cross?
#
# Poisson's equation is Darcy's with uniform rock, and our version of it is periodic. Which shape
# does its set have at $\eta = 0.9999$?

# %% tags=["exercise"]
shape = TODO  # "disk" or "cross"

poisson = ca.generate("poisson", n=samples, grid=(64, 64))
spectrum = ca.analyze(poisson, standardize=False)
sets["Poisson"] = ca.select(spectrum, rule="energy", eta=0.9999)


def reach_ratio(modes):
    """How much further a set reaches along an axis than along a diagonal."""
    k = modes.wavenumbers.double()
    return float(k[:, 0].max() / (k.abs().amin(dim=1).max() * 2**0.5))


check_2 = checker(
    lambda answer: (
        answer.lower()
        == ("cross" if reach_ratio(sets["Poisson"]) > 1.5 else "disk")
    ),
    hint="What caused the cross for Darcy?",
)
check_2(shape)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# It is a disk. Darcy's cross came from its walls, and this problem has none. A disk reaches
# equally far in all directions, so its ratio is near 1.

# %% tags=["solution"]
for name in ("Poisson", "Darcy"):
    print(
        f"{name}: reach along an axis ÷ along a diagonal ="
        f" {reach_ratio(sets[name]):.1f}"
    )
check_2("disk")

# %% [markdown]
# ### Exercise 3: read the physics from the set
#
# Recover the direction of fast spreading, in degrees from the $x_1$ axis, from a chosen set
# alone. The eigenvectors of the $2 \times 2$ matrix `k.T @ k` are the axes of the ellipse, and
# `torch.linalg.eigh` returns them as columns, shortest axis first.


# %% tags=["exercise"]
def fast_direction(modes):
    k = modes.wavenumbers.double()
    return TODO


secret = ca.analyze(
    ca.generate("anisotropic_diffusion", n=samples, grid=(64, 64), angle=30)
)
tilted = ca.select(secret, rule="energy")
check_3 = checker(
    lambda answer: abs(answer(tilted) % 180 - 30) < 3,
    hint=(
        "Is the ellipse long or short in the fast direction? Use"
        " `torch.atan2`, and convert its radians to degrees."
    ),
)
check_3(fast_direction)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# The set is shortest in the direction of fast spreading, so we take the first eigenvector and
# measure its angle. The modes that the data chose have told us something about the material. Be
# careful, though: inputs that are themselves stretched in one direction would also give an
# ellipse.


# %% tags=["solution"]
def fast_direction(modes):
    k = modes.wavenumbers.double()
    short = torch.linalg.eigh(k.T @ k).eigenvectors[:, 0]
    return torch.atan2(short[1], short[0]).rad2deg() % 180


print(f"recovered: {fast_direction(tilted):.1f}°")
check_3(fast_direction)

# %% [markdown]
# ## Where to go next
#
# [Notebook 10](10_recommended_recipe.ipynb) puts together the parts that worked. This notebook
# follows the section "Extension to Two-Dimensional Domains" of
# [Condition-Aware Fourier Neural Operators](https://dvdkm.cc/posts/cond_aware_fno/).
