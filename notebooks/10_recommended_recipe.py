# %% [markdown]
# # 10 · What works: the recommended recipe
#
# So far, each idea has helped on some problems and not on others, and our baseline was never
# tuned. Can the ideas, taken together, beat an FNO that someone has tuned with care? This
# notebook explains the recipe that `ca.fit` uses by default, and puts it to that test.
#
# **You need** [notebook 02](02_datasets.ipynb) to [notebook 07](07_per_layer_truncation.ipynb).
# **It runs** in one or two minutes on two cores. Under the `paper` profile it retrains its studies,
# which takes hours.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import seaborn as sns
import torch

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.data.pdes.burgers import Burgers
from cafno_utils.study import statistics
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson
from cafno_utils.training.parts.weight_decay import Smoother

lesson = Lesson("10", profile)
_ = torch.manual_seed(0)

# %% [markdown]
# ## The scheme `auto`
#
# The recipe is the training scheme called `auto`. In this notebook that name always means the
# scheme, and not the selection rule of [notebook 03](03_regression_per_mode.ipynb). Let us see
# what it does on Burgers' equation with only 100 training samples, beside the standard FNO at the
# same width and number of epochs.

# %%
train, val = ca.generate("burgers", n=200, grid=64).split(0.5, 0.5)
options = {"width": 16, "epochs": lesson.pick(smoke=30, laptop=100)}
runs = {
    scheme: ca.fit(train, val, scheme, **options)
    for scheme in ("standard", "auto")
}

# %%
test = ca.generate("burgers", n=50, grid=64, seed=1)
x = torch.arange(64) / 64
figure, (top, bottom) = plots.panels(rows=2, height=2.3, sharex=True)
top.plot(x, test.targets[0, 0], color="black")
top.set(ylabel="true solution")
for scheme, run in runs.items():
    prediction = ca.predict(run.model, test.inputs)
    label = (
        f"{scheme}: test error {ca.relative_l2(prediction, test.targets):.4f}"
    )
    bottom.plot(
        x,
        (prediction - test.targets)[0, 0],
        color=plots.colour(scheme),
        label=label,
    )
bottom.set(xlabel="position $x$", ylabel="prediction − truth")
plots.legend_below(figure)
lesson.show(
    figure,
    "first_look",
    alt=(
        "A Burgers solution, and below it the errors of two predictions. The"
        " error of the scheme auto is flatter than the standard FNO's."
    ),
)

# %% [markdown]
# **Figure 10.1.** One unseen solution (top), and the errors that the two schemes make on it
# (bottom).
#
# The two networks have the same width and depth, and the error is less than half as large. The
# difference comes from eight parts. None needs anything but the training and validation data.
#
# 1. **Selection** chooses the modes by the recommended rule of
#    [notebook 03](03_regression_per_mode.ipynb).
# 2. **The ridge branch** puts the linear fit of [notebook 06](06_learnable_regularisation.ipynb)
#    inside the model.
# 3. **The preconditioner** uses the Hessian of [notebook 05](05_hessian_conditioning.ipynb) to
#    take better steps.
# 4. **Mode decay** pulls the weights of weak modes towards their neighbours' values.
# 5. **Symmetries** make new training samples by reflecting the old ones.
# 6. **Averaging** predicts from a sample and from its reflection, and takes the mean.
# 7. **Products** let a layer multiply two fields.
# 8. **Learned coordinates** tell the network what is special about each place.
#
# You know the first two. We take the others in turn. The scheme also has some
# [safeguards](../docs/defaults.md) for data unlike ours. For example, it always tells the network
# each point's position, in case the equation differs from place to place.

# %% [markdown]
# ## The preconditioner
#
# In [notebook 05](05_hessian_conditioning.ipynb), descent was slow in a narrow valley. The last
# exercise there fixed that without bias, by taking long steps in the flat direction and short
# steps in the steep one.
#
# Adam does something similar: it gives each weight its own step size. But that only works if the
# valley runs along the axis of one weight. If two input channels are nearly copies of each other,
# the valley runs *diagonally*, and no step size for each weight can help. Let us see whether that
# happens inside an FNO. We take the features $X_k$ that enter the second layer, at $k = 3$, and
# form the Hessian $H = X_k^H X_k$ of that layer's own regression.

# %%
fno = ca.FNO(1, 1, width=8, modes=ca.ModeSet.box(8))
with torch.no_grad():
    v1 = list(fno.features(train.inputs))[1]  # the field after one layer
X = torch.fft.rfft(v1.double(), norm="forward")[..., 3].conj()
H = X.mH @ X

Q = torch.linalg.eigh(H).eigenvectors
turned = (X @ Q).mH @ (X @ Q)  # the Hessian for the mixed channels X Q

# %%
figure, axes = plots.panels(2, height=3.2)
for ax, title, A in zip(
    axes, ("the layer's channels", "mixed by $Q$"), (H, turned), strict=True
):
    size = A.diag().real.sqrt()
    picture = ax.imshow(
        A.abs() / size / size[:, None], "Blues", vmin=0, vmax=1
    )
    ax.set(title=title, xlabel="channel", ylabel="channel")
figure.colorbar(picture, ax=axes, label="correlation", shrink=0.7)
lesson.show(
    figure,
    "hessian",
    alt=(
        "Left, a matrix of correlations between eight channels with many"
        " dark entries. Right, after mixing, only the diagonal is dark."
    ),
)

# %% [markdown]
# **Figure 10.2.** How alike each pair of channels is. A correlation of 1 means that one is a
# multiple of the other.
#
# On the left, all the channels are related, and several are nearly copies of one another. So the
# valleys are diagonal. On the right, we have mixed the channels by $Q$, the matrix of the
# eigenvectors of $H$. The new channels are unrelated, so each valley now runs along an axis.
#
# The optimiser `ca.Preconditioned` therefore turns each gradient into these coordinates, lets
# Adam choose its step there, and turns the step back. It recomputes $Q$ from time to time, for
# every mode of every layer, when we call its method `refresh`. Without `refresh`, it is plain
# Adam. Here is a race between the two.


# %%
def losses(precondition, lr, steps):
    torch.manual_seed(0)
    model = ca.FNO(1, 1, width=16, modes=ca.ModeSet.box(12))
    optimiser = ca.Preconditioned(model, lr=lr, betas=(0.9, 0.95))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    history = []
    for step in range(steps):
        batch = train[torch.randperm(len(train))[:20]]
        loss = ca.relative_l2(model(batch.inputs), batch.targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if precondition and step % 40 == 0:
            optimiser.refresh(batch.inputs)
        history.append(loss.item())
    return history


steps = lesson.pick(smoke=40, laptop=400)
race = {}
for name, precondition in (("Adam", False), ("preconditioned", True)):
    # Each optimiser gets the best of three learning rates.
    tried = [losses(precondition, lr, steps) for lr in (0.003, 0.01, 0.03)]
    race[name] = min(tried, key=lambda history: sum(history[-20:]))

# %%
figure, ax = plots.panels(height=3)
for (name, history), scheme in zip(
    race.items(), ("standard", "auto"), strict=True
):
    ax.semilogy(history, color=plots.colour(scheme), linewidth=1, label=name)
ax.set(xlabel="step", ylabel="training error")
plots.plain_ticks(ax.yaxis)
ax.legend()
lesson.show(
    figure,
    "race",
    alt=(
        "Two falling training curves. The preconditioned one lies"
        " below plain Adam nearly all the way."
    ),
)

# %% [markdown]
# **Figure 10.3.** The same network and the same batches, under two optimisers.
#
# The preconditioned run is lower nearly all the way, so it reaches any given error sooner. The
# preconditioner changes only the path of descent, and not the loss, so it adds no bias.

# %% [markdown]
# ## Mode decay
#
# With few samples, an FNO can memorise them, mostly in the many weights of $M(k)$. The usual cure
# is *weight decay*, which shrinks every weight a little towards zero at each step. That is the
# ridge penalty again, with the same bias.
#
# We know something more useful. Many multipliers change slowly with $k$, like the heat
# equation's $e^{-\nu (2\pi k)^2 T}$. So `auto` fits a curve of a few straight pieces through
# each layer's weights, and shrinks them towards that curve. It pulls hardest on the modes with
# the least energy in the targets, about which the samples say little.
#
# Here is that step alone, applied to a noisy multiplier. The argument `signal` is each mode's
# energy, for which we make up a steeply falling spectrum.

# %%
k = torch.arange(40)
truth = torch.exp(-((k / 14) ** 2))
noisy = truth + 0.1 * torch.randn(40)

# A layer stores (mode, real or imaginary part, in, out).
weight = torch.zeros(40, 2, 1, 1)
weight[:, 0, 0, 0] = noisy
decay = Smoother(ca.ModeSet.box(40), signal=1 / (1 + k) ** 5)
for _ in range(20):
    decay(weight, rate=0.1)

# %%
figure, ax = plots.panels(height=3)
ax.plot(k, truth, color="black", linewidth=1, label="truth")
ax.plot(k, noisy, "x", color="0.5", label="before")
ax.plot(k, weight[:, 0, 0, 0], "o", color=plots.colour("auto"), label="after")
ax.set(xlabel="wavenumber $k$", ylabel="$M(k)$")
ax.legend()
lesson.show(
    figure,
    "mode_decay",
    alt=(
        "Noisy weights scatter around a smooth falling curve. After mode decay"
        " the high modes lie close to the curve, and the large low modes keep"
        " their size."
    ),
)

# %% [markdown]
# **Figure 10.4.** A noisy multiplier, before and after mode decay.
#
# The scatter at high $k$ is gone. The large values at low $k$ have kept their size, where plain
# weight decay would have shrunk them. During training, the pull grows when the validation error
# drifts above the training error, and when the targets are noisy. Otherwise it is off. That
# protects a multiplier that swings quickly with $k$, such as the wave's, which no such curve
# could follow. In `auto`, a weaker pull towards zero acts on the smooth part too.

# %% [markdown]
# ## Symmetries
#
# Look at Burgers' equation in a mirror. Fluid that moved right now moves left, so the mirror
# image of $u(x)$ is $-u(-x)$. The mirrored flow obeys the same equation. Every training pair is
# therefore really two.
#
# `auto` is not told about this. After each epoch it tries some reflections, swaps, shifts and
# changes of sign on the validation set. If the change is a true symmetry, an altered pair is
# just one more unseen example, and the model should do as well on it as on the real ones. If it
# is not, the altered target is the wrong answer, and the error will be far larger.
#
# Once a change has passed this test, `auto` alters a random half of the training samples in that
# way. That gives the network more examples to learn from, at no cost. A small flaw could pass
# the test, so the last quarter of training uses real samples only.

# %%
lesson.say("Our run above found: " + "; ".join(runs["auto"].symmetries) + ".")

# %% [markdown]
# The two mirrors differ only in where they stand, at the middle of the grid or at its first
# point. *Negated* means that the sign changes too. A *shift* slides a sample round the ring. If
# it passes the test, the network has no use for the positions that it was given.

# %% [markdown]
# ## Averaging
#
# A mirror can help once more, after training. There are now two ways to predict. We can give the
# network the input itself. Or we can give it the mirrored input, and mirror its answer back. A
# perfect network would say the same both times. A real one makes different mistakes, and where
# one answer is too high and the other too low, their mean is nearly right. Let us try it by hand,
# on the standard FNO from the start of this notebook.

# %%
model = runs["standard"].model
direct = ca.predict(model, test.inputs)
mirrored = -ca.predict(model, -test.inputs.flip(-1)).flip(-1)
answers = {
    "direct": direct,
    "through the mirror": mirrored,
    "their mean": (direct + mirrored) / 2,
}

# %%
figure, ax = plots.panels(height=3.4)
ax.axhline(0, color="black", linewidth=0.8)
inks = ("0.5", plots.colour("box"), plots.colour("auto"))
for (name, answer), ink in zip(answers.items(), inks, strict=True):
    label = f"{name}: {ca.relative_l2(answer, test.targets):.4f}"
    ax.plot(x, (answer - test.targets)[0, 0], color=ink, label=label)
ax.set(xlabel="position $x$", ylabel="prediction − truth")
plots.legend_below(figure)
lesson.show(
    figure,
    "averaging",
    alt=(
        "Two different wiggly errors on one sample, and their mean, which"
        " runs between them."
    ),
)

# %% [markdown]
# **Figure 10.5.** The errors of two predictions for one sample, and that of their mean. The legend
# gives each one's relative error on the whole test set.
#
# The mean is better than either, and it needed no more training. If the two errors were unrelated
# and of equal size, the mean would have $1/\sqrt{2} \approx 0.7$ times that size. Here they share
# many of their wiggles, so the gain is smaller. The price is that a prediction takes twice as
# long. So `auto` keeps a mirror only if it clearly lowers the validation error.

# %% [markdown]
# ## Layers that multiply
#
# Look at what makes our equations nonlinear. Burgers' equation has the term $u\,u_x$, and a wave
# in a variable medium has $c^2 u_{xx}$. Each is one field *times* another. But the layer of
# [notebook 01](01_fourier_neural_operators.ipynb) can only add fields, and bend the sum with a
# GELU. It has to spend several channels on an imitation of each product.
#
# An identity from school does better:
#
# $$ a\,b = \tfrac14 (a + b)^2 - \tfrac14 (a - b)^2 . $$
#
# A layer can already form $a + b$ and $a - b$. So if it can also *square* them, and then
# subtract, it multiplies exactly. The layers of `auto` therefore take two steps:
#
# $$ z = K v + W v + b, \qquad v \leftarrow \tfrac34 v + O\,\sigma(z) . $$
#
# The first step is the one that you know, with the spectral convolution $K$ and a bias $b$. The
# activation $\sigma$ is a GELU on half of the channels, and $z^2 / 2$ on the rest. The matrix $O$
# then mixes the channels, which lets it subtract one square from another. The term $\tfrac34 v$ is
# a *skip connection*. It hands the earlier fields on, so that later layers can multiply by them
# too. Let us train on the wave with these layers, and with the classical ones.

# %%
waves = ca.generate("variable_wave", n=250, grid=64).split(0.8, 0.2)
brief = {"width": 16, "epochs": lesson.pick(smoke=5, laptop=50)}
layers = {
    "with products": ca.fit(*waves, **brief),
    "classical": ca.fit(*waves, without="products", **brief),
}

# %%
figure, ax = plots.panels(height=3)
for (name, run), colour in zip(
    layers.items(), (plots.colour("auto"), "0.5"), strict=True
):
    errors = run.history.set_index("epoch").val_error
    ax.semilogy(errors, color=colour, label=f"{name}: {errors.min():.3f}")
ax.set(xlabel="epoch", ylabel="validation error")
ax.legend()
lesson.show(
    figure,
    "products",
    alt=(
        "Two falling curves of validation error. The one for layers with"
        " products ends below the one for classical layers."
    ),
)

# %% [markdown]
# **Figure 10.6.** The scheme `auto` on a wave in a variable medium, with each kind of layer.
#
# The gain is modest in this small run, and it depends on the problem. On short runs of Burgers'
# equation, the classical layer can be the better one. Squares also bring a danger, since squaring four times
# turns an input of 100 into $10^{32}$. So beyond $|z| = 8$, our square goes on as a straight line.

# %% [markdown]
# ## Learned coordinates
#
# Suppose that every sample passes through the same patchy material, so that the target is
# $m(x)\,v(x)$ for some fixed pattern $m$. The pattern is not among the inputs. The network knows
# each point's position, but to build a wiggly $m$ out of that takes many layers.
#
# So `auto` adds four more input channels, which are the same for every sample. Their Fourier
# coefficients are weights, which start at zero and are trained like any others. Will they find
# the pattern? We never show it to the network. Afterwards, we ask least squares for the mix of
# the four channels that is closest to it.

# %%
pattern = 1 + 0.5 * torch.sin(10 * torch.pi * x) * torch.cos(4 * torch.pi * x)
patchy = ca.Pairs(train.inputs, pattern * train.inputs)
learner = ca.fit(patchy, **brief)
with torch.no_grad():
    channels = learner.model.network.learned_coordinates((64,), like=x)
columns = torch.vstack([channels, torch.ones(64)]).T
mix = columns @ torch.linalg.lstsq(columns, pattern[:, None]).solution

# %%
figure, ax = plots.panels(height=2.8)
ax.plot(x, pattern, color="black", linewidth=1, label="the hidden pattern")
ax.plot(x, mix, "o", color=plots.colour("auto"), label="learned channels")
ax.set(xlabel="position $x$", ylabel="$m(x)$")
plots.legend_below(figure)
lesson.show(
    figure,
    "learned_coordinates",
    alt="Dots for the learned channels follow the wiggles of the pattern.",
)

# %% [markdown]
# **Figure 10.7.** A pattern that the network never saw, and the best mix of its learned channels.
#
# The network has found the main peaks and dips of the material from its effect alone. A layer with
# products can then multiply the input by it. The match need not be exact, because the layers can
# still bend these channels and combine them with the position.

# %% [markdown]
# ## A fair test
#
# One run on one problem is not evidence. We fixed a suite of eight nonlinear problems, all built
# from the equations of [notebook 02](02_datasets.ipynb).
#
# | Problem | What it is |
# |---|---|
# | burgers | Burgers' equation |
# | variable_wave | a wave in a variable medium |
# | band-pass | the same, with only the wavenumbers 16 to 24 in the starting wave |
# | noisy outputs | Burgers, with 15% noise on the training targets |
# | noisy sensors | Burgers, with the input seen through three noisy sensors |
# | darcy | Darcy flow, in 2D |
# | navier_stokes | Navier-Stokes, in 2D |
# | oblique flow | the same without stirring, from a start that is stretched along a diagonal |
#
# There are two baselines, with the same width and number of epochs as `auto`. One is the
# `standard` FNO. The other is the `incremental` FNO, a published rival that starts with a small
# box and grows it during training.
#
# It is easy to beat a badly tuned baseline. So for each problem we tried several boxes and
# learning rates for each baseline, and kept the setting with the lowest *validation* error. Where
# the best one lay at the edge of our table, we went on in that direction until the error rose
# again. In 2D, `auto` takes batches of 10 samples instead of 20, so there the baselines could
# choose those too. The figure shows the search for one problem.

# %%
tuning = lesson.full_size("tuning")
tried = tuning[
    (tuning.problem == "variable_wave") & tuning.arm.str.startswith("standard")
]
settings = tried.arm.str.extract(r"box (?P<box>\d+), lr (?P<rate>.+)").astype(
    {"box": int, "rate": float}
)
errors = settings.assign(error=tried.val_error.map(min)).pivot(
    index="box", columns="rate", values="error"
)

# %%
figure, ax = plots.panels(height=3)
sns.heatmap(errors, annot=True, fmt=".3f", cmap="Blues", cbar=False, ax=ax)
ax.set(xlabel="learning rate", ylabel="modes in the box")
lesson.show(
    figure,
    "tuning",
    alt=(
        "A table of validation errors, shaded by size. The error falls steeply"
        " as the box grows and depends less on the learning rate. Two cells"
        " beyond the best one have larger errors again."
    ),
)

# %% [markdown]
# **Figure 10.8.** The standard FNO's validation error on `variable_wave`. We did not try the
# settings that are blank.
#
# The box matters a great deal, so tuning was worth the trouble. Of the first 16 settings, the best
# lay in a corner, with 48 modes and a rate of 0.02. A larger box and a larger rate are both worse,
# so the search stopped there.
#
# `auto` uses one setting for all eight problems. We did develop it on these same equations, with
# other samples, and one of its rules was designed for the problem with noisy outputs. On a new
# equation it may gain less.

# %%
suite = lesson.full_size("recipe")
main = suite[suite.arm.isin(["standard", "incremental", "auto"])]

# %%
lesson.show(
    plots.ratios(statistics.paired(main), "standard"),
    "ratios",
    alt=(
        "Error ratios on eight problems. The scheme auto lies between about"
        " 0.15 and 0.3 on five of them, near 0.6 on Darcy, near 0.7 on noisy"
        " outputs and near 1 on noisy sensors. The incremental FNO is mostly"
        " near or above 1."
    ),
)

# %% [markdown]
# **Figure 10.9.** Test error as a ratio to the tuned standard FNO's. Left of the line is better.
# Each bar shows how far the luck of the seeds could have moved its dot. It is a *95% interval*,
# which [notebook 11](11_full_study.ipynb) explains.
#
# On five problems, `auto` has a third of the error or less. It gains less on Darcy flow and with
# noisy outputs, and nothing with noisy sensors. Is that the recipe's fault?

# %% [markdown]
# ## How much error is left?
#
# A recipe can only remove error that is the network's fault. Behind noisy sensors, many different
# inputs give the same readings, and each has its own solution. No method can tell which was the
# true one, so its best guess is their mean. The error of that guess is a *floor*. Darcy flow has
# one too, because the input does not show where the medium's edges run between the grid points.
#
# We know the equations, so we can estimate both floors. We draw other inputs that would look the
# same, and solve the equation for each. That is the work of `benchmarks/floors.py`.

# %%
(floors,) = lesson.benchmark("floors")["tables"].values()
errors = main.groupby(["problem", "arm"]).test_error.mean()
for row in floors:
    if (problem := row["problem"]) != "noisy outputs":
        lesson.say(
            f"On {problem}, the floor is about {row['error']:.3f}. The tuned"
            f" FNO has {errors[problem, 'standard']:.3f}, and `auto` has"
            f" {errors[problem, 'auto']:.3f}."
        )

# %% [markdown]
# So with noisy sensors there was next to nothing to win. Noise on the *targets* is different. It
# averages out over the samples and sets no floor, so a better recipe could still gain there.

# %% [markdown]
# ## Is it just more work?
#
# An epoch of `auto` takes longer than a plain one, and it often keeps more modes. So two more
# arms hold it back. *Equal time* cuts its epochs so that it takes about as long as the tuned
# FNO. *A third of the size* limits it to about as many modes as that FNO's box, and narrows it
# until it has a third of that FNO's spectral weights.

# %%
networks = suite[suite.arm != "ridge"]
lesson.show(
    plots.against(networks, "seconds"),
    "seconds",
    alt=(
        "Error ratio against time ratio. The scheme auto takes about twice as"
        " long for about a third of the error. In equal time it has a little"
        " over half of the error. The smaller model lies between the two."
    ),
)

# %% [markdown]
# **Figure 10.10.** Error against training time, both as ratios to the tuned FNO. A dot is one
# problem, and a diamond is an arm's average.
#
# The arm with equal time lies near the vertical line and well below the horizontal one. So part of
# the gain was bought with time, but the error still nearly halves at equal cost. We average ratios
# by the *geometric mean*, for a reason that [notebook 11](11_full_study.ipynb) explains.

# %%
for row in statistics.overall(networks, "standard").itertuples():
    lesson.say(
        f"`{row.arm}` has {row.ratio:.3f} times the tuned FNO's error, with a"
        f" 95% interval of {row.low:.3f} to {row.high:.3f}."
    )

# %% [markdown]
# ## Which part does the work?
#
# To find out, we remove one part at a time and see how much the error rises. Such an experiment
# is called an *ablation*. Without selection, `auto` uses the tuned FNO's box. We also remove a
# small rule that we have not met, `noise_rate`. It lowers the learning rate when the targets are
# very noisy, so that the steps do not chase the noise. It acts on only one of these problems.
#
# In these stored trials, `auto` has the first five parts and the classical network. So they do not
# measure the last three parts.

# %%
ablation = lesson.full_size("ablation")

# %%
lesson.show(
    plots.ratios_by_arm(statistics.paired(ablation), "auto"),
    "ablation",
    alt=(
        "Removing the preconditioner raises the mean error the most, then"
        " removing the symmetries. Three other parts raise it a little, and"
        " removing selection does not raise it."
    ),
)

# %% [markdown]
# **Figure 10.11.** How much the error rises when one part is removed. This study has one seed, so
# trust only the diamonds and the large effects.
#
# **Of these parts, the preconditioner and the symmetries matter most.** Selection does not lower
# the error: the tuned box is about as good as the chosen set on every problem. What selection
# saves is the tuning. The baseline needed 13 to 20 training runs for each problem to find its
# setting.

# %% [markdown]
# ## Beside published errors
#
# Our suite is small. As a last check, we ran `auto` once at the sizes of the original FNO
# paper. That paper reports an error of 0.0108 on Darcy flow, and of 0.0149 on Burgers' equation,
# or 0.0018 in a later version. The best error on Darcy flow that we know of is 0.0049.

# %%
published = lesson.full_size("published").set_index("problem").test_error
lesson.say(
    f"`auto` reaches {published.darcy:.4f} on Darcy flow, and"
    f" {published.burgers:.5f} on Burgers' equation."
)

# %% [markdown]
# The comparison is rough, because we generated our own data from the paper's equations and did
# not use its files. The [results page](../docs/results.md) has the full tables.

# %% [markdown]
# ## Summary
#
# - The scheme `auto` combines selection, a ridge branch, a preconditioner, mode decay and
#   symmetries. The first four grow out of the write-up's ideas.
# - Its layers can also multiply fields, it learns patterns that all samples share, and it averages
#   its predictions over mirrors.
# - It has about a third of the error of a tuned FNO on our suite, and a little over half in equal
#   time.
# - It gains less on noisy data. With noisy inputs, no method could gain much.
# - Before you believe a comparison, ask how hard the baseline was tuned, and what each side cost.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: the right mirror
#
# Our mirror stood in the middle of the grid. Write the mirror image of a Burgers field about its
# *first* point, which must stay where it is. `u.roll(1, -1)` moves every point one place round the
# ring. The check gives the solver the mirrored input, and compares its answer with the mirrored
# target.


# %% tags=["exercise"]
def mirror(u):
    return TODO


def is_a_symmetry(answer):
    solved = Burgers().solve(answer(test.inputs[:5]).double())
    error = ca.relative_l2(solved, answer(test.targets[:5]))
    print(f"the two differ by {error:.4f}")
    ramp = torch.arange(64.0)[None, None]
    places = answer(ramp).abs()
    return error < 0.01 and torch.equal(places, -ramp % 64)


check_1 = checker(
    is_a_symmetry, hint="Where does flip put point 0? What of the sign?"
)
check_1(mirror)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# Replace $u(x)$ by $-u(-x)$, and all three terms of Burgers' equation change sign together, so
# the equation still holds. With $u(-x)$ alone, only the term $u u_x$ changes sign, and the fronts
# form on the wrong side. Flipping sends the first point to the end, and the roll brings it back.


# %% tags=["solution"]
def mirror(u):
    return -u.flip(-1).roll(1, -1)


check_1(mirror)

# %% [markdown]
# ### Exercise 2: why turn the weights?
#
# Scaling each weight, as Adam does, turns a Hessian $H$ into $DHD$ for a diagonal matrix $D$. The
# matrix below has a diagonal valley, and a condition number of 199. What is the lowest condition
# number that any such scaling can reach?

# %% tags=["exercise"]
lowest = TODO  # a number

valley = torch.tensor([[1.0, 0.99], [0.99, 1.0]], dtype=torch.float64)
scalings = [
    torch.tensor([1, d]).double().diag() for d in torch.logspace(-2, 2, 201)
]
best = min(torch.linalg.cond(D @ valley @ D) for D in scalings)
check_2 = checker(
    lambda answer: abs(answer / best - 1) < 0.1,
    hint="Swapping the two weights leaves this Hessian as it is.",
)
check_2(lowest)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# No scaling helps at all. The two weights play the same role, so the best scaling treats them
# alike, and that changes nothing. Turn to the eigenvectors first, and the Hessian is diagonal. A
# scaling can then make it perfectly round.

# %% tags=["solution"]
values, vectors = torch.linalg.eigh(valley)
turn_and_scale = vectors / values.sqrt()
rounded = turn_and_scale.T @ valley @ turn_and_scale
print(
    f"scaled: {best:.0f}; turned and scaled: {torch.linalg.cond(rounded):.0f}"
)
check_2(199)

# %% [markdown]
# ### Exercise 3: your own ablation
#
# `ca.fit(train, val, without=part, **options)` switches off one part of `auto`. Return the lowest
# validation error of such a run. The check tries `"preconditioner"` and `"symmetries"`. Which do
# you expect to matter more, with only 100 samples?


# %% tags=["exercise"]
def error_without(part):
    return TODO  # run.history.val_error has a value for each epoch


def is_an_ablation(answer):
    whole = runs["auto"].history.val_error.min()
    ratios = {
        part: answer(part) / whole for part in ("preconditioner", "symmetries")
    }
    for part, ratio in ratios.items():
        print(f"without {part}: {ratio:.2f} times the error")
    return len(set(ratios.values())) == 2 and all(
        0.5 < r < 20 for r in ratios.values()
    )


check_3 = checker(
    is_an_ablation, hint="Pass `part` on to `ca.fit`, and take `.min()`."
)
check_3(error_without)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# On this one seed, both parts help, and by too similar an amount for us to rank them. In
# general, symmetries matter most when samples are scarce, since they supply more. The
# preconditioner matters most when the network has not yet fitted the samples that it has. Try
# other sizes of training set, and see the balance shift.


# %% tags=["solution"]
def error_without(part):
    return ca.fit(train, val, without=part, **options).history.val_error.min()


check_3(error_without)

# %% [markdown]
# ## Where to go next
#
# [Notebook 11](11_full_study.ipynb) returns to the write-up and weighs its claims. The
# preconditioner is a form of SOAP, by N. Vyas and others,
# [arXiv:2409.11321](https://arxiv.org/abs/2409.11321). Our incremental FNO is a small version of
# the idea in [arXiv:2211.15188](https://arxiv.org/abs/2211.15188), and not its authors' code.
