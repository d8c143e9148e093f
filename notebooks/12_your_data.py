# %% [markdown]
# # 12 · Your own data
#
# **Question.** Given a file of inputs and solutions, how many Fourier modes should an FNO keep,
# which ones, and how good is the model that results?
#
# **Prerequisites.** Notebooks 01 and 03.
# **Run time.** Under a minute on two cores, with the example file.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository that
# the notebook came from in place of `URL`, and then restart the kernel.
#
# Three commands answer it: `cafno analyze`, `cafno fit` and `cafno predict`. To follow along on
# your own file, set `path` below, and put the options that it needs in `layout`, for example
# `{"inputs": "coeff", "targets": "sol", "stride": 5}`; `docs/data.md` has recipes for published
# data sets. `new_path` may name a second file of the same layout, on any grid, to predict on. Give
# absolute paths. With none, the notebook writes and reads files of its own.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")
path = ""
new_path = ""
layout = {}

# %%
import sys
import tempfile
from contextlib import redirect_stderr

import h5py
import numpy as np
import torch

import cafno_utils as ca
from cafno_utils.cli import main
from cafno_utils.plots.report import predictions, report
from cafno_utils.spectral.diagnosis import diagnose
from cafno_utils.study.lesson import Lesson

lesson = Lesson("12", profile)
scratch = tempfile.TemporaryDirectory()  # every file that is written here goes with the kernel
os.chdir(scratch.name)


def cafno(*arguments, **options):
    """Run a command as a shell would, with the keyword a_b=c as the option --a-b=c."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    with redirect_stderr(sys.stdout):
        return main([*arguments, *flags])


# %% [markdown]
# ## A file as people save them
#
# The example holds solutions of Burgers' equation as one array, (samples, time, space), as
# PDEBench does. It has two common blemishes. Its grid is `linspace(0, 1, 65)`, so the last point
# of each periodic field repeats the first. And five runs were saved twice.


# %%
def write_example(name, samples, points, seed, twice=0):
    pairs = ca.generate("burgers", samples, grid=(points,), seed=seed)
    u = torch.cat([pairs.inputs, pairs.targets], 1).numpy()  # at t = 0 and t = 1
    u = np.concatenate([u, u[:twice]])
    with h5py.File(name, "w") as file:
        file["u"] = np.concatenate([u, u[..., :1]], -1)
        file["x"] = np.linspace(0, 1, points + 1)


write_example("burgers.h5", lesson.pick(120, 600), points=64, seed=0, twice=5)
write_example("finer.h5", 40, points=256, seed=1)
if not path:
    path, new_path = "burgers.h5", "finer.h5"
    layout = {"axes": "ntx", "input_time": 0, "target_time": -1}

# %% [markdown]
# An array does not say what its axes mean. Without options the first is taken for samples and the
# rest for space. Where that cannot be right, the command stops and suggests a reading.

# %% tags=["nbval-check-output"]
assert cafno("analyze", "finer.h5") == 1

# %% [markdown]
# `--axes ntx` names the axes samples, time and space, and the time options pick the input and the
# target. That is the example's `layout`.
#
# ## Which modes?
#
# `analyze` passes over the file once, a batch at a time, so the file need not fit in memory. It
# prints what it read, and then its verdict.

# %%
assert cafno("analyze", path, **layout) == 0

# %% [markdown]
# Read the warnings first, since they can change every other line. A repeated endpoint puts a kink
# in each field where it wraps round, and a kink has energy at all wavenumbers. `diagnose` gives the
# same verdict in Python; we use it to drop any such point, and look again.

# %%
before = diagnose(ca.stream(path, **layout))
repeated = "".join(axis for axis, kind in before.boundaries.items() if kind == "repeated endpoint")
layout = layout | {"drop_endpoint": layout.get("drop_endpoint", "") + repeated}

data = ca.load(path, **layout)
diagnosis = diagnose(data)
facts = diagnosis.facts()

# %%
if repeated:
    lesson.say(
        f"With the repeated point, `auto` kept {len(before.modes)} modes and truncation cost "
        f"{before.facts()['kept_error_floor']:.2%}. Without it, `auto` keeps {facts['modes']} and "
        f"truncation costs {facts['kept_error_floor']:.2%}."
    )

# %% [markdown]
# ## The error floor, by hand
#
# Take the mean field out of the targets and scale each channel to unit RMS. An output that has only
# the modes in $\mathcal S$ misses all the others, so by Parseval's theorem its relative error is at
# least
#
# $$\varepsilon(\mathcal S) = \Bigg(\frac{\sum_{k \notin \mathcal S} \|Y_k\|^2}
#   {\sum_k \|Y_k\|^2}\Bigg)^{1/2},$$
#
# where $Y_k$ holds mode $k$ of every sample. Truncate the targets themselves and see.

# %%
space = tuple(range(2, data.targets.ndim))
u = data.targets.double() - data.targets.double().mean(0)
u = (u / u.square().mean((0, *space), keepdim=True).sqrt()).nan_to_num()

k = diagnosis.modes.wavenumbers
mask = torch.zeros(data.grid)
mask[tuple(k.T)] = mask[tuple(-k.T)] = 1  # a mode is k and -k together
truncated = torch.fft.ifftn(mask * torch.fft.fftn(u, dim=space), dim=space).real

by_hand = float((truncated - u).norm() / u.norm())
assert abs(by_hand - facts["kept_error_floor"]) < 1e-8

# %% [markdown]
# The floor binds a purely spectral model. An FNO can get under it, because its pointwise path and
# its nonlinearity make modes that the Fourier branch drops. Read it as how much is left to them.
#
# ## The report
#
# `--report FILE` puts the verdict and its evidence on one page.

# %%
lesson.show(report(diagnosis, os.path.basename(path)), "report")

# %%
lesson.say(
    f"Here `auto` keeps {facts['modes']} of {facts['candidates']} modes, and ridge alone explains "
    f"{facts['ridge_explained']:.1%} of the targets' variance. To use neuraloperator instead, ask "
    f"it for `n_modes={diagnosis.n_modes}`."
)

# %% [markdown]
# | Panel | What to look for |
# |---|---|
# | Spectrum | A flat tail on the floor is noise. One that falls through it is weak signal. |
# | The kept set | Holes, arms or a tilt: shapes that a box pays extra for. |
# | Error of truncation | Where the two curves coincide, selection gains nothing over a box. |
# | Ridge alone | Modes near 1 are linear. Those near 0 need the network, or are noise. |
# | Conditioning | With one input channel κ = 1. Rank 0 means that the inputs lack the mode. |
# | The edge | A jump or a kink at 0 means that the data are not periodic. |
#
# ## A model
#
# `fit` holds out a validation set and a test set, keeps copies of a sample on one side of the
# split, and trains with the recommended recipe. It scores two baselines on the same test samples:
# the mean field, which any model must beat, and ridge alone, which a network must beat to be worth
# its cost.

# %%
epochs = lesson.pick(5, 40)
assert cafno("fit", path, "--force", out="model.safetensors", epochs=epochs, **layout) == 0

# %% [markdown]
# The model file holds the modes, the weights and the scaling, so `predict` needs nothing else. The
# example's second file has unseen samples on a grid four times finer. If you gave no `new_path`,
# this is your first file again, and the score includes the training samples.

# %%
new_path = new_path or path
assert cafno("predict", "model.safetensors", new_path, "--force", out="u.npy", **layout) == 0

# %%
new = ca.load(new_path, **layout)
predicted = torch.from_numpy(np.load("u.npy"))
torch.testing.assert_close(predicted, ca.predict(ca.load_model("model.safetensors"), new.inputs))

lesson.show(predictions(new.inputs, predicted, new.targets), "predictions")

# %% [markdown]
# The rows are the samples with the least, the median and the greatest relative error; mind the
# scale of the last column. A mean can hide a few bad samples, and the bottom row shows whether it
# does. Errors that gather at the edge point to the boundary, and errors at steep fronts to too few
# modes.
#
# ## What we learned
#
# - Check how a file was read, and heed the warnings, before believing a spectrum.
# - One pass over the data gives the modes, the cost of dropping the rest and the linear share.
# - A test error means little without the mean field's and ridge's beside it.
#
# ## Exercises
#
# **1. Derive.** A periodic field on $n$ points is saved with its first point repeated, and read as
# $n + 1$ points of one period. What becomes of $\cos 2\pi k x$? Estimate the error of keeping mode
# $k$ alone.

# %% tags=["solution"]
# It now makes k(n + 1)/n periods, δ = k/n too many. The phase error 2πδ(x - ½) has RMS πδ/√3, and
# that much of the wave leaks into other modes.
n, wavenumber = 64, 3
wave = np.cos(2 * np.pi * wavenumber * np.linspace(0, 1, n + 1))
alone = np.fft.irfft(np.fft.rfft(wave) * (np.arange(n // 2 + 1) == wavenumber), n + 1)
leak, estimate = (
    np.linalg.norm(wave - alone) / np.linalg.norm(wave),
    np.pi * wavenumber / n / 3**0.5,
)
assert abs(leak / estimate - 1) < 0.1
print(f"{leak:.1%} leaks; the estimate is {estimate:.1%}")

# %% [markdown]
# **2. Predict, then run.** Add white noise to the targets of the example. Will `auto` keep more
# modes or fewer? And the energy rule at $\eta = 0.99$?

# %% tags=["solution"]
# Fewer for auto, since weak modes sink below the noise floor. More for the energy rule, since noise
# is energy too.
counts = {}
for noise in (0.0, 0.3):
    spectrum = ca.analyze(ca.generate("burgers", 120, grid=(64,), seed=0, output_noise=noise))
    counts[noise] = len(ca.select(spectrum)), len(ca.select(spectrum, "energy", eta=0.99))
    print(f"noise {noise:.0%}: auto keeps {counts[noise][0]}, energy keeps {counts[noise][1]}")
assert counts[0.3][0] < counts[0.0][0] and counts[0.3][1] > counts[0.0][1]

# %% [markdown]
# **3. Code.** You have a single trajectory, stored as (space, time). Cut it into pairs one step
# apart, and show that a split shares no time step between training and test. Does a plain shuffle?

# %% tags=["solution"]
# A shuffle does share steps: one pair's target is the next pair's input. So load groups the pairs
# into blocks of time, and leaves out those that would join two blocks.
np.save("run.npy", np.tile(np.arange(100.0), (16, 1)))  # each value is its own time step
pairs = ca.load("run.npy", axes="xt", input_time=0, target_time=1, slide=1)


def shared_steps(pairs):
    train, test = (torch.cat([p.inputs, p.targets]).unique() for p in pairs.split(0.8, 0.2))
    return int(torch.isin(test, train).sum())


assert shared_steps(pairs) == 0 < shared_steps(ca.Pairs(pairs.inputs, pairs.targets))

# %% [markdown]
# ## References
#
# - `docs/data.md` and `docs/commands.md`: every layout, option and limit.
# - The write-up: [Condition-Aware Fourier Neural
#   Operators](https://dvdkm.cc/posts/cond_aware_fno/).
