# %% [markdown]
# # 13 · Fast kernels
#
# **Question.** An FNO keeps a few hundred of its grid's thousands of modes. Why compute the rest,
# and when is the FFT still the faster way?
#
# **Prerequisites.** Notebook 01. **Run time.** Under a minute on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository that
# the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import time

import pandas as pd
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.kernels.transform import (
    FFT_FLOPS,
    FFTTransform,
    MatrixTransform,
    along,
    matrix_flops,
)
from cafno_utils.study.lesson import Lesson

lesson = Lesson("13", profile)
_ = torch.manual_seed(0)

# %% [markdown]
# ## A transform is a matrix
#
# For one wavenumber, $\hat v(k) = \frac1n \sum_j v_j e^{-2\pi i k j / n}$ is two real dot products,
# with a cosine and with a sine. For $K$ wavenumbers they make a $2K \times n$ matrix $A$. With the
# channels stored last, $A v$ transforms all of them in one matrix product, the operation that
# processors do best. The way back is the transposed matrix.

# %%
n, width = 64, 8
modes = ca.ModeSet([1, 2, 7])
v = torch.randn(1, n, width)  # (samples, grid, channels)

angle = 2 * torch.pi * modes.wavenumbers * torch.arange(n) / n
A = torch.cat([angle.cos(), -angle.sin()]) / n  # 6 x 64
c = A @ v
kept = 2 * n * A.T @ c  # the 2 is for k and -k

v_hat = torch.fft.rfft(v, dim=1, norm="forward")[:, [1, 2, 7]]
assert_close(c, torch.cat([v_hat.real, v_hat.imag], 1))
identity = ca.SpectralConv(width, width, modes)
identity.multiplier = torch.eye(width)
assert_close(kept, identity(v.mT).mT)

# %% [markdown]
# This costs $4K$ floating-point operations (flops) for each value of the field. The FFT costs about
# $2.5 \log_2 n$, which is fewer beyond a handful of modes. But the FFT's flops are slow ones: it
# needs the grid's axis last, so the field is copied there and back, and it writes a whole spectrum
# of which nearly all is thrown away.
#
# In 2D and 3D we contract one axis at a time, with rows only for the wavenumbers that the set uses
# on that axis. The first product shrinks the field, so the others are cheap.
#
# ## The crossover
#
# Time both on your machine: there and back, for a field of 2,048 points and 32 channels.


# %%
def round_trips():
    field, runs = torch.randn(16, 2048, 32), []
    for size in (4, 8, 16, 32, 64, 128, 256) * 5:  # in turns, so that a busy moment hits all alike
        where = (ca.ModeSet.box(size), (2048,), field.dtype, field.device)
        for method, t in (("matrix", MatrixTransform(*where)), ("FFT", FFTTransform(*where))):
            started = time.perf_counter()
            along(t.S, t.synthesise(t.analyse(along(t.A, field))))
            runs.append({"K": size, "method": method, "ms": 1e3 * (time.perf_counter() - started)})
    return runs


live = pd.DataFrame(lesson.remember("round trips", round_trips))
live = live.pivot_table("ms", "K", "method", "min")
committed = pd.DataFrame(lesson.benchmark("crossover")["tables"]["Round trip"])

figure, (left, right) = plots.panels(2, size=(4.6, 3.2))
left.loglog(live[["matrix", "FFT"]], "o-", label=["matrix products", "FFT"])
left.set(xlabel="kept modes $K$", ylabel="milliseconds", title="this run: 2,048 points")
for grid, rows in committed.groupby("grid", sort=False):
    right.loglog(rows.flops, rows["FFT ms"] / rows["matrix ms"], "o-", label=grid)
right.axhline(1, color="black", linestyle=":")
right.set(xlabel="flops per value of the matrix products", ylabel="FFT time / matrix time")
right.set_title("committed: with the gradient")
left.legend()
figure.legend(*right.get_legend_handles_labels(), title="grid", loc="outside right center")
lesson.show(figure, "crossover")
lesson.say(
    f"The package changes to the FFT above {FFT_FLOPS[1]} flops per value in 1D, {FFT_FLOPS[2]} in "
    f"2D and {FFT_FLOPS[3]} in 3D. The write-up's model needs "
    f"{matrix_flops(ca.ModeSet.box(12, 12).numpy(), (64, 64)):.0f}."
)

# %% [markdown]
# The FFT's time hardly depends on $K$, while that of the products grows in step with it. On the
# right, grids of every size reach the dotted line at a few hundred flops per value, so one count
# decides. An awkward size such as 85 slows only the FFT.
#
# ## Two products that need not be done
#
# The lift $v_0 = P v$ is linear and acts on channels, so it commutes with the transform. The first
# layer can transform the *one* raw channel and apply $M(k) P$, instead of transforming $w$ copies
# of it. Likewise the last layer has no nonlinearity, so its $W$ and the head's first map $P'$ are
# one matrix $P'W$. Both are exact.

# %%
x, P = torch.randn(4, n, 1), torch.randn(1, width)
assert_close(A @ (x @ P), (A @ x) @ P)

model = ca.FNO(1, 1, width, ca.ModeSet.box(12))
*_, last = model.features(x.mT)  # layer by layer, as the equation is written
assert_close(model(x.mT), model.readout(F.gelu(model.head(last.mT))).mT)

# %% [markdown]
# ## One pass over the field
#
# What is left at the size of the grid is one operation for each line of points:
#
# $$u = \mathrm{gelu}(v W + b + S g), \qquad h = A u ,$$
#
# where $S g$ is the last step of this layer's inverse transform and $A u$ the first step of the
# next layer's transform. Done term by term it passes over memory five times. `kernels/block.py`
# defines it once in plain torch, and two faster versions are tested against that definition.
#
# - **On a CPU** it runs on a few lines at a time, so that they stay in cache. For large fields the
#   backward pass recomputes the argument of the gelu instead of storing it.
# - **On a GPU** one Triton kernel does it in registers, and a second does its gradient. A small
#   model's step is then mostly the cost of launching kernels, so the whole step can be recorded as
#   one CUDA graph. *Neither has yet run on a GPU*: the kernels are checked in Triton's interpreter
#   and compiled for the H100, and both are off unless `CAFNO_CUDA=graph,triton` is set.
#
# ## What it adds up to
#
# One forward, backward and Adam step beside neuraloperator 2.0.0, as committed by
# `benchmarks/training.py`. The *reference* shape is the write-up's model.

# %%
measured = lesson.benchmark("training")
steps = pd.DataFrame(measured["tables"]["Training step"]).set_index("shape")

figure, ax = plots.panels(size=(7, 4.2))
for offset, precision in ((-0.2, "float32"), (0.2, "bfloat16")):
    ax.barh(torch.arange(len(steps)) + offset, steps[f"{precision} speed-up"], 0.4, label=precision)
ax.axvline(1, color="black", linestyle=":")
ax.set_yticks(range(len(steps)), steps.index + " (" + steps.grid + ")")
ax.set(xlabel="times faster than neuraloperator in float32", ylim=(len(steps) - 0.5, -0.5))
ax.set_title(f"{measured['hardware']}, {measured['threads']} threads")
ax.legend()
lesson.show(figure, "speed_up")

# %% [markdown]
# The gain is largest on big 2D grids with few modes, where the FFT wastes the most. It is smallest
# in 1D, where the FFT is cheap and the pointwise products, which both sides must do, dominate.
#
# ## What we learned
#
# - On few modes, a transform is fastest as a matrix product, even though it takes more flops.
# - That ends at a few hundred flops per value: about 50 modes in 1D.
# - Linear maps that meet can be merged, and what remains should touch memory once.
#
# ## Exercises
#
# **1. Derive.** Count the flops per value for a box of $K$ modes an axis on an $n \times n$ grid.

# %% tags=["solution"]
# The last axis takes 2K real rows. The other has 2K - 1 complex ones, on a field 2K/n the size.
K = 12
assert matrix_flops(ca.ModeSet.box(K, K).numpy(), (n, n)) == 4 * K + 4 * (2 * K - 1) * 2 * K / n

# %% [markdown]
# **2. Predict, then run.** Two sets have 16 modes each on a $64^2$ grid: the line $(k, 0)$, and the
# diagonal $(k, k)$. Which is cheaper to transform?

# %% tags=["solution"]
# The line, by far: what counts is the number of distinct wavenumbers on the last axis.
line, diagonal = (ca.ModeSet([(k, slope * k) for k in range(16)]).numpy() for slope in (0, 1))
assert matrix_flops(line, (n, n)) < matrix_flops(diagonal, (n, n)) / 10

# %% [markdown]
# **3. Code.** Multiply $\hat v(k)$ by a complex matrix with one *real* matrix product, as the
# package does so that bfloat16 can be used.

# %% tags=["solution"]
z, M = torch.randn(5, width, dtype=torch.cfloat), torch.randn(width, width, dtype=torch.cfloat)
rows = torch.cat([torch.cat([z.real, -z.imag], 1), torch.cat([z.imag, z.real], 1)])
assert_close(torch.complex(*(rows @ torch.cat([M.real, M.imag])).chunk(2)), z @ M)

# %% [markdown]
# ## References
#
# - [neuraloperator](https://github.com/neuraloperator/neuraloperator), the library that we time
#   against.
