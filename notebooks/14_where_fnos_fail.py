# %% [markdown]
# # 14 · Where FNOs fail
#
# The FNO of [notebook 01](01_fourier_neural_operators.ipynb) solved Burgers' equation well. But
# we tested it kindly: the solutions were smooth, the domain was a ring, and the test inputs
# looked just like the training inputs. In this lab we take such comforts away, one at a time, and
# find out what breaks and why. Then we put the FNO beside two other networks and a classical
# solver, and ask whether it was the right tool at all.
#
# **You need** [notebook 00](00_fourier_primer.ipynb),
# [notebook 01](01_fourier_neural_operators.ipynb) and [notebook 02](02_datasets.ipynb). **It
# runs** in about two minutes on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import warnings
from functools import partial

import pandas as pd
import seaborn as sns
import torch
import torch.nn.functional as F
from torch import nn, pi
from torch.fft import irfft, rfft

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("14", profile)

# %% [markdown]
# ## A model to break
#
# Burgers' equation describes a velocity $u(x, t)$ on a ring of length $2\pi$:
#
# $$\frac{\partial u}{\partial t} + u\, \frac{\partial u}{\partial x} = \nu\, \frac{\partial^2 u}{\partial x^2} .$$
#
# Fast fluid catches up with slow fluid and piles into a front, while the *viscosity* $\nu$
# smooths the front out. The task is to predict $u$ at $t = 1$ from $u$ at $t = 0$.
#
# Our subject is a *plain* FNO: four layers, 16 channels, the 12 lowest modes, and no extras. By
# *error* we always mean the relative $L^2$ error, the size of the mistake divided by the size of
# the true solution. Before each experiment, try to guess its result.

# %%
N = lesson.pick(smoke=20, laptop=400)  # training samples
EPOCHS = lesson.pick(smoke=1, laptop=30)


def dataset(problem, grid, **options):
    """Training, validation and test samples."""
    data = ca.generate(problem, N + N // 2, grid, **options)
    return data[:N], data[N : N + N // 4], data[N + N // 4 :]


def fit(train, val, **changes):
    plain = {"scheme": "standard", "coordinates": False, "padding": 0}
    size = {"width": 16, "epochs": EPOCHS}
    return ca.fit(train, val, progress=False, **plain | size | changes).model


def error(model, data):
    return float(ca.relative_l2(ca.predict(model, data.inputs), data.targets))


train, val, test = dataset("burgers", 256, nu=0.1)
fno = fit(train, val)
lesson.say(f"The test error is {error(fno, test):.1%}.")

# %% [markdown]
# So that we cannot flatter or shame a model, our pictures of its predictions show the test sample
# with the median error, unless we say otherwise.


# %%
def ring(n):
    return torch.arange(n) * 2 * pi / n


def typical(model, data):
    """The sample on which the model has its median error."""
    mistakes = ca.predict(model, data.inputs) - data.targets
    errors = mistakes.flatten(1).norm(dim=1) / data.targets.flatten(1).norm(
        dim=1
    )
    return data[[int(errors.argsort()[len(data) // 2])]]


def draw(ax, model, sample, title=""):
    x = ring(sample.inputs.shape[-1])
    ax.plot(x, sample.targets[0, 0], color="0.65", linewidth=4, label="truth")
    ax.plot(x, ca.predict(model, sample.inputs)[0, 0], label="prediction")
    ax.set(xlabel="position $x$", ylabel="$u$", title=title)


# %%
sample = typical(fno, test)
figure, ax = plots.panels(height=2.8)
ax.plot(ring(256), sample.inputs[0, 0], "k:", label="input")
draw(ax, fno, sample)
plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "baseline",
    alt=(
        "A wavy input, and the smoother curve that it becomes. The prediction"
        " lies on top of the true curve."
    ),
)

# %% [markdown]
# **Figure 14.1.** The plain FNO on smooth solutions, with $\nu = 0.1$.
#
# The prediction lies on the truth. Keep this picture and its error in mind, as the standard for
# what follows.

# %% [markdown]
# ## 1. Shocks
#
# With less viscosity, a front grows steeper before it is smoothed. A front that is nearly a jump
# is called a *shock*. We divide $\nu$ by ten and train a new model in the same way.

# %%
shock_train, shock_val, shock_test = dataset("burgers", 256, nu=0.01)
shock_fno = fit(shock_train, shock_val)

truth = shock_test.targets
lowest_12 = irfft(rfft(truth)[..., :12], 256)
lesson.say(
    f"The test error is now {error(shock_fno, shock_test):.1%}. The true"
    " solution, cut to 12 modes, has an error of"
    f" {ca.relative_l2(lowest_12, truth):.1%}."
)

# %%
steepness = truth.diff().abs().amax(dim=(1, 2))
shock = shock_test[[int(steepness.argsort()[len(truth) * 3 // 4])]]
mistake = ca.predict(shock_fno, shock.inputs) - shock.targets

figure, (top, bottom) = plots.panels(rows=2, height=2.3, sharex=True)
draw(top, shock_fno, shock)
top.set(xlabel="")
bottom.plot(ring(256), mistake[0, 0], color="C1")
bottom.set(xlabel="position $x$", ylabel="prediction − truth")
plots.legend_below(figure)
lesson.show(
    figure,
    "shock",
    alt=(
        "Above, a solution with a steep front, and a prediction that follows"
        " it closely. Below, their difference, which spikes at the front and"
        " is small elsewhere."
    ),
)

# %% [markdown]
# **Figure 14.2.** A prediction with $\nu = 0.01$ (top), and its mistake (bottom). Not every
# solution has a shock by $t = 1$, so we chose one that is steeper than three quarters of the test
# set.
#
# The error has about tripled, and the largest mistakes sit at the front. We saw the reason in
# [notebook 00](00_fourier_primer.ipynb): a jump needs many modes, and each Fourier layer handles
# only 12.
#
# Yet the FNO does much better than the truth cut to 12 modes. Its pointwise path and its
# nonlinear activations work on the grid, so they can sharpen a smooth curve and create high
# modes. A shock is therefore not impossible for an FNO. It is hard, because the steep part must
# be built indirectly, and a slightly misplaced front costs a lot.

# %% [markdown]
# ## 2. Walls
#
# Most real domains have edges. In Darcy flow, the input $a$ says how easily water passes through
# the ground at each point of a square, and the output is the pressure. The pressure is held at
# zero on the four walls.
#
# We train two models. To save time, they use 200 samples and a box of 8 modes along each axis,
# and the data comes from a coarse solver (`solve_grid`). One model is otherwise plain. The other
# is given *coordinates*, two more input channels that hold each point's position. It also gets
# *padding*, a margin of zeros that widens the square by an eighth.

# %%
darcy_train, darcy_val, darcy_test = dataset("darcy", (32, 32), solve_grid=63)
fit_darcy = partial(fit, darcy_train[:200], darcy_val[:50], modes=8)
plain = fit_darcy()
aware = fit_darcy(coordinates=True, padding=0.125)
lesson.say(
    f"The plain FNO has a test error of {error(plain, darcy_test):.0%}. With"
    f" coordinates and padding, it is {error(aware, darcy_test):.1%}."
)

# %%
sample = typical(plain, darcy_test)
a, pressure = sample.inputs, sample.targets[0, 0]

figure, axes = plots.panels(2, 2, height=2.9)
plots.draw_field(axes[0, 0], a[0, 0], "input $a$", bar=True)
plots.draw_field(axes[0, 1], pressure, "true pressure", bar=True)
models = {"plain FNO": plain, "coordinates and padding": aware}
for ax, (title, model) in zip(axes[1], models.items(), strict=True):
    plots.draw_field(ax, ca.predict(model, a)[0, 0], title, like=pressure)
lesson.show(
    figure,
    "walls",
    alt=(
        "A two-valued input, and a true pressure that is a hill falling to"
        " zero at the walls. The plain FNO's hill is misshapen and does not"
        " reach zero all along the walls. With coordinates and padding the"
        " prediction looks like the truth."
    ),
)

# %% [markdown]
# **Figure 14.3.** Darcy flow. The three pressures share one colour scale.
#
# Follow the walls of each picture. The true pressure is zero all the way round. The plain FNO
# finds the top and bottom walls, but its pressure runs straight through the left and right ones.
# More training cannot cure this. Every part of a plain FNO is a convolution or acts point by
# point, so it treats all positions alike. If we shift its input, its output shifts too. **A plain
# FNO does not know where the walls are**, and can only guess from seams in the input, where
# opposite edges fail to match. Here the top and bottom edges differ, while the left and right
# ones nearly agree.
#
# We can test this explanation. If the ground is the same everywhere, shifting the input changes
# nothing. So the output should be flat, although the true pressure is still a hill.

# %%
uniform = torch.full((1, 1, 32, 32), 12.0)
for title, model in models.items():
    output = ca.predict(model, uniform)
    print(f"{title}: from {output.min():.5f} to {output.max():.5f}")

# %% [markdown]
# The plain FNO's output is flat, as we predicted. Coordinates tell the network where it is, and
# padding stops opposite walls from being neighbours. This failure is severe, but cheap to
# repair. `ca.fit` adds both by itself when the data has edges, unless we forbid it as we did
# here. The repair may have a price on finer grids, where [notebook 09](09_truncation_2d.ipynb)
# found that such a model's error doubled. The scheme `auto` avoids that price, by predicting on its
# training grid and interpolating.

# %% [markdown]
# ## 3. A finer grid
#
# An FNO's weights belong to modes and not to grid points, so a trained model runs on any grid. It
# is tempting to train on a cheap, coarse grid and to expect fine detail for free. We train on the
# shock problem with 16 points and with 64 points, and test on the same functions at finer grids.
# A coarse grid holds only those modes of a function that fit on it.

# %%
grids = [16, 32, 64, 128, 256, 512]
fresh = partial(ca.generate, "burgers", N // 8, seed=1)  # unseen samples
on_grid = {n: fresh(grid=n, nu=0.01) for n in grids}

coarse = {}
for n in (16, 64):
    coarse_train, coarse_val, _ = dataset("burgers", n, nu=0.01)
    coarse[n] = fit(coarse_train, coarse_val)

# %%
figure, (left, right) = plots.panels(2, height=3.4)
for n, colour in ((16, "C0"), (64, "C2")):
    finer = [m for m in grids if m >= n]
    errors = [error(coarse[n], on_grid[m]) for m in finer]
    left.plot(finer, errors, "o--", color=colour, label=f"trained on {n}")
left.set_xscale("log", base=2)
left.xaxis.set_major_formatter("{x:g}")
left.set(xlabel="points in the test grid", ylabel="error", ylim=0)
sample = typical(coarse[16], on_grid[512])
draw(right, coarse[16], sample, "from 16 points to 512")
plots.legend_below(figure)
lesson.show(
    figure,
    "finer_grid",
    alt=(
        "Left, the error of a model trained on 16 points rises from about 4 to"
        " about 6 percent on finer grids, while that of a model trained on 64"
        " points hardly changes. Right, the first model's prediction on 512"
        " points has a sharp front, with small false wiggles beside it."
    ),
)

# %% [markdown]
# **Figure 14.4.** Errors on finer grids (left), and a fine prediction by the model that was
# trained on 16 points (right).
#
# For the model trained on 64 points, the failure that we were looking for hardly appears. Its
# grid already held most of the solution, and its error changes little. This is a real strength of
# the FNO.
#
# The model trained on 16 points still draws a sharp front, which is more than we might have
# hoped. But the score on its own grid was too kind: on finer grids the error is larger by half or
# more, and about twice that of the other model. Its training data had no modes above $k = 8$, so
# nothing taught it what belongs there. Its activations also made high modes that were aliased
# onto low ones, and on a finer grid they land elsewhere. The failure is mild here, but **a score
# on a coarse grid does not vouch for a fine one.**

# %% [markdown]
# ## 4. Inputs outside the training range
#
# Our training inputs have a typical size, or root mean square, of 0.594. A solver does not care
# about that number. We go back to the smooth problem and the first model, and multiply the inputs
# by a factor.

# %%
factors = [1 / 16, 1 / 4, 1 / 2, 1, 2, 4]
scaled = {f: fresh(grid=256, nu=0.1, rms=0.594 * f) for f in factors}
# We leave the training range on purpose, so we need no warning of it.
warnings.simplefilter("ignore", ca.OutsideRange)
errors = [error(fno, scaled[f]) for f in factors]

figure, (left, right) = plots.panels(2, height=3.4)
left.loglog(factors, errors, "o--", color="k")
left.set(xlabel="factor on the input", ylabel="error")
plots.plain_ticks(left.xaxis)
plots.plain_ticks(left.yaxis)
draw(right, fno, typical(fno, scaled[4]), "four times larger")
plots.legend_below(figure)
lesson.show(
    figure,
    "range",
    alt=(
        "Left, the error is lowest for factors from one quarter to one, and"
        " rises on both sides, most steeply for large inputs. Right, for an"
        " input four times larger, the prediction has the rough shape, but its"
        " peaks are far too tall."
    ),
)

# %% [markdown]
# **Figure 14.5.** The error as the inputs are scaled (left), and a prediction for a large input
# (right).
#
# The error has a valley around the sizes that the model has seen. Larger inputs travel further
# and form steeper fronts, and the network has no examples of that. Very small inputs make the
# physics easier, and still the error rises: small fixed mistakes, which training had no reason to
# remove, now stand beside a tiny answer.
#
# The network has learned the equation only *near its training data*. Nothing in its output shows
# when it leaves that region, so `ca.predict` compares the inputs with the training range, and warns
# if they are far outside it. The remedy is to train on the whole range that you will need.

# %% [markdown]
# ## 5. Long rollouts
#
# To reach later times, we can train a model to take one short step and then feed it its own
# output, again and again. This is a *rollout*. We train on steps of 0.1 from trajectories that
# end at $t = 1$, and roll out to $t = 10$.
#
# Two things could go wrong. Mistakes could pile up, or the late states could be unfamiliar. To
# tell these apart, we also measure the error of a single step that starts from the *true* state
# at each time.

# %%
paths = partial(ca.generate_trajectories, "burgers", grid=128)
short = paths(N // 5, frames=10, T=1)
# .pairs() cuts trajectories into pairs of a state and the next state.
stepper = fit(short[: N // 6].pairs(), short[N // 6 :].pairs())

# The truth, with axes (sample, time, channel, position).
states = paths(N // 20, seed=1, frames=100, T=10).states


def rollout(step):
    """The states that `step` predicts, from the true start alone."""
    path = [states[:, 0]]
    for _ in range(100):
        path.append(step(path[-1]))
    return torch.stack(path, dim=1)


rolled = rollout(lambda u: ca.predict(stepper, u))
rollout_errors = [
    ca.relative_l2(rolled[:, i], states[:, i]) for i in range(1, 101)
]
step_errors = [
    error(stepper, ca.Pairs(states[:, i], states[:, i + 1]))
    for i in range(100)
]

# %%
times = torch.arange(1, 101) / 10
figure, (left, right) = plots.panels(2, height=3.4)
left.semilogy(times, rollout_errors, color="C1", label="rollout")
left.semilogy(times, step_errors, color="C2", label="one step from the truth")
left.axvspan(0, 1, color="0.92")
left.set(xlabel="time $t$", ylabel="error")
plots.plain_ticks(left.yaxis)
last = (rolled - states)[:, -1, 0].norm(dim=1) / states[:, -1, 0].norm(dim=1)
i = last.argsort()[len(last) // 2]
right.plot(ring(128), states[i, -1, 0], color="0.65", lw=4, label="truth")
right.plot(ring(128), rolled[i, -1, 0], color="C1")
right.set(xlabel="position $x$", ylabel="$u$", title="after 100 steps")
plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "rollout",
    alt=(
        "Left, the rollout's error climbs steadily with time, while the error"
        " of a single step stays below one percent. Right, after 100 steps the"
        " predicted wave is taller than the true one."
    ),
)

# %% [markdown]
# **Figure 14.6.** Errors through time, with the training times shaded (left), and the end of a
# rollout (right).
#
# Both things happen. The very first step is the hardest, since only the starting state has fine
# wiggles to remove. After that the error of a single step is tiny, and it creeps up at late
# times, when the wave has faded to sizes that were rare in training. But it stays below 1%, and
# the rollout's error is tens of times larger. The mistakes pile up, because they lean the same
# way: in the picture, the wave has faded a little too slowly, step after step. The rollout
# drifts, but it does not blow up here. **A small one-step error does not promise a good
# rollout.**

# %% [markdown]
# ## 6. Too few samples
#
# Each training sample costs one run of a solver, so real datasets are often small. We shrink
# ours, on a grid of 64 points for speed. Smaller sets get more epochs, so that every model takes
# the same number of training steps.

# %%
few_train, few_val, few_test = dataset("burgers", 64, nu=0.1)
sizes = lesson.pick(smoke=[5, 20], laptop=[5, 20, 100, 400])
few = {}
for n in sizes:
    epochs = EPOCHS * N // max(n, 20)  # a batch holds up to 20 samples
    few[n] = fit(
        few_train[:n], few_val[:5], epochs=epochs, keep="last", weight_decay=0
    )

figure, (left, right) = plots.panels(2, height=3.4)
seen = [error(few[n], few_train[:n]) for n in sizes]
unseen = [error(few[n], few_test) for n in sizes]
left.loglog(sizes, seen, "o--", color="C2", label="training error")
left.loglog(sizes, unseen, "o--", color="C1", label="test error")
left.set(xlabel="training samples", ylabel="error")
plots.plain_ticks(left.xaxis)
plots.plain_ticks(left.yaxis)
draw(right, few[5], typical(few[5], few_test), "trained on 5 samples")
plots.legend_below(figure)
lesson.show(
    figure,
    "samples",
    alt=(
        "Left, the training error is small for every size of dataset, while"
        " the test error is large for 5 samples and falls to meet it at 400."
        " Right, the model trained on 5 samples gets only the rough shape of a"
        " test solution."
    ),
)

# %% [markdown]
# **Figure 14.7.** Errors against the size of the training set (left), and a test prediction after
# training on five samples (right).
#
# The training error is small at every size, so it tells us nothing. With thousands of weights,
# the network has many ways to fit five samples, and most of them are wrong elsewhere. This is
# *overfitting*, and only held-out samples reveal it.
#
# Each experiment so far used one random seed, so trust the large effects and not the last digit.

# %% [markdown]
# ## Two other networks
#
# Are these the FNO's faults, or would any network suffer? We build two well-known alternatives.
# Both are small, and we train them on the CPU.
#
# ### A U-Net
#
# A convolution with a short kernel sees only a few neighbouring points. That suits a shock, but
# it cannot carry information far. A *U-Net* solves this by halving the grid several times, so
# that the same short kernel spans ever longer distances. It then doubles the grid back, step by
# step. At each size, a *skip connection* hands over the features that were saved on the way down,
# which restores the detail.


# %%
def block(channels_in, channels_out):
    """A convolution over five neighbours on a ring, and an activation."""
    options = {"kernel_size": 5, "padding": 2, "padding_mode": "circular"}
    return nn.Sequential(
        nn.Conv1d(channels_in, channels_out, **options), nn.GELU()
    )


class UNet(nn.Module):
    def __init__(self, width, levels=5):
        super().__init__()
        self.lift, self.head = block(1, width), nn.Conv1d(width, 1, 1)
        self.down = nn.ModuleList(block(width, width) for _ in range(levels))
        self.up = nn.ModuleList(block(2 * width, width) for _ in range(levels))

    def forward(self, u):
        v, skips = self.lift(u), []
        for layer in self.down:
            skips.append(v)
            v = layer(F.avg_pool1d(v, 2))  # half as many points
        for layer in self.up:
            v = F.interpolate(v, scale_factor=2)  # twice as many
            v = layer(torch.cat([v, skips.pop()], dim=1))
        return self.head(v)


# %% [markdown]
# ### A DeepONet
#
# A Fourier series builds a function from fixed waves. A *DeepONet* builds its answer from $p$
# shapes that it learns:
#
# $$u(x, 1) \approx \sum_{j=1}^{p} b_j\, \phi_j(x) .$$
#
# The *branch* network reads the input at fixed points, called *sensors*, and returns the weights
# $b_j$. The *trunk* network reads a position $x$ and returns the values $\phi_j(x)$ of the
# shapes. Each is an ordinary multilayer perceptron, or MLP. We give the trunk sines and cosines
# of $x$, so that its shapes are periodic.


# %%
def mlp(inputs, width):
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.GELU(),
        nn.Linear(width, width),
        nn.GELU(),
        nn.Linear(width, width),
    )


class DeepONet(nn.Module):
    def __init__(self, width, sensors=64):  # p = width
        super().__init__()
        self.branch, self.trunk = mlp(sensors, width), mlp(32, width)
        self.sensors = sensors

    def forward(self, u):
        n = u.shape[-1]
        weights = self.branch(u[..., :: n // self.sensors])
        angles = torch.outer(torch.arange(n) * 2 * pi / n, torch.arange(1, 17))
        shapes = self.trunk(torch.cat([angles.cos(), angles.sin()], dim=1))
        return weights @ shapes.T


# %% [markdown]
# ### A fair contest
#
# It is easy to win a comparison by tuning only your own model. So all three networks share one
# training loop, and each has the same two settings to tune: a learning rate and a width. The
# FNO's width also sets its number of modes, and its code is optimised for speed, unlike that of
# our two rivals. The loop shifts each batch around the ring at random. That teaches the two
# rivals a symmetry that the FNO has from birth.


# %%
def build(name, width):
    if name == "FNO":
        return ca.FNO(1, 1, width, ca.ModeSet.box(width))
    return {"U-Net": UNet, "DeepONet": DeepONet}[name](width)


def train_rival(name, width, lr, steps, data, seed=0):
    torch.manual_seed(seed)
    model = build(name, width)
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    # The learning rate rises to lr, and then falls almost to zero.
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, lr, steps)
    draws = torch.Generator().manual_seed(seed)
    for _ in range(steps):
        rows = torch.randint(len(data), (20,), generator=draws)
        shift = int(torch.randint(256, (), generator=draws))
        inputs = data.inputs[rows].roll(shift, -1)
        targets = data.targets[rows].roll(shift, -1)
        optimiser.zero_grad()
        ca.relative_l2(model(inputs), targets).backward()
        optimiser.step()
        schedule.step()
    return model


# %% [markdown]
# Tuning takes too long for a notebook, so [a script](../benchmarks/rivals.py) has done it with
# the code above, and we read its *committed* results, the ones stored with the course. On both
# the smooth and the shock problem, each network tried 13 settings: a grid of three widths by
# three rates, and then four more, each next to the best so far. Every run was allowed the number
# of steps that we expected to take five seconds, so that a cheap model could take more. The
# validation error chose the winner.

# %%
committed = lesson.benchmark("rivals")
results = {k: pd.DataFrame(v) for k, v in committed["tables"].items()}
winners = results["Tuning"].query("best").set_index(["problem", "model"])
chosen = winners.loc["shocks", ["width", "lr", "steps"]]

lesson.say("**Committed:** the settings chosen for the shock problem.")
lesson.table(chosen.astype(str))
took = results["Tuning"].seconds
lesson.say(
    "A winner at the edge of the search would mean that we stopped too soon."
    f" Of the {len(winners)} winners, {(~winners.enclosed).sum()} lay there."
    f" The runs took from {took.min():.0f} to {took.max():.0f} seconds."
)

# %% [markdown]
# Let us train the three winners here, and look at them on the shock from before.

# %%
rivals = {}
for name, width, lr, steps in chosen.itertuples():
    steps = lesson.pick(smoke=10, laptop=steps)
    rivals[name] = train_rival(name, width, lr, steps, shock_train, seed=1)

figure, axes = plots.panels(rows=3, height=1.9, sharex=True, sharey=True)
for ax, (name, model) in zip(axes, rivals.items(), strict=True):
    draw(
        ax, model, shock, f"{name}: test error {error(model, shock_test):.1%}"
    )
    ax.label_outer()
plots.legend_below(figure)
lesson.show(
    figure,
    "rivals",
    alt=(
        "Three predictions of one solution with a shock. The FNO and the U-Net"
        " follow the front closely. The DeepONet smears it out and ripples"
        " beside it."
    ),
)

# %% [markdown]
# **Figure 14.8.** The three tuned networks on one test sample. Each title gives the error over
# the whole test set.
#
# The FNO and the U-Net both draw a steep front, and the DeepONet smears it out and ripples beside
# it. Its shapes $\phi_j$ do not depend on the input, so it needs a great many to put a front at
# every possible place. The other two networks can make a front wherever the input calls for one.
#
# What if we run the same three models on a grid twice as fine? We use the fresh samples of
# section 3, so the errors differ a little from those above.

# %%
errors = {
    f"{n} points": {
        name: f"{error(model, on_grid[n]):.1%}"
        for name, model in rivals.items()
    }
    for n in (256, 512)
}
lesson.table(pd.DataFrame(errors))

# %% [markdown]
# Now the U-Net breaks. Its kernels are measured in grid points, so on the finer grid each one
# covers half the distance that it was trained for. The FNO and the DeepONet are defined in terms
# of $x$, and hardly notice.

# %% [markdown]
# ## The classical solver
#
# One rival remains, and it needs no training. On a ring of length $2\pi$ the waves are
# $e^{ikx}$, so a derivative multiplies mode $k$ by $ik$. We take time steps of length $\tau$. As
# in [notebook 00](00_fourier_primer.ipynb), viscosity alone would multiply the mode by
# $d = e^{-\nu k^2 \tau / 2}$ in half a step.
#
# The other term is the derivative of $u^2/2$. We square on the grid, and differentiate in
# Fourier space. Moved to the right-hand side, this term would change the state by
# $c(\hat u) = -\tau\, ik\, \widehat{u^2} / 2$ in one step. Squaring doubles the wavenumbers, and
# those beyond the grid's limit are aliased. The aliases that come from the lowest two thirds of
# the modes all land in the top third. So we drop the top third of the change, which removes
# those aliases. It also keeps the state's own top third almost empty, so that hardly any others
# are made.
#
# Each step first estimates the state at its midpoint, and then uses the change measured there:
#
# $$\hat u_\text{half} = d\, \big(\hat u + \tfrac12 c(\hat u)\big), \qquad \hat u_\text{new} = d\, \big(d\, \hat u + c(\hat u_\text{half})\big) .$$
#
# In the second formula, the old state decays for both halves of the step, and the change for
# only the second half.


# %%
def solve(u, nu, points, steps):
    """Burgers' equation from t = 0 to t = 1, on a grid of `points`."""
    k = torch.arange(points // 2 + 1)
    dt = 1 / steps
    decay = torch.exp(-nu * k**2 * dt / 2)  # viscosity, for half a step
    flux = -0.5j * k * dt * (k < points / 3)  # the multiplier in c

    def change(v):
        return flux * rfft(
            irfft(v, points, norm="forward") ** 2, norm="forward"
        )

    v = rfft(u, norm="forward")[..., : len(k)]
    for _ in range(steps):
        half = decay * (v + change(v) / 2)
        v = decay * (decay * v + change(half))
    return irfft(v, u.shape[-1], norm="forward")


for points, steps in ((128, 64), (256, 128)):
    solved = solve(shock_test.inputs, 0.01, points, steps)
    print(
        f"{points} points, {steps} steps: error"
        f" {ca.relative_l2(solved, shock_test.targets):.1%}"
    )

# %% [markdown]
# With fewer points and steps, the solver is cheaper and less accurate. So it would be unfair to
# race a network that is wrong by a few percent against a solver that is set to be nearly exact.
# We must compare their costs *at the same error*.
#
# The script timed the solver at many settings. It also trained each network's winning setting
# again with three new seeds. The seeds are *paired*: for a given seed, all three networks draw
# the same sequence of batches.

# %%
seeds, solver = results["Seeds"], results["Solver"]
figure, axes = plots.panels(2, height=3.9, sharex=True, sharey=True)
for ax, problem in zip(axes, ("smooth", "shocks"), strict=True):
    front = solver[(solver.problem == problem) & (solver.test_error < 1)]
    ax.loglog(front.ms, front.test_error, "k.-", lw=1, label="solver")
    runs = seeds[seeds.problem == problem]
    sns.scatterplot(
        runs, x="ms", y="test_error", hue="model", style="model", s=60, ax=ax
    )
    ax.set(title=problem, xlabel="milliseconds a sample", ylabel="test error")
axes[0].set(ylim=(1e-3, 0.4))
plots.plain_ticks(axes[0].xaxis)
plots.plain_ticks(axes[0].yaxis)
plots.legend_below(figure, columns=4)
lesson.show(
    figure,
    "cost",
    alt=(
        "Error against cost, for smooth solutions and for shocks. The"
        " solver's curve passes far below the FNO and the U-Net on smooth"
        " solutions, and just below them on shocks. The DeepONet is the"
        " cheapest network and the least accurate."
    ),
)

# %% [markdown]
# **Figure 14.9.** Committed results: error against cost on one CPU thread, in batches. Each
# marker is one seed, and the lower left is best.
#
# A network beats the solver only where it lies to the left of the black curve. The table gives
# the range over the seeds. Its last column divides the network's time by that of the cheapest
# solver setting that is at least as accurate on the validation data. A ratio above 1 means that
# the solver is faster. Timings are noisy, so read anything between 0.5 and 2 as a tie.

# %%
rows = {}
for (problem, name), runs in seeds.groupby(["problem", "model"], sort=False):
    front = solver[solver.problem == problem]
    matched = front[front.val_error <= runs.val_error.mean()].ms.min()
    low, high = runs.test_error.min(), runs.test_error.max()
    rows[f"{name}, {problem}"] = {
        "test error": f"{low:.2%} to {high:.2%}",
        "ms a sample": runs.ms.median(),
        "time ÷ solver's": runs.ms.median() / matched,
    }
lesson.say(f"**Committed:** measured on {committed['hardware']}.")
lesson.table(pd.DataFrame(rows).T)

longer = ", ".join(
    f"{run.model} {run.test_error:.1%}"
    for run in results["Longer"].itertuples()
)
lesson.say(f"Trained four times longer on shocks, with one seed: {longer}.")
lesson.say(
    f"The figure leaves out {(solver.test_error >= 1).sum()} of the solver's"
    f" {len(solver)} settings, which passed validation but blew up on the test"
    " set. A solver with too long a step can fail too."
)

# %% [markdown]
# After five seconds of training, the FNO is the most accurate network on both problems, with
# every seed. Its lead over the U-Net is large on smooth solutions, and small on shocks. With
# longer training on shocks, the U-Net overtakes it, though that is one seed. The DeepONet is by
# far the cheapest network and the least accurate.
#
# No accurate network beats the classical solver. **At the same error, the solver is over ten
# times faster than the FNO on smooth solutions, and they tie on shocks**, before we count any
# training. Only the DeepONet on shocks is faster than the solver, and its error of 17% is of
# little use. The solver can also be made far more accurate by changing two numbers.
#
# Do not stretch this result too far. These are small networks, briefly trained, on a
# one-dimensional equation that suits a Fourier solver perfectly. A network has a better chance
# where the solver needs a great many small steps on a large grid, or where there are measurements
# but no equation. Whether it takes that chance is something to measure, in the way that we just
# did.

# %% [markdown]
# ## Summary
#
# | What we changed | What went wrong | What to try |
# |---|---|---|
# | Shocks | The mistakes gather at the front. | More modes, or short kernels |
# | Walls | A plain FNO cannot tell where it is. | Coordinates and padding |
# | A finer grid | Little, unless the training grid missed the detail. | Train on a grid that resolves the solution |
# | Larger or smaller inputs | The error grows without warning. | Train on the whole range |
# | Long rollouts | Small mistakes pile up. | Test the rollout itself, and train on later times |
# | Few samples | The training error hides a large test error. | Hold out data, and get more |
#
# To judge a network, tune its rivals as hard as you tune it, repeat with several seeds, and time
# the solver at the same error.

# %% [markdown]
# ## Exercises
#
# Replace each `TODO` with your answer and run the cell.
#
# ### Exercise 1: conserve the mean
#
# Burgers' equation never changes the mean of $u$ over the ring, but our `stepper` does not know
# that. Write a step that adds a constant to each predicted sample, so that its mean is conserved.
# The shape of `u` is (samples, channels, points).


# %% tags=["exercise"]
def conserving_step(u):
    predicted = ca.predict(stepper, u)
    return TODO


def conserves(step):
    u = states[:, :3, 0].flatten(0, 1)[:, None]
    u = u + torch.linspace(-0.3, 0.3, len(u))[:, None, None]
    after, free = step(u), ca.predict(stepper, u)
    same_shape = torch.allclose(after.diff(), free.diff(), atol=1e-5)
    return same_shape and (after - u).sum(-1).abs().max() < 1e-3


check_1 = checker(
    conserves, hint="Each sample has its own mean, which need not be zero."
)
check_1(conserving_step)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# We take away the prediction's mean and put back the input's. This corrects only the mode
# $k = 0$, and the error hardly moves. That agrees with our picture of the rollout, in which the
# wave had the wrong height and not the wrong mean. A conservation law is cheap to enforce, but it
# does not make a model accurate.


# %% tags=["solution"]
def conserving_step(u):
    predicted = ca.predict(stepper, u)
    return predicted + (u - predicted).mean(-1, keepdim=True)


print(f"error at t = 10, as trained: {rollout_errors[-1]:.1%}")
conserved = ca.relative_l2(rollout(conserving_step)[:, -1], states[:, -1])
print(f"with the mean conserved:     {conserved:.1%}")
check_1(conserving_step)

# %% [markdown]
# ### Exercise 2: rescue the U-Net
#
# The U-Net failed on 512 points. Without training again, write a function that takes inputs on
# 512 points and returns predictions on 512 points, about as accurate as the U-Net was on its own
# grid.


# %% tags=["exercise"]
def unet_on_512(u):
    unet = rivals["U-Net"]
    return TODO


def as_good(predict):
    fine = on_grid[512]
    limit = 1.5 * error(rivals["U-Net"], on_grid[256])
    yours = ca.relative_l2(predict(fine.inputs), fine.targets)
    print(f"your error is {yours:.1%}, and the limit is {limit:.1%}")
    return yours < limit


check_2 = checker(
    as_good,
    hint=(
        "Show it the grid that it knows. If you then change the grid with"
        ' `rfft` and `irfft`, give both `norm="forward"`.'
    ),
)
check_2(unet_on_512)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# We keep every second point, predict on those 256, and evaluate the prediction's Fourier series
# on 512 points. With `norm="forward"`, the coefficients keep their size when the grid changes.
# Any network can be wrapped like this. So the FNO's freedom of grid is a convenience, and here
# it gives no accuracy that the U-Net cannot have too.


# %% tags=["solution"]
def unet_on_512(u):
    predicted = ca.predict(rivals["U-Net"], u[..., ::2])
    return irfft(rfft(predicted, norm="forward"), 512, norm="forward")


check_2(unet_on_512)

# %% [markdown]
# ### Exercise 3: when does a network pay?
#
# A network has a cost that our figure left out: we must make its data and train it. Call that
# `setup`. Afterwards one prediction costs `network`, and one solve of the same accuracy costs
# `solver`, all in seconds. After how many predictions are the two total costs equal? Return
# `torch.inf` if that never happens.


# %% tags=["exercise"]
def break_even(setup, network, solver):
    return TODO


def balances(f):
    n = f(600, 0.5, 2.5)
    never = f(600, 3, 2) == f(600, 2, 2) == torch.inf
    return never and abs(600 + 0.5 * n - 2.5 * n) < 1e-6


check_3 = checker(
    balances,
    hint="How much does each prediction save? What if it saves nothing?",
)
check_3(break_even)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# Each prediction saves `solver - network`, and the savings must repay the setup. If the network
# is no faster, they never do. As an example, imagine a solver that takes a minute and a network
# that is a thousand times faster, after 1,000 solves for data and an hour of training. The
# network pays only once we need more solutions than it was trained on.


# %% tags=["solution"]
def break_even(setup, network, solver):
    saving = solver - network
    return setup / saving if saving > 0 else torch.inf


print(f"{break_even(1000 * 60 + 3600, 0.06, 60):,.0f} predictions")
check_3(break_even)

# %% [markdown]
# ## Where to go next
#
# This is the end of the course. Try to repair the shock model by passing `modes=32` to `fit`, or
# more `epochs`. Then repeat the six experiments with the recipe of
# [notebook 10](10_recommended_recipe.ipynb), by setting `plain = {"scheme": "auto"}` in `fit`,
# and see which failures remain. To try an FNO on a problem of your own, start from
# [notebook 12](12_your_data.ipynb).
