# %% [markdown]
# # 01 · Build a Fourier neural operator
#
# In [notebook 00](00_fourier_primer.ipynb) we solved the heat equation by multiplying each
# Fourier mode by a number. Here we meet an equation for which no such formula exists, and build a
# network that learns to solve it from examples. We write every line of it in plain PyTorch.
#
# **You need** [notebook 00](00_fourier_primer.ipynb), and to have trained a small network in
# PyTorch before. **It runs** in under a minute on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import torch
import torch.nn.functional as F
from torch import nn, pi
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.data.pdes.burgers import Burgers
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("01", profile)
_ = torch.manual_seed(0)

# %% [markdown]
# ## The problem: from one function to another
#
# Imagine a fluid in a circular pipe, with velocity $u(x, t)$ at position $x$ and time $t$. Fast
# fluid catches up with the slow fluid ahead of it, while friction smooths out the differences.
# *Burgers' equation* is the simplest model of this:
#
# $$\frac{\partial u}{\partial t} + u\, \frac{\partial u}{\partial x} = \nu\, \frac{\partial^2 u}{\partial x^2} .$$
#
# The constant $\nu$ sets the friction. Without its second term, this would be the heat equation.
# That term multiplies $u$ by its own slope, so the equation is *nonlinear*, and the modes no
# longer evolve separately.
#
# We take $\nu = 0.1$, and a pipe of length $2\pi$. Our plots give the position as a fraction of
# the way round, so a velocity of 1 covers about a sixth of a plot in one unit of time.
#
# Our task is to predict the velocity at time 1 from the velocity at time 0. We call the starting
# velocity the *input* $v$, and the final one the *target* $u$. A map from one whole function to
# another is an *operator*, and a network that learns one is a *neural operator*.
#
# `ca.generate` draws random inputs, and solves the equation for each with a classical numerical
# method. We split the pairs three ways. The network learns from the *training* set, we watch its
# progress on the *validation* set, and we keep the *test* set untouched for the final score.

# %%
data = ca.generate("burgers", n=lesson.pick(smoke=150, laptop=750), grid=64)
train, val, test = data.split(0.8, 0.1, 0.1)
print("samples, channels, grid points:", tuple(train.inputs.shape))

# %% [markdown]
# A function stored on a grid is often called a *field*. It may hold several numbers at each
# point, called its *channels*, as a colour image holds three. Our input has just one channel, the
# velocity.

# %%
x = torch.arange(64) / 64  # the fraction of the way round

figure, axes = plots.panels(2, sharey=True)
for sample, ax in enumerate(axes):
    ax.plot(x, train.inputs[sample, 0], color="0.6", label="input $v$")
    ax.plot(x, train.targets[sample, 0], label="target $u$")
    ax.set(xlabel="position $x$")
axes[0].set(ylabel="velocity")
plots.legend_below(figure)
lesson.show(
    figure,
    "pairs",
    alt=(
        "Two smooth random inputs and their targets. In each target the rising"
        " slopes are gentler and the falling slopes steeper than in the input."
    ),
)

# %% [markdown]
# **Figure 1.1.** Two training pairs.
#
# Fluid with a positive velocity has moved to the right, and fluid with a negative velocity to the
# left. Where the two meet, the curve has steepened into a *front*. The value of the target at one
# point depends on the input some distance away, so the network must be able to see far.

# %% [markdown]
# ## The spectral layer
#
# A convolutional network sees only a few neighbouring grid points in each layer. A Fourier
# multiplier sees the whole domain at once, because every coefficient is an average over all of
# it. That suggests a layer with three steps:
#
# 1. Transform the field into its Fourier coefficients.
# 2. Multiply the lowest $K$ modes by learned numbers, and set all the other modes to zero.
# 3. Transform back.
#
# Inside the network, a field has $w$ channels, where $w$ is called the *width*. Each mode then
# has a vector of $w$ coefficients, so its learned "number" is a complex $w \times w$ matrix,
# $M(k)$. It mixes the channels of mode $k$, and never mixes one mode with another.
#
# Why keep only $K$ modes? Smooth functions have little in the others, and each mode costs $w^2$
# complex weights. It also frees the layer from the grid, as we will see.


# %%
class SpectralLayer(nn.Module):
    def __init__(self, width, K):
        super().__init__()
        weights = torch.randn(K, width, width, dtype=torch.cfloat)
        self.M = nn.Parameter(0.3 / width * weights)  # (mode, out, in)

    def forward(self, v):  # v is (sample, channel, position)
        v_hat = torch.fft.rfft(v, norm="forward")
        K = min(len(self.M), v_hat.shape[-1])  # a coarse grid has fewer modes
        # For each sample s and mode k, a matrix (o, i) times a vector (i).
        u_hat = torch.einsum("koi,sik->sok", self.M[:K], v_hat[..., :K])
        # irfft takes the modes that we do not give it to be zero.
        return torch.fft.irfft(u_hat, n=v.shape[-1], norm="forward")


# %% [markdown]
# ## One Fourier layer
#
# The spectral layer alone has two gaps. It throws away all fine detail, and it is linear, so that
# no stack of such layers could learn Burgers' equation. A full *Fourier layer* fills both.
#
# To keep the detail, we add a second path that skips the transform. At each grid point, it
# multiplies the $w$ channels by one matrix $W$ and adds a vector $b$. Such a map is called
# *pointwise*, and it is an ordinary `nn.Linear`.
#
# To make the layer nonlinear, we pass the sum of the two paths through an *activation*. We use
# the GELU, a smooth version of $\max(0, z)$. Writing $v_\ell$ for the field after $\ell$ layers,
# the whole layer is
#
# $$v_{\ell+1} = \mathrm{gelu}\big(\mathrm{spectral}(v_\ell) + W v_\ell + b\big) .$$

# %% [markdown]
# ## The whole network
#
# Two small pieces are still missing. The input has one channel and the layers want $w$, so a
# pointwise linear map called the *lift* comes first. At the other end, the *head* turns the $w$
# channels into one. It is a small two-layer network, applied at each point. The result is the
# *Fourier neural operator*, or FNO.

# %%
figure, ax = plots.panels(height=4.2)
ax.set(xlim=(0, 10), ylim=(0, 10))
ax.axis("off")
frame = {"boxstyle": "round,pad=0.4", "fc": "#e3f0f8", "ec": "0.3"}


def chain(*steps):
    """Boxes at (x, y), each with an arrow from the one before."""
    boxes = [
        ax.text(*step, ha="center", va="center", bbox=frame) for step in steps
    ]
    for i in range(1, len(steps)):
        ends = {"patchA": boxes[i - 1], "patchB": boxes[i], "shrinkB": 6}
        arrow = {"arrowstyle": "-|>", "color": "0.2", **ends}
        ax.annotate(
            "", steps[i][:2], steps[i - 1][:2], arrowprops=arrow, zorder=0
        )


# %%
chain(
    (0.4, 9, "$v$"),
    (1.9, 9, "lift"),
    (4.9, 9, "4 Fourier layers"),
    (8, 9, "head"),
    (9.6, 9, "$u$"),
)
start, add = (0.5, 3.2, r"$v_\ell$"), (6.7, 3.2, "+")
chain(
    start,
    (1.3, 5.4, "FFT"),
    (3.7, 5.4, "× $M(k)$\nfor $k < K$"),
    (6.2, 5.4, "inverse\nFFT"),
    add,
)
chain(start, (3.7, 1.2, "× $W$, + $b$\nat each point"), add)
chain(add, (8, 3.2, "gelu"), (9.5, 3.2, r"$v_{\ell+1}$"))
ax.text(0, 7.1, "Inside one Fourier layer:", weight="bold")
lesson.show(
    figure,
    "architecture",
    alt=(
        "A diagram. The input passes through a lift, four Fourier layers and a"
        " head. Inside a layer, a spectral path and a pointwise path are added"
        " and passed through a GELU."
    ),
)

# %% [markdown]
# **Figure 1.2.** The FNO (top), and one of its layers (bottom).
#
# Only the upper path of a layer carries information from one position to another. Everything else
# treats each grid point alone. In the code, `.mT` swaps the last two axes, because `nn.Linear`
# wants the channels last and the FFT wants the positions last.


# %%
class FNO(nn.Module):
    def __init__(self, width=16, K=12, layers=4):
        super().__init__()
        self.lift = nn.Linear(1, width)
        self.spectral = nn.ModuleList(
            SpectralLayer(width, K) for _ in range(layers)
        )
        self.pointwise = nn.ModuleList(
            nn.Linear(width, width) for _ in range(layers)
        )
        self.head = nn.Linear(width, 2 * width)
        self.readout = nn.Linear(2 * width, 1)

    def forward(self, v):
        v = self.lift(v.mT).mT
        for i in range(len(self.spectral)):
            v = self.spectral[i](v) + self.pointwise[i](v.mT).mT
            if i < len(self.spectral) - 1:  # the head has its own activation
                v = F.gelu(v)
        return self.readout(F.gelu(self.head(v.mT))).mT


# %% [markdown]
# ## Training
#
# We need a measure of error. The usual one is the *relative error*,
# $\|\text{prediction} - u\| \,/\, \|u\|$, where $\|u\|$ is the length of the vector of grid
# values. A relative error of 0.01 means that the prediction is 1% off, and predicting zero
# everywhere scores 1. The course reports this error throughout, averaged over the samples.
#
# The loop is the usual one. An *epoch* is one pass over the training set, in shuffled batches
# of 20. The optimiser is Adam, and its learning rate falls smoothly to zero so that the last
# steps settle down.


# %%
def relative_error(prediction, target):
    distance = (prediction - target).norm(dim=(1, 2))
    return (distance / target.norm(dim=(1, 2))).mean()


def train_model(model, epochs):
    """Returns the training and validation error after each epoch."""
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    history = []
    for _ in range(epochs):
        for batch in torch.randperm(len(train)).split(20):
            loss = relative_error(
                model(train.inputs[batch]), train.targets[batch]
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step()
        with torch.no_grad():
            history.append(
                [
                    relative_error(model(part.inputs), part.targets)
                    for part in (train, val)
                ]
            )
    return torch.tensor(history)


model = FNO()
epochs = lesson.pick(smoke=3, laptop=40)
history = train_model(model, epochs)
model = model.requires_grad_(False)  # from here on we only look at it

# %%
figure, ax = plots.panels(height=2.9)
ax.semilogy(range(1, epochs + 1), history, label=["training", "validation"])
ax.set(xlabel="epoch", ylabel="relative error")
plots.plain_ticks(ax.yaxis)
ax.legend()
lesson.show(
    figure,
    "training",
    alt=(
        "Training and validation error fall together, unevenly at first and"
        " smoothly near the end, to about one percent or less."
    ),
)

# %% [markdown]
# **Figure 1.3.** The error after each epoch.
#
# The two curves stay close, so the network has learned the operator and has not just memorised
# its examples. Now we try it on the test set.

# %%
predictions = model(test.inputs)
error = relative_error(predictions, test.targets)
lesson.say(f"The relative error on the test set is **{error:.4f}**.")

figure, axes = plots.panels(2, sharey=True)
for sample, ax in enumerate(axes):
    ax.plot(x, test.inputs[sample, 0], color="0.75", label="input")
    ax.plot(x, test.targets[sample, 0], linewidth=3, label="truth")
    ax.plot(x, predictions[sample, 0], "--", label="our FNO")
    ax.set(xlabel="position $x$")
axes[0].set(ylabel="velocity")
plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "predictions",
    alt=(
        "For two unseen inputs, the dashed prediction lies on top of the true"
        " solution, front included."
    ),
)

# %% [markdown]
# **Figure 1.4.** Predictions for two inputs that the network has never seen.
#
# The prediction lies on the truth, and puts each front in the right place. We never showed the
# network the equation.

# %% [markdown]
# ## Inside a layer
#
# Let us follow a test input through the first trained layer, one step at a time. We draw two of
# the 16 channels.

# %%
v0 = model.lift(test.inputs[:1].mT).mT
spectral_path = model.spectral[0](v0)
pointwise_path = model.pointwise[0](v0.mT).mT
v1 = F.gelu(spectral_path + pointwise_path)

# %%
two = v1[0].std(dim=1).topk(2).indices  # the channels that vary the most
figure, axes = plots.panels(2, 3, height=2.1)
steps = {
    "1. after the lift": v0,
    "3. spectral path": spectral_path,
    "4. pointwise path": pointwise_path,
    "5. their sum": spectral_path + pointwise_path,
    "6. after the GELU": v1,
}
for place, (title, field) in zip((0, 2, 3, 4, 5), steps.items(), strict=True):
    axes.flat[place].plot(x, field[0, two].T)
    axes.flat[place].set(title=title, xlabel="position $x$")
axes[0, 0].plot(x, test.inputs[0, 0], "k:", linewidth=1)
sizes = torch.fft.rfft(v0, norm="forward").abs()
axes[0, 1].semilogy(sizes[0, two].T, ".")
axes[0, 1].axvspan(-0.5, 11.5, color="0.9", zorder=0)
axes[0, 1].set(title="2. modes (kept: grey)", xlabel="wavenumber $k$")
lesson.show(
    figure,
    "one_layer",
    alt=(
        "Six panels follow two channels through a layer. The lift and the"
        " pointwise path only scale the input's shape, the spectral path"
        " changes it, and the GELU flattens the negative parts."
    ),
)

# %% [markdown]
# **Figure 1.5.** Two channels on their way through the first layer. The dotted curve is the
# input.
#
# After the lift, each channel is a copy of the input that has been scaled, raised and perhaps
# turned upside down. The pointwise path can only make more such copies. The spectral path makes
# new shapes, because it can shift and scale each wave on its own. The GELU then flattens the
# negative parts.
#
# That bending is what lets one mode affect another, because a bent wave is no longer a single
# wave. Squaring is the simplest example: $\cos^2\theta = \tfrac12 + \tfrac12 \cos 2\theta$, so
# it turns mode $k$ into the modes 0 and $2k$.

# %% [markdown]
# ## The same network from the package
#
# The rest of the course uses `ca.FNO`, which is faster and also works in two and three
# dimensions. It is the same network. To prove it, we copy our weights into one and compare the
# outputs.
#
# `ca.FNO` takes the numbers of input and output channels, and a `ModeSet` that lists the modes to
# keep. The usual choice, all modes with $|k| < K$, is called a *box*, because in two dimensions
# it is a square.

# %% tags=["nbval-check-output"]
box = ca.ModeSet.box(12)
packaged = ca.FNO(1, 1, width=16, modes=box, layers=4)

for name in ("lift", "pointwise", "head", "readout"):
    getattr(packaged, name).load_state_dict(getattr(model, name).state_dict())
for theirs, ours in zip(packaged.spectral, model.spectral, strict=True):
    theirs.multiplier = ours.M.data

assert_close(packaged(test.inputs), model(test.inputs))

in_modes = sum(p.numel() for p in packaged.spectral.parameters())
in_all = sum(p.numel() for p in packaged.parameters())
print("The outputs agree. Counting a complex weight as two real ones,")
print(f"{in_modes:,} of the {in_all:,} weights are in M(k).")

# %% [markdown]
# The package also has our loop and our error.
# `run = ca.fit(train, val, scheme="standard", width=16)` trains this network (the width is 32
# unless you say), `ca.predict(run.model, inputs)` applies it, and `ca.relative_l2` is the
# relative error. A *scheme* is a named way to choose the modes and train. The scheme `standard`
# keeps a box of 12.
#
# Notice that nearly all the weights are in the matrices $M(k)$. Choosing the modes is therefore
# choosing the model. Is a box the best choice? Most of this course is about that question. We
# follow a write-up,
# [Condition-Aware Fourier Neural Operators](https://dvdkm.cc/posts/cond_aware_fno/), which
# proposes to choose the modes from the data.

# %% [markdown]
# ## One model, any grid
#
# None of our weights belongs to a grid point. $M(k)$ belongs to a wavenumber, and $W$ is the
# same everywhere. So the model that we trained on 64 points will run on any grid. We test it on
# the same 20 new functions at seven resolutions. Each grid gets only those modes of a function
# that fit on it, so that nothing is aliased.

# %%
sizes = [8, 16, 32, 64, 128, 256, 512]
tests = {n: ca.generate("burgers", 20, grid=n, seed=1) for n in sizes}
errors = [
    relative_error(model(tests[n].inputs), tests[n].targets) for n in sizes
]

figure, ax = plots.panels(height=2.9)
ax.loglog(sizes, errors, "o-")
ax.axvline(64, color="0.6", linestyle=":", label="the training grid")
ax.set(xlabel="grid points", ylabel="relative error")
ax.set_xticks(sizes, map(str, sizes))
plots.plain_ticks(ax.yaxis)
ax.minorticks_off()
ax.legend()
lesson.show(
    figure,
    "resolution",
    alt=(
        "The error is nearly flat from 32 to 512 grid points, higher at 16 and"
        " much higher at 8."
    ),
)

# %% [markdown]
# **Figure 1.6.** The error of one trained model on seven grids.
#
# From 64 points upwards the error does not change, and on 32 it is even a little lower. This
# property is called *resolution invariance*. On 16 and 8 points the error rises, because those
# grids cannot hold all 12 of the model's modes, nor all that matters in the input.
#
# That was an easy test, since our inputs are smooth and a finer grid shows nothing new in them.
# What if it does? We add a fine ripple, with $k = 40$. Friction wipes out such a ripple almost
# at once, so the true solution barely changes.

# %%
fine = torch.arange(512) / 512
rippled = tests[512].inputs + 0.2 * torch.cos(2 * pi * 40 * fine)
truth = Burgers().solve(rippled.double()).float()  # the classical solver
lesson.say(
    f"With the ripple, the error on 512 points goes from {errors[-1]:.4f} to"
    f" {relative_error(model(rippled), truth):.4f}."
)

figure, ax = plots.panels(height=2.9)
ax.plot(
    fine, (model(rippled) - truth)[0, 0], linewidth=1, label="with the ripple"
)
ax.plot(
    fine,
    (model(tests[512].inputs) - tests[512].targets)[0, 0],
    label="without",
)
ax.set(xlabel="position $x$", ylabel="prediction − truth")
plots.legend_below(figure)
lesson.show(
    figure,
    "ripple",
    alt=(
        "Without the ripple the error is small and smooth. With it, the error"
        " is larger and oscillates rapidly."
    ),
)

# %% [markdown]
# **Figure 1.7.** The error of one prediction on 512 points, with and without a fine ripple in the
# input.
#
# The ripple lies outside the 12 kept modes, so the spectral path cannot see it. Only the
# pointwise path does, and that treats every wavenumber alike. Some of the ripple leaks through,
# as it would at any $k \ge 12$. The training inputs had so little there that the leak hardly
# mattered. (A grid of 32 points drops an input's modes from 16 upwards, so there is even less to
# leak through. That may be why the error dips there in Figure 1.6.)
#
# So an FNO *runs* on any grid, but a finer grid gives it no more modes and no more experience.

# %% [markdown]
# ## When is an FNO the right tool?
#
# A trained FNO gives an answer in one pass, however many steps a solver would need. It also needs
# only examples, and not the equation. FNOs are therefore used for weather, climate and ocean
# forecasts, and wherever one problem must be solved thousands of times, as when calibrating a
# model to measurements. But they are not always the best choice.
#
# - **A classical solver** is better when you know the equation and need high accuracy. Its error
#   can be made as small as you like, and it needs no training data.
# - **A graph network** works on a *mesh*: points that may lie anywhere, each linked to its
#   neighbours. A mesh can follow an irregular shape such as a wing, whereas the FFT needs a
#   regular grid.
# - **A transformer** compares every point with every other, and learns which ones matter to
#   each. It also accepts any mesh, and the write-up rates it better at sharp fronts. It costs
#   more for each point.
#
# [Notebook 14](14_where_fnos_fail.ipynb) puts an FNO beside some rivals, and shows where it
# breaks.

# %% [markdown]
# ## Summary
#
# - An FNO is a lift, a few Fourier layers and a head. Each layer adds a spectral path to a
#   pointwise path, and applies an activation.
# - The spectral path learns a matrix $M(k)$ for each kept mode. Those matrices hold nearly all
#   the weights.
# - The weights do not depend on the grid, so one model runs at any resolution. That does not
#   teach it to handle detail beyond its kept modes.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: a layer that shifts
#
# Which multiplier moves a function to the right by a distance $s$, turning $v(x)$ into
# $v(x - s)$? Measure $x$ and $s$ as fractions of the way round, as in
# [notebook 00](00_fourier_primer.ipynb). The check puts your numbers into a `SpectralLayer` of
# width 1.


# %% tags=["exercise"]
def shift_multiplier(k, s):
    return TODO  # one complex number for each wavenumber in the tensor k


def shifts(answer):
    layer = SpectralLayer(width=1, K=33)
    layer.M.data[:, 0, 0] = answer(torch.arange(33), 5 / 64)
    moved = test.inputs.roll(5, dims=-1)
    return torch.allclose(layer(test.inputs), moved, atol=1e-4)


check_1 = checker(
    shifts, hint="Put x − s in place of x in one complex wave. Mind the sign."
)
check_1(shift_multiplier)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# The wave $e^{2\pi i k x}$ becomes $e^{2\pi i k (x - s)} = e^{-2\pi i k s}\, e^{2\pi i k x}$. So
# the multiplier has size 1, and turns each coefficient by an angle proportional to $k$. This is
# why $M(k)$ is complex: real numbers could scale the waves, but could not move them.


# %% tags=["solution"]
def shift_multiplier(k, s):
    return torch.exp(-2j * pi * k * s)


print(
    "a quarter turn, k = 0 to 3:",
    shift_multiplier(torch.arange(4), 0.25).numpy().round(2),
)
check_1(shift_multiplier)

# %% [markdown]
# ### Exercise 2: count the weights
#
# How many real numbers do the matrices $M(k)$ hold, in an FNO of width $w$ with $K$ modes and $L$
# layers?


# %% tags=["exercise"]
def spectral_weights(w, K, L):
    return TODO


other = ca.FNO(1, 1, width=7, modes=ca.ModeSet.box(5), layers=3)
counted = sum(p.numel() for p in other.spectral.parameters())
check_2 = checker(
    lambda answer: answer(7, 5, 3) == counted,
    hint="How many real numbers make one complex number?",
)
check_2(spectral_weights)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# Each layer has $K$ matrices of $w^2$ complex entries, and a complex number is two real ones.
# That makes $2 L K w^2$. The number of grid points does not appear.


# %% tags=["solution"]
def spectral_weights(w, K, L):
    return 2 * L * K * w**2


print(f"our model has {spectral_weights(16, 12, 4):,}")
check_2(spectral_weights)

# %% [markdown]
# ### Exercise 3: take the spectral path away
#
# With `K=1`, the spectral path sees only the mean of each channel. Predict what happens, and
# then build and train such a model for five epochs. Your function should return the trained
# model. Note that `train_model` changes the model that it is given, and returns only the errors.


# %% tags=["exercise"]
def nearly_pointwise():
    blind = TODO  # build it here, and train it on the next line
    return blind


def is_trained_with_one_mode(answer):
    blind = answer()
    error = relative_error(blind(test.inputs), test.targets)
    print(f"with K = 1, after five epochs: {error:.2f}")
    return len(blind.spectral[0].M) == 1 and error < 0.7


check_3 = checker(
    is_trained_with_one_mode,
    hint="Use the class `FNO` and the function `train_model`.",
)
check_3(nearly_pointwise)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# The error is many times larger than with 12 modes and the same training. This model can only
# look at the input at the same point, and at averages over the whole pipe. It can shrink the
# input, but it cannot move anything sideways to make a front.


# %% tags=["solution"]
def nearly_pointwise():
    blind = FNO(K=1)
    train_model(blind, epochs=5)
    return blind


seeing = FNO(K=12)
train_model(seeing, epochs=5)
error = relative_error(seeing(test.inputs), test.targets)
print(f"with K = 12, after five epochs: {error:.2f}")
check_3(nearly_pointwise)

# %% [markdown]
# ## Where to go next
#
# [Notebook 02](02_datasets.ipynb) introduces the other equations that we will learn. The FNO is
# due to Z. Li and others, *Fourier Neural Operator for Parametric Partial Differential
# Equations*, [arXiv:2010.08895](https://arxiv.org/abs/2010.08895).
