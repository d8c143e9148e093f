# %% [markdown]
# # 12 · Your own data
#
# Real data does not come from `ca.generate`. It comes in a file, with its axes in some order that
# nobody wrote down, and with a few blemishes. This notebook goes from such a file to a trained
# model, with three commands: `cafno analyze`, `cafno fit` and `cafno predict`. We learn them on a
# small simulation, where we know the truth. Then we use them on real measurements of the ocean,
# and make a forecast.
#
# **You need** [notebook 01](01_fourier_neural_operators.ipynb) to
# [notebook 03](03_regression_per_mode.ipynb). **It runs** in about a minute on two cores, with
# the example files.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.
#
# Read it once with the example. Then, to follow along on your own file, set three values in the
# next cell.
#
# - `path` is the full path of your file.
# - `layout` holds the options that say how to read it, such as
#   `{"inputs": "coeff", "targets": "sol"}`. The [data page](../docs/data.md) explains them, and
#   has recipes for published datasets.
# - `new_path` may name a second file with the same layout, to predict on.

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
import iris_sample_data
import numpy as np
import pandas as pd
import torch
import xarray as xr

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.cli import main
from cafno_utils.plots.report import report
from cafno_utils.spectral.diagnosis import diagnose
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("12", profile)

# %% [markdown]
# You would normally type the commands in a terminal. The helper below runs one from Python, and
# prints what you would have typed. We work in a temporary folder, which is deleted when the
# kernel stops. To keep a model, give its `out` option a full path.

# %%
scratch = tempfile.TemporaryDirectory()
os.chdir(scratch.name)


def cafno(*arguments, **options):
    """Run a command. The keyword a_b=c becomes the option --a-b=c."""
    flags = [
        f"--{name.replace('_', '-')}={value}"
        for name, value in options.items()
        if value != ""
    ]
    print("$ cafno", *arguments, *flags)
    with redirect_stderr(sys.stdout):
        return main([*arguments, *flags])  # 0 if it succeeded


# %% [markdown]
# ## A file as people save them
#
# Our example holds runs of Burgers' equation in an HDF5 file, a common format that stores arrays
# by name. They form one array whose axes are (run, time, position). We give it two common
# blemishes. Its grid includes both ends of the ring, so the last point of every field repeats
# the first. And five runs have been saved twice.


# %%
def write_example(name, runs, points, seed, twice=0):
    pairs = ca.generate("burgers", n=runs, grid=points, seed=seed)
    u = torch.cat([pairs.inputs, pairs.targets], dim=1).numpy()  # two times
    u = np.concatenate([u, u[:twice]])
    with h5py.File(name, "w") as file:
        file["u"] = np.concatenate([u, u[..., :1]], axis=-1)
        file["x"] = np.linspace(0, 1, points + 1)


write_example(
    "burgers.h5",
    lesson.pick(smoke=120, laptop=600),
    points=64,
    seed=0,
    twice=5,
)
write_example("finer.h5", 40, points=256, seed=1)
if not path:
    path, new_path = "burgers.h5", "finer.h5"
    layout = {"axes": "ntx", "input_time": 0, "target_time": -1}

# %% [markdown]
# An array does not say what its axes mean. Let us see what happens if we do not say either.

# %%
assert cafno("analyze", "finer.h5") == 1  # it stops, and explains why

# %% [markdown]
# The command refuses to guess, and suggests a reading. The option `--axes=ntx` names the axes
# with a letter each: `n` for the samples, `t` for time and `x` for position. Other files may
# need `y` and `z` too, and `c` for channels. Two more options pick the first time as the input,
# and the last as the target. That is the example's `layout`.

# %% [markdown]
# ## Step 1: look before you train
#
# `cafno analyze` runs the analysis of [notebook 03](03_regression_per_mode.ipynb) on the file. It
# reads a batch at a time, so the file need not fit in memory.

# %%
assert cafno("analyze", path, **layout) == 0

# %% [markdown]
# Check the first lines, which say what was read. If the number of samples or the grid is not
# what you expect, nothing below them is right. Then read the warnings. In the example, both
# blemishes have been found. The lines in between summarise the spectrum.
#
# - `keep` is the set that the selection rule `"auto"` chooses.
# - `n_modes` is for users of neuraloperator, another FNO library. It is the size to ask that
#   library for, which counts $k$ and $-k$ separately.
# - `floor` is the error of cutting the targets down to the kept set, and then to their 1, 4 or
#   16 strongest modes. It is not the noise floor, and a network can beat it, since its
#   activations make further modes.
# - `noise`, `ridge` and `kappa` are the noise, the linear fit and the condition number of
#   [notebook 03](03_regression_per_mode.ipynb). *Variance* is the energy that is left once the
#   average sample has been subtracted.
#
# Does one repeated point really matter? The Fourier transform joins the end of a field to its
# start, so the repeat makes a short flat stretch there, with a corner at each end. Corners need
# many modes, as [notebook 00](00_fourier_primer.ipynb) showed.
#
# In Python, `ca.load` reads a file into pairs, and `ca.stream` reads it a batch at a time. Both
# take the same options as the commands. The function `diagnose` gives the command's findings. We
# use it to drop any repeated point, and compare the spectra.

# %%
before = diagnose(ca.stream(path, **layout))
repeated = [
    axis
    for axis, kind in before.boundaries.items()
    if kind == "repeated endpoint"
]
layout["drop_endpoint"] = layout.get("drop_endpoint", "") + "".join(repeated)

data = ca.load(path, **layout)
after = diagnose(data)

# %%
figure, ax = plots.panels()
for name, found in (("as saved", before), ("repeat dropped", after)):
    k = found.spectrum.wavenumbers.double().norm(dim=1)
    ax.semilogy(
        k[1:],
        found.share[1:],
        ".",
        label=f"{name}: {len(found.modes)} modes kept",
    )
ax.set(xlabel="wavenumber $|k|$", ylabel="share of energy", ylim=(1e-10, 2))
ax.legend()
lesson.show(
    figure,
    "endpoint",
    alt=(
        "Two spectra agree at low wavenumbers. As saved, the spectrum then"
        " levels off, while with the repeated point dropped it keeps falling."
    ),
)

# %% [markdown]
# **Figure 12.1.** The spectrum of the targets, with and without the repeated point.
#
# In the example, the one extra point gives the spectrum a false tail, and the selection rule
# spends modes on it. `cafno fit` drops such a point by itself. (If your file has no repeated
# point, the two spectra are the same.)

# %% [markdown]
# ## Step 2: read the report
#
# The option `--report FILE` puts the findings and their evidence on one page, to keep beside your
# data.

# %%
lesson.show(
    report(after, os.path.basename(path)),
    "report",
    alt=(
        "A page with a text summary and six panels: the spectrum, the kept"
        " set, the error of truncation, the share that a linear fit explains,"
        " the conditioning, and a target at the edge of the domain."
    ),
)

# %% [markdown]
# **Figure 12.2.** The one-page report.
#
# Take the panels in order.
#
# 1. **Spectrum.** Once the blemishes are gone, a flat tail is noise. Ours keeps falling, so it
#    is weak signal. The orange line is the most noise that a mode could hold. (The `noise` line
#    of the text adds up all the modes, and never shows less than 0.01%.)
# 2. **The kept set.** These are the modes of the selection rule `"auto"`. Gaps, arms or a tilt
#    are shapes for which a box would need extra modes.
# 3. **Error of truncation.** This is the error of a model that is perfect on the kept modes and
#    zero on the rest. Where the two curves coincide, choosing gains nothing over a box. Ours are
#    just one mode apart, because the box starts with the empty $k = 0$.
# 4. **Ridge alone.** Modes near 1 are explained by the linear fit of
#    [notebook 03](03_regression_per_mode.ipynb). Modes near 0 need the network, or are noise.
# 5. **Conditioning.** With one input channel, $\kappa = 1$. The orange dashes are the rank, on
#    the right-hand axis. A rank of 0 means that the inputs have nothing at that mode.
# 6. **The edge.** A jump or a corner in the middle of this panel means that the data is not
#    periodic.

# %% [markdown]
# ## Step 3: train
#
# `cafno fit` sets aside a validation set and a test set, and keeps all the copies of a sample on
# the same side of that split. It then trains with the recommended scheme of
# [notebook 10](10_recommended_recipe.ipynb). No command replaces an existing file unless you
# give `--force`. We give it so that you can run the cell twice.

# %%
epochs = lesson.pick(smoke=5, laptop=40)
assert (
    cafno(
        "fit",
        path,
        "--force",
        out="model.safetensors",
        epochs=epochs,
        **layout,
    )
    == 0
)

# %% [markdown]
# An error means little on its own, so the command prints two more. The *mean field* always
# predicts the average target, and any model must beat it. *Ridge alone* is the linear fit, which
# takes a moment to compute. A network is worth its cost only if it beats that too. When the target
# is a later state of the input, as here, the command also scores *no change*, which just returns
# the input.
#
# The line `channel` guards against a trap. Air pressure is about 101,325 Pa everywhere, so even a
# useless prediction of it has a tiny relative error. This line measures each channel's error
# against how much that channel *varies* from sample to sample. There, useless means 1.

# %% [markdown]
# ## Step 4: predict
#
# The model file holds the modes, the weights and the scaling, so `cafno predict` needs nothing
# else. The example's second file has new samples, on a grid four times finer. The model predicts
# on its training grid, and interpolates the result to the finer one. If you gave no
# `new_path`, this step uses your first file again, and its score then includes the training
# samples.

# %%
new_path = new_path or path
assert (
    cafno(
        "predict",
        "model.safetensors",
        new_path,
        "--force",
        out="u.npy",
        **layout,
    )
    == 0
)

# %% [markdown]
# An average can hide a few bad samples, so always look at the worst one.

# %%
new = ca.load(new_path, **layout)
predicted = torch.from_numpy(np.load("u.npy"))
errors = (predicted - new.targets).flatten(1).norm(
    dim=1
) / new.targets.flatten(1).norm(dim=1)
worst = errors.argmax()
lesson.say(
    f"The median error is {errors.median():.2g}, and the worst is"
    f" {errors[worst]:.2g}."
)

# %%
fields = [f[worst, 0] for f in (new.inputs, new.targets, predicted)]
if len(new.grid) == 3:  # draw a slice through the middle
    fields = [f[..., f.shape[-1] // 2] for f in fields]
if len(new.grid) > 1:
    figure = plots.prediction(*fields)
else:
    figure, (top, bottom) = plots.panels(rows=2, height=2.3, sharex=True)
    top.plot(fields[0], color="0.75", label="input")
    top.plot(fields[1], linewidth=3, label="truth")
    top.plot(fields[2], "--", label="prediction")
    bottom.plot(fields[2] - fields[1], color="black")
    bottom.set(xlabel="grid point", ylabel="prediction − truth")
    plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "worst",
    alt=(
        "Even for the worst sample, the prediction lies on the truth. The"
        " panel below shows their small difference."
    ),
)

# %% [markdown]
# **Figure 12.3.** The sample with the largest relative error.
#
# Look at where the error gathers. Error at the edges points to the boundary, and error at steep
# fronts suggests that more modes could help. In the example it is at the front, but it is so
# small that the prediction still lies on the truth. [Notebook 14](14_where_fnos_fail.ipynb)
# shows what each kind of failure looks like.

# %% [markdown]
# ## Real measurements: the temperature of the sea
#
# Our second file holds the monthly mean temperature of the sea's surface, in a band round the
# equator, from April 2006 to September 2010. It is part of the Met Office's OSTIA analysis of
# satellite and ship measurements, and it comes with the package `iris-sample-data`. (© British
# Crown copyright, used under the
# [Open Government Licence](https://www.nationalarchives.gov.uk/doc/open-government-licence).)
#
# The format is NetCDF, which is the standard for weather and climate. Unlike a plain array, such
# a file *names* its axes, and gives the coordinates along each. The library xarray reads it. We
# keep every third point, so that training takes only seconds.

# %%
whole = xr.load_dataset(f"{iris_sample_data.path}/ostia_monthly.nc")
thinned = whole.surface_temperature.thin(latitude=3, longitude=3)
sea = thinned.reset_coords(drop=True).drop_encoding().rename("sst")
print(dict(sea.sizes), "in", sea.units)

figure, ax = plots.panels(height=2.2)
sea.isel(time=0).plot(ax=ax, cbar_kwargs={"label": "kelvin"})
ax.set(title="April 2006", xlabel="degrees east", ylabel="degrees north")
lesson.show(
    figure,
    "sea",
    alt=(
        "A strip of sea temperatures round the equator. It is warmest near"
        " Indonesia and coolest in the eastern Pacific. Land is blank."
    ),
)

# %% [markdown]
# **Figure 12.4.** The first month. The blank parts are Africa, Indonesia and South America.
#
# This data is harder than ours in three ways. Land has no sea temperature, so some points are
# *missing*. The strip wraps round in longitude, but not in latitude. And there is just one run,
# of 54 months, because there is just one Earth. `cafno fit` sees to the first two by itself.
# Nothing can cure the third.
#
# We want a model that takes this month to the next. A fair test of a forecast must lie in the
# future, so we hide the last year. The year before it will be our validation set, since a whole
# year covers all the seasons. That leaves 30 months to train on.

# %%
past, future = sea.isel(time=slice(-12)), sea.isel(time=slice(-12, None))
past[:-12].to_netcdf("early.nc")
past[-12:].to_netcdf("late.nc")

months = {"input_time": 0, "target_time": 1, "slide": 1, "val": "late.nc"}
settings = {
    "sea": {"width": 16, "epochs": lesson.pick(smoke=3, laptop=50)},
    "linear": {"scheme": "ridge"},
}
for name, options in settings.items():
    status = cafno(
        "fit", "early.nc", "--force", "--quiet", out=name, **months, **options
    )
    assert status == 0

# %% [markdown]
# No `--axes` was needed, since the file names them. The options take month 0 as an input and
# month 1 as its target, and then *slide* that pair along the run, one month at a time. The second
# command saves the ridge fit alone, as a rival.
#
# The relative errors look tiny, but that is the trap which we met above: every value is close to
# 300 K. Judge them beside each other, and read the line `channel`.
#
# There is also a new table. The model's output is a temperature field, just like its input, so we
# can feed it back in and get the month after. Repeating this is a *rollout*. The table gives the
# error after each step, on the few months that the command held out for its test.
#
# ## From the model to a forecast
#
# The option `--steps` makes a rollout. We start from the last month of the past, and go on for a
# year. Because the output is a NetCDF file too, it gets its coordinates, and its dates.

# %%
forecasts = {}
for name, label in (("sea", "error"), ("linear", "ridge")):
    options = {"input_time": -1, "steps": 12, "out": f"{name}.nc"}
    assert (
        cafno("predict", name, "late.nc", "--force", "--quiet", **options) == 0
    )
    forecasts[label] = xr.load_dataset(f"{name}.nc").sst.values[1:]

# %% [markdown]
# The first entry of a rollout is its start, which we have just left out. Two more forecasts need
# no model at all. One says that nothing changes. The other knows about the seasons: it predicts
# the average of the same calendar month in the past. We measure all four in kelvin.

# %%
seasons = past.groupby("time.month").mean()
forecasts["no_change"] = past.values[-1]
forecasts["the usual for that month"] = seasons.sel(
    month=future.time.dt.month
).values

misses = pd.DataFrame(
    {
        label: np.sqrt(np.nanmean((guess - future.values) ** 2, axis=(1, 2)))
        for label, guess in forecasts.items()
    },
    index=range(1, 13),
)
figure, ax = plots.panels()
plots.error_by_step(misses, ax)
ax.set(xlabel="months ahead", ylabel="RMS error (kelvin)", yscale="linear")
ax.set_ylim(bottom=0)
plots.legend_below(figure)
lesson.show(
    figure,
    "forecast",
    alt=(
        "The errors of four forecasts over twelve months. All are of the order"
        " of one kelvin, and they change with the seasons."
    ),
)

# %% [markdown]
# **Figure 12.5.** The error of each forecast, for the year that no model has seen.

# %%
mean = misses.mean()
lesson.say(
    f"Over the year, the model misses by {mean['error']:.2f} K on average."
    f" Ridge alone misses by {mean['ridge']:.2f} K, no change by"
    f" {mean['no_change']:.2f} K, and the usual for the month by"
    f" {mean.iloc[-1]:.2f} K."
)

# %% [markdown]
# Read the figure from left to right. For the first month or two, the latest state is the best
# guide, and the three forecasts that start from it lead. By spring the seasons have moved on, and
# "no change" is badly wrong. The model does a little better than that, so it has learned
# something. But in the middle months, it loses clearly to a simple table of averages.
#
# That should not surprise us. The model saw each season only twice, and nobody told it the date.
# It is also just one forecast, of one year, so the small gaps between the curves prove little.
# The lesson is in the black curve: had we compared only with ridge and no change, we would have
# claimed a success. **Look for the strongest simple rival that your subject has.**
#
# In Python, `ca.rollout(model, state, steps)` does the same for a tensor, or for an xarray
# dataset.

# %% [markdown]
# ## Summary
#
# - Check how a file was read, and heed the warnings, before you believe a spectrum.
# - One pass over the data tells you which modes it needs, and how much of it is linear.
# - Judge a test error beside those of the mean field and the ridge fit, and look at the worst
#   sample.
# - A model of steps in time must be judged by its rollouts, on a later time than it was trained
#   on, and beside forecasts that need no model.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: name the axes
#
# The file `mystery.npy` holds one array of shape (32, 5, 60). It has 60 runs, each saved at 5
# times on 32 points. Give the value of `axes` that reads it.

# %% tags=["exercise"]
axes = TODO  # three letters

np.save("mystery.npy", np.random.default_rng(0).random((32, 5, 60)))


def reads_it(answer):
    pairs = ca.load("mystery.npy", axes=answer, input_time=0, target_time=-1)
    return pairs.inputs.shape == (60, 1, 32)


check_1 = checker(
    reads_it, hint="One letter for each axis, in the order of the shape."
)
check_1(axes)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# The axes are position, time and run, in that order, which is `"xtn"`. Programs written in MATLAB
# or Fortran often store their axes this way round.

# %% tags=["solution"]
check_1("xtn")

# %% [markdown]
# ### Exercise 2: noise and the number of modes
#
# We add 30% noise to the targets of Burgers' equation. Will the selection rule `"auto"` keep more
# modes than on clean data, or fewer?

# %% tags=["exercise"]
answer = TODO  # "more" or "fewer"

spectra = [
    ca.analyze(ca.generate("burgers", n=120, grid=64, output_noise=noise))
    for noise in (0, 0.3)
]
clean, noisy = (len(ca.select(spectrum, rule="auto")) for spectrum in spectra)
check_2 = checker(
    lambda answer: answer.lower() == ("more" if noisy > clean else "fewer"),
    hint="What happens to a weak mode when the noise floor rises?",
)
check_2(answer)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# Fewer. The weak modes sink below the noise floor, where nothing can be learned about them. A
# rule that counts energy does the opposite, because noise has energy too.

# %% tags=["solution"]
by_energy = [len(ca.select(s, rule="energy", eta=0.99)) for s in spectra]
print(f'rule "auto":   {clean} modes when clean, {noisy} when noisy')
print(
    f'rule "energy": {by_energy[0]} modes when clean, {by_energy[1]} when'
    " noisy"
)
check_2("fewer")

# %% [markdown]
# ### Exercise 3: find a leak
#
# You have one long run, and cut it into pairs that are one time step apart. If you shuffle those
# pairs and split them, one pair's target may be in the training set while the same field is an
# input in the test set. In the file below, every value equals its own time step. The option
# `slide=1` cuts it into such pairs, moving on by one step each time. Count the time steps that
# appear on both sides of a split. The check then tries your function on a plain shuffle, and on
# the split that `ca.load` prepares.


# %% tags=["exercise"]
def shared_steps(train, test):
    seen = torch.cat([train.inputs, train.targets]).unique()
    return TODO  # `torch.isin` will help


np.save("run.npy", np.tile(np.arange(100.0), (16, 1)))  # (position, time)
careful = ca.load("run.npy", axes="xt", input_time=0, target_time=1, slide=1)
order = torch.randperm(
    len(careful), generator=torch.Generator().manual_seed(0)
)
shuffled = careful[order[20:]], careful[order[:20]]


def counts_leaks(answer):
    print("shuffled:", answer(*shuffled), "steps shared")
    print("by ca.load:", answer(*careful.split(0.8, 0.2)), "steps shared")
    early, late = careful[:3], careful[2:5]
    return answer(early, late) == answer(late, early) == 2


check_3 = checker(
    counts_leaks, hint="Collect the test set's steps just as for `seen`."
)
check_3(shared_steps)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# A plain shuffle shares many steps, so its test set is not really new. `ca.load` knows that these
# pairs came from one run. It groups them into blocks of time, leaves out the pairs that would
# join two blocks, and never splits a block. If you cut the run yourself before saving, `split`
# finds the frames that your pairs share, and does the same.


# %% tags=["solution"]
def shared_steps(train, test):
    seen = torch.cat([train.inputs, train.targets]).unique()
    tested = torch.cat([test.inputs, test.targets]).unique()
    return int(torch.isin(tested, seen).sum())


check_3(shared_steps)

# %% [markdown]
# ## Where to go next
#
# The [commands page](../docs/commands.md) lists every option.
# [Notebook 13](13_fast_kernels.ipynb) explains how the package makes training fast.
