# %% [markdown]
# # 13 · Making an FNO fast
#
# The spectral layer of [notebook 01](01_fourier_neural_operators.ipynb) computes every mode of
# the grid, and then throws nearly all of them away. On a $64 \times 64$ grid, a standard FNO
# keeps 265 modes of about 2,000. Why compute the rest? This notebook follows that question to the
# tricks that make `ca.FNO` fast. They also teach a general lesson: fewer operations do not always
# mean less time.
#
# **You need** [notebook 00](00_fourier_primer.ipynb) and
# [notebook 01](01_fourier_neural_operators.ipynb). **It runs** in under a minute on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import timeit
from functools import partial

import pandas as pd
import seaborn as sns
import torch
from torch import pi
from torch.testing import assert_close

from cafno_utils import plots
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("13", profile)
_ = torch.manual_seed(0)

# %% [markdown]
# ## A transform is a matrix
#
# In [notebook 00](00_fourier_primer.ipynb) we first wrote the Fourier transform as a matrix, with
# one row for each wavenumber. If we want only $K$ modes, we need only $K$ rows.
#
# We can also avoid complex numbers. The real part of $\hat v(k)$ is the average of $v$ times a
# cosine, and its imaginary part is the average of $v$ times minus a sine. So we stack $K$ cosines
# on top of $K$ negated sines, which makes a real matrix $A$ with $2K$ rows.


# %%
def transform_matrix(K, n):
    angle = 2 * pi * torch.arange(K)[:, None] * torch.arange(n) / n
    return torch.cat([angle.cos(), -angle.sin()]) / n


K, n = 6, 64
A = transform_matrix(K, n)
v = torch.randn(n, 8)  # (position, channel)

v_hat = torch.fft.rfft(v, dim=0, norm="forward")[:K]
assert_close(A @ v, torch.cat([v_hat.real, v_hat.imag]))

# %%
figure, ax = plots.panels(height=2.6)
ax.imshow(A, "RdBu_r", aspect="auto")
ax.axhline(K - 0.5, color="black")
ax.set_yticks([2.5, 8.5], ["cosines,\nk = 0 to 5", "sines,\nk = 0 to 5"])
ax.set(xlabel="grid point")
lesson.show(
    figure,
    "matrix",
    alt=(
        "A matrix with twelve rows drawn in red and blue. Each row is a wave,"
        " with more oscillations further down in each half."
    ),
)

# %% [markdown]
# **Figure 13.1.** The matrix $A$ for 6 modes on 64 points. Red is positive and blue is negative.
#
# Each row is one wave. With the channels stored last, the single product `A @ v` transforms all
# of them at once. The way back uses the same waves, as the columns of $A^T$. It must undo the
# factor $1/n$ in $A$, and count every mode but $k = 0$ twice.

# %% [markdown]
# ## More operations, and less time
#
# Let us count the additions and multiplications, which are called *flops*. Each value of the
# field meets each of the $2K$ rows, in one multiplication and one addition. That makes $4K$ flops
# for each value. An FFT needs about $2.5 \log_2 n$, which is 28 for $n = 2048$. By this count,
# the matrix should lose as soon as $K$ passes 7.
#
# But flops are not all alike. A processor can calculate much faster than it can fetch numbers
# from memory. A matrix product uses each number many times once it has fetched it, and runs near
# the processor's top speed. The FFT wants each channel's positions next to each other in memory,
# so the field must be rearranged first. It then writes out a whole spectrum that we do not need.
#
# So we measure. Both functions below keep the lowest $K$ modes of a field, by going to the modes
# and back.


# %%
def by_fft(v, K):
    v_hat = torch.fft.rfft(v, dim=1)[:, :K]
    return torch.fft.irfft(v_hat, v.shape[1], dim=1)


def by_matrix(v, A):
    K, n = len(A) // 2, v.shape[1]
    count = torch.full((2 * K, 1), 2.0)  # each mode stands for k and -k,
    count[0] = 1  # except k = 0
    return (n * count * A).T @ (A @ v)


field = torch.randn(16, 2048, 32)  # (sample, position, channel)
assert_close(by_matrix(field, transform_matrix(12, 2048)), by_fft(field, 12))


def timings():
    rows = []
    for K in 3 * (4, 8, 16, 32, 64, 128, 256):  # we keep the best of 3 rounds
        A = transform_matrix(K, 2048)
        ways = {
            "matrix": partial(by_matrix, field, A),
            "FFT": partial(by_fft, field, K),
        }
        for name, way in ways.items():
            best = min(timeit.repeat(way, number=1, repeat=9))
            rows.append({"K": K, "method": name, "ms": 1000 * best})
    return rows


times = pd.DataFrame(lesson.remember("timings", timings))

# %%
figure, ax = plots.panels()
best = times.groupby(["K", "method"], sort=False).min()
sns.lineplot(best, x="K", y="ms", hue="method", marker="o", ax=ax)
ax.set(
    xscale="log", yscale="log", xlabel="kept modes $K$", ylabel="milliseconds"
)
ax.set_xticks(times.K.unique(), map(str, times.K.unique()))
plots.plain_ticks(ax.yaxis)
ax.minorticks_off()
lesson.show(
    figure,
    "crossover",
    alt=(
        "The FFT's time is nearly flat in the number of kept modes. The matrix"
        " is faster for few modes, and its time rises until it crosses the"
        " FFT's."
    ),
)

# %% [markdown]
# **Figure 13.2.** The time to go to the modes and back, measured on the machine that ran this
# notebook.
#
# The FFT's time hardly depends on $K$, since it computes every mode anyway. The matrix's time
# grows with $K$. Where the curves cross depends on your machine, but it is usually well beyond
# the 7 that the flops suggested. The package switches to the FFT at about 50 modes in one
# dimension. That is a compromise from a [wider benchmark](../results/benchmarks/crossover.md),
# since the crossing also moves with the size of the field.
#
# In two dimensions, it transforms one axis at a time. The first product shrinks the field from
# $n$ values on each line to $2K$, so the second product is cheap.

# %% [markdown]
# ## Products that need not be done
#
# The fastest work is the work that you skip. The lift of
# [notebook 01](01_fourier_neural_operators.ipynb) turns one channel into $w$, and the first
# layer then transforms all $w$ of them. But the lift acts on channels and the transform acts on
# positions, so we may do them in either order. If we transform first, there is only one channel
# to transform. (The lift also adds a constant to each channel. A constant has only the mode
# $k = 0$, so we add it there afterwards. The cell leaves it out.)

# %%
one_channel = torch.randn(n, 1)
lift = torch.randn(1, 32)

lift_first = A @ (one_channel @ lift)  # transforms 32 channels
transform_first = (A @ one_channel) @ lift  # transforms 1
assert_close(lift_first, transform_first)

# %% [markdown]
# There is a similar saving at the other end. The last Fourier layer has no activation, so the
# head's first matrix acts directly on the sum of its two paths. We can apply it to each path
# separately. On the spectral path that is cheap, if we do it to the few kept modes before
# transforming back. On the pointwise path it follows $W$, and two linear maps in a row are one
# linear map. So we multiply the two small matrices together, and pass over the field only once.
# Neither trick is an approximation.

# %% [markdown]
# ## Touch memory once
#
# What is left in a layer is a chain of steps on the whole field. We multiply by $W$, add $b$, add
# the spectral path, apply the GELU, and begin the next transform. Done one after another, each
# step reads the field from memory and writes it back.
#
# A processor has a small, fast memory called its *cache*. If we cut the field into pieces that
# fit there, and do all the steps on one piece before moving on, we visit the slow memory only
# once. This is called *fusing* the steps. Here is the idea, for three of them.

# %%
W, b = torch.randn(32, 32) / 32**0.5, torch.randn(32)


def chain(v):
    return torch.nn.functional.gelu(v @ W + b)


def in_pieces(v, size):
    result = torch.empty_like(v)
    for start in range(0, len(v), size):
        result[start : start + size] = chain(v[start : start + size])
    return result


large = torch.randn(2**19, 32)  # 64 MB, which is more than a cache holds
assert_close(in_pieces(large, 2**13), chain(large))


# %%
def piece_timings():
    rows = []
    for size in (2**7, 2**9, 2**11, 2**13, 2**15, 2**17, 2**19):
        run = partial(in_pieces, large, size)
        best = min(timeit.repeat(run, number=1, repeat=3))
        rows.append([size, 1000 * best])
    return rows


sizes, ms = torch.tensor(lesson.remember("pieces", piece_timings)).T

# %%
figure, ax = plots.panels(height=2.9)
ax.semilogx(sizes * 32 * 4 / 2**20, ms, "o-")
ax.set(xlabel="size of a piece, in MB", ylabel="milliseconds", ylim=(0, None))
plots.plain_ticks(ax.xaxis)
lesson.show(
    figure,
    "pieces",
    alt=(
        "Time against the size of a piece makes a U shape, with a flat bottom"
        " for pieces of a few megabytes."
    ),
)

# %% [markdown]
# **Figure 13.3.** The same arithmetic, done in pieces of different sizes. The last point is the
# whole field at once.
#
# Tiny pieces are slow, because each one costs a few Python calls. Huge pieces are slow because
# they do not fit in the cache. The best size lies between, and the package works in pieces of a
# few megabytes.
#
# On a GPU the same idea is taken further, with one small program, called a *kernel*, that does
# the whole chain. (The word has nothing to do with the kernel of a convolution.) The package has
# such kernels, written in the language Triton. They are switched off by default, and the
# [architecture page](../docs/architecture.md#on-a-gpu) says how far they have been checked.

# %% [markdown]
# ## What it adds up to
#
# We timed one training step of `ca.FNO` against the same network in neuraloperator, the standard
# library for FNOs. We tried thirteen sizes of problem, each with its own grid, modes and width.
#
# A comparison is fair only if the rival gets to do its best. As shipped, neuraloperator applies the
# GELU twice between the layers of this network. It also loses more time than we do to the way that
# memory is allocated. So we timed both libraries again, with one GELU, a better setting of the
# allocator, and PyTorch's fastest Adam.

# %%
measured = lesson.benchmark("training")
steps = pd.concat(
    pd.DataFrame(measured["tables"][f"Training step, both {how}"]).assign(
        how=how
    )
    for how in ("at their best", "as shipped")
)
lesson.say(
    f"These are committed timings, from an {measured['hardware']} processor"
    f" with {measured['threads']} threads."
)

# %%
figure, ax = plots.panels(height=5.4)
labels = [f"{s.grid}, {s.modes}, {s.width}" for s in steps.itertuples()]
sns.barplot(
    x=steps["speed-up"].values,
    y=labels,
    hue=steps.how.values,
    palette=["C0", "0.75"],
    ax=ax,
)
ax.axvline(1, color="black", linewidth=1)
ax.set(xlabel="times faster than neuraloperator", ylabel="grid, modes, width")
plots.legend_below(figure)
lesson.show(
    figure,
    "speed_up",
    alt=(
        "Pairs of bars for thirteen shapes of problem. At their best, the"
        " speed-up is from 1.6 to about 3. As shipped, it reaches over 8 for"
        " the largest 2D grid."
    ),
)

# %% [markdown]
# **Figure 13.4.** The speed of one training step, for thirteen sizes of problem.
#
# Go by the blue bars. The longest grey one shows how much a careless comparison can mislead: on the
# largest grid, a gain of more than eight shrinks to about two.
#
# The gain is largest in two and three dimensions, where the FFT wastes the most. The bar for 512
# points and 250 modes has almost no modes to skip, so skipping can explain little of its gain. The
# smallest gains are for the two networks of width 64. Most of their time goes to the pointwise
# products, which both libraries must do. The [benchmarks page](../docs/benchmarks.md) gives the
# method.

# %% [markdown]
# ## Summary
#
# - For a few modes, a matrix product is a faster transform than the FFT, although it takes more
#   flops.
# - Linear maps that meet can be reordered or merged, at no cost in accuracy.
# - Moving data often costs more than arithmetic. Do all that you can to a piece while it is in
#   the cache.
# - Measure. Counting operations is only a first guess.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: a transform in two dimensions
#
# Write a function that returns the coefficients of an $n \times n$ field for $0 \le k_1 < K$ and
# $0 \le k_2 < K$, with two products by the complex matrix `E`.

# %% tags=["exercise"]
E = torch.complex(*A.split(K))  # row k is the wave exp(-2πikx) / n


def corner_of_spectrum(u):
    u = u + 0j
    return TODO


square = torch.randn(n, n)
by_fft2 = torch.fft.fft2(square, norm="forward")[:K, :K]
check_1 = checker(
    lambda answer: torch.allclose(answer(square), by_fft2, atol=1e-6),
    hint=(
        "A product on the left acts on the first axis. The second axis"
        " needs the same waves, so transpose E without conjugating it."
    ),
)
check_1(corner_of_spectrum)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# A 2D wave is a product of two 1D waves, so we can transform one axis and then the other. Both
# need the same waves, which is why we use `E.T`. The conjugate in `E.mH` would give us $-k_2$.
# The first product leaves only $K$ rows, so the second does $n/K$ times less work.


# %% tags=["solution"]
def corner_of_spectrum(u):
    u = u + 0j
    return E @ u @ E.T


print(
    "shapes:",
    tuple(square.shape),
    "→",
    tuple((E @ (square + 0j)).shape),
    "→",
    tuple(corner_of_spectrum(square).shape),
)
check_1(corner_of_spectrum)

# %% [markdown]
# ### Exercise 2: merge two layers
#
# Two `nn.Linear` maps are applied in turn, with no activation between them. Return the weight and
# the bias of the single map that does the same. A linear layer computes `v @ weight.T + bias`.


# %% tags=["exercise"]
def merge(first, second):
    weight = TODO
    bias = TODO
    return weight, bias


first, second = torch.nn.Linear(8, 8), torch.nn.Linear(8, 16)


def merges(answer):
    weight, bias = answer(first, second)
    return torch.allclose(v @ weight.T + bias, second(first(v)), atol=1e-5)


check_2 = checker(
    merges, hint="The first bias also passes through the second map."
)
check_2(merge)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# Substituting one map into the other gives $W_2 (W_1 v + b_1) + b_2$. The merged weight is
# $W_2 W_1$, and the merged bias is $W_2 b_1 + b_2$. Merging costs one tiny product, and saves a
# product at every grid point.


# %% tags=["solution"]
def merge(first, second):
    weight = second.weight @ first.weight
    bias = second.weight @ first.bias + second.bias
    return weight, bias


print("merged weight:", tuple(merge(first, second)[0].shape))
check_2(merge)

# %% [markdown]
# ### Exercise 3: complex products with real numbers
#
# Some fast number formats have no complex version, so the package stores real and imaginary
# parts separately. Compute the two parts of the complex product $zM$ using only real tensors.
# Both $z$ and $M$ are matrices, and this is their matrix product, `z @ M`.


# %% tags=["exercise"]
def complex_product(z_real, z_imag, M_real, M_imag):
    real = TODO
    imag = TODO
    return real, imag


z, M = torch.randn(2, 8, 8, dtype=torch.cfloat)
check_3 = checker(
    lambda answer: torch.allclose(
        torch.complex(*answer(z.real, z.imag, M.real, M.imag)),
        z @ M,
        atol=1e-5,
    ),
    hint="Multiply out (a + ib)(c + id), with `@` for each product.",
)
check_3(complex_product)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# Since $i^2 = -1$, the real part is $ac - bd$ and the imaginary part is $ad + bc$. The package
# goes one step further, and stacks these four small products into one large one.


# %% tags=["solution"]
def complex_product(z_real, z_imag, M_real, M_imag):
    real = z_real @ M_real - z_imag @ M_imag
    imag = z_real @ M_imag + z_imag @ M_real
    return real, imag


product = torch.complex(*complex_product(z.real, z.imag, M.real, M.imag))
print(f"largest difference: {(product - z @ M).abs().max():.0e}")
check_3(complex_product)

# %% [markdown]
# ## Where to go next
#
# [Notebook 14](14_where_fnos_fail.ipynb) ends the course by breaking an FNO in six ways. The
# library that we timed against is
# [neuraloperator](https://github.com/neuraloperator/neuraloperator).
