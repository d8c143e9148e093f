# %% [markdown]
# # 05 · Why conditioning sets the speed of training
#
# In [notebook 03](03_regression_per_mode.ipynb), a large condition number made the fitted weights
# uncertain. It has a second effect: it makes gradient descent slow. The write-up proves that the
# ridge penalty $\lambda$ speeds descent up again. We will see why that is true, what it costs,
# and how much of it carries over to a whole FNO. Then we test the write-up's whole method, which
# is its choice of modes together with the penalty.
#
# **You need** [notebook 03](03_regression_per_mode.ipynb) and
# [notebook 04](04_truncation_1d.ipynb), and eigenvalues. **It runs** in about a minute on two
# cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository
# that the notebook came from in place of `URL`, and then restart the kernel.

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import math

import pandas as pd
import seaborn as sns
import sympy as sp
import torch
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.spectral.hessian import curvature
from cafno_utils.study import statistics
from cafno_utils.study.exercises import TODO, checker
from cafno_utils.study.lesson import Lesson

lesson = Lesson("05", profile)
_ = torch.manual_seed(0)

# %% [markdown]
# ## A narrow valley
#
# In [notebook 03](03_regression_per_mode.ipynb) we solved each mode's regression with a formula.
# A network has no formula, and must find its weights by gradient descent. To see how that goes,
# we try descent on the smallest regression that shows the trouble.
#
# There are two input channels, and the second is ten times weaker than the first. So $X$ has the
# singular values 1 and 0.1, and $\kappa = 10$. The true weights are $B = (1, 1)$. The loss is the
# one from [notebook 03](03_regression_per_mode.ipynb):
#
# $$\mathcal L(B) = \|XB - Y\|^2 + \lambda \|B\|^2 .$$
#
# Its gradient is $2G$, where
#
# $$G = HB - X^H Y, \qquad H = X^H X + \lambda I .$$
#
# The matrix $H$ says how quickly the gradient changes as $B$ moves. In other words, it is the
# curvature of the loss, and it is called the *Hessian*. It has nothing to do with the raised $H$
# in $X^H$, which is still the conjugate transpose. We drop the factor 2 from $G$ and $H$, which
# only rescales the step.
#
# Descent repeats the step $B \leftarrow B - \tau G$, with a step size $\tau$. We use the best
# fixed step size, which the next section derives.

# %%
X = torch.tensor([[1.0, 0.0], [0.0, 0.1]], dtype=torch.float64)
Y = X @ torch.ones(2, dtype=torch.float64)


def hessian(lam):
    return X.mH @ X + lam * torch.eye(2)


def descend(lam, steps):
    """Every point on the path of gradient descent from B = 0."""
    H = hessian(lam)
    smallest, largest = torch.linalg.eigvalsh(H)
    tau = 2 / (smallest + largest)
    path = [torch.zeros_like(Y)]
    for _ in range(steps):
        G = H @ path[-1] - X.mH @ Y
        path.append(path[-1] - tau * G)
    return torch.stack(path)


def minimiser(lam):
    return torch.linalg.solve(hessian(lam), X.mH @ Y)


# %%
def draw_landscape(lam):
    axis = torch.linspace(-0.5, 2.3, 100, dtype=torch.float64)
    B = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), dim=-1)
    loss = (B @ X.T - Y).square().sum(-1) + lam * B.square().sum(-1)
    figure, ax = plots.panels(height=4)
    levels = 0.03 * 1.7 ** torch.arange(8)
    ax.contour(axis, axis, (loss - loss.min()).sqrt(), levels, colors="0.8")
    ax.plot(*descend(lam, 30).T, ".-", linewidth=0.8, label="30 steps")
    ax.plot(1, 1, "k*", markersize=13, label="true weights")
    ax.plot(
        *minimiser(lam),
        "o",
        fillstyle="none",
        markersize=13,
        label="lowest loss",
    )
    ax.set(
        xlabel="weight $B_1$",
        ylabel="weight $B_2$",
        ylim=(-0.3, 1.5),
        aspect="equal",
    )
    plots.legend_below(figure, columns=3)
    return figure


lesson.show(
    draw_landscape(0),
    "valley",
    alt=(
        "Contours form a long narrow valley. Descent zigzags across it and"
        " after 30 steps is less than halfway to the minimum."
    ),
)

# %% [markdown]
# **Figure 5.1.** Gradient descent with $\lambda = 0$, starting from $(0, 0)$. The grey lines are
# contours of the loss.
#
# The loss is a narrow valley, steep across and almost flat along its length. The step must be
# small enough not to fly out of the steep sides. Such a step makes very little progress along the
# floor.

# %% [markdown]
# ## How slow is it?
#
# Let $\nu_i$ be the eigenvalues of $H$. (This is the write-up's letter. There is no viscosity in
# this notebook.) If $X$ has the singular values $\sigma_i$, then
#
# $$\nu_i = \sigma_i^2 + \lambda .$$
#
# The gradient is zero at the minimum $B^*$, so $HB^* = X^H Y$, and $G = H(B - B^*)$. One step
# therefore multiplies the vector $B - B^*$ by the matrix $I - \tau H$. Along eigenvector $i$ of
# $H$, that is a plain number, $1 - \tau \nu_i$.
#
# We want this factor to be small for every $i$. A large step makes it very negative for the
# steepest direction, and a small step leaves it near 1 for the flattest. The best compromise
# makes those two equal and opposite, which gives $\tau = 2 / (\nu_{\max} + \nu_{\min})$. Each
# step then shrinks the distance to the minimum by the factor
#
# $$\text{rate} = \frac{\kappa_H - 1}{\kappa_H + 1}, \qquad \kappa_H = \frac{\nu_{\max}}{\nu_{\min}} .$$
#
# A rate near 0 is fast, and a rate near 1 is slow. Here $\kappa_H$ is the condition number of the
# Hessian. With $\lambda = 0$ it is the *square* of the data's $\kappa$. Our mild $\kappa = 10$
# gives $\kappa_H = 100$, and a rate of 0.98.

# %% [markdown]
# ## The write-up's proof
#
# Adding $\lambda$ to both eigenvalues brings their ratio closer to 1. For example, $1 / 0.01$ is
# 100, but $1.01 / 0.02$ is about 50. The write-up proves that this always happens, and so that
# $\lambda$ always improves the rate.
#
# We can let the algebra package SymPy check it. Write $b = \sigma_{\min}^2$, and
# $b + d = \sigma_{\max}^2$.

# %%
b, d, penalty = sp.symbols("b d lambda", positive=True)
without = (b + d) / b
with_penalty = (b + d + penalty) / (b + penalty)


def rate(kappa):
    return (kappa - 1) / (kappa + 1)


drop_in_kappa = sp.factor(without - with_penalty)
drop_in_rate = sp.factor(rate(without) - rate(with_penalty))
assert drop_in_kappa.is_positive and drop_in_rate.is_positive
lesson.say(
    f"The penalty lowers the condition number by ${sp.latex(drop_in_kappa)}$,"
    f" and the rate by ${sp.latex(drop_in_rate)}$."
)

# %% [markdown]
# Every factor is positive, so the proof is right. It needs $d > 0$, which means two unequal
# singular values. That happens when the input channels differ in strength, or resemble each
# other. With one channel, $\kappa_H$ is already 1.
#
# Now we measure the real thing, and compare it with the formula.

# %%
figure, ax = plots.panels()
for lam in (0, 0.01, 0.1):
    distance = (descend(lam, 300) - minimiser(lam)).norm(dim=1)
    distance = distance / distance[0]
    predicted = rate(torch.linalg.cond(hessian(lam))) ** torch.arange(301)
    assert_close(distance, predicted)
    ax.semilogy(distance, label=f"λ = {lam}")
    ax.semilogy(range(0, 301, 15), predicted[::15], "k.")
ax.set(xlabel="step", ylabel="distance to the minimum", ylim=(1e-6, 2))
plots.legend_below(figure, columns=3)
lesson.show(
    figure,
    "descent",
    alt=(
        "Three straight lines on a logarithmic axis, steeper for larger"
        " lambda. The predicted dots lie exactly on them."
    ),
)

# %% [markdown]
# **Figure 5.2.** The distance to the minimum, as a share of where it started. The lines are
# measured, and the dots come from the formula.
#
# The dots lie on the lines, and a larger $\lambda$ converges much faster. But converges to what?

# %% [markdown]
# ## The price of speed


# %%
def draw(lam):
    kappa = torch.linalg.cond(hessian(lam))
    first, second = minimiser(lam)
    return draw_landscape(lam), (
        f"At λ = {lam}, the Hessian's condition number is {kappa:.3g}, and"
        f" the lowest loss is at ({first:.2f}, {second:.2f})."
    )


lesson.slider(
    draw,
    "contours",
    alt=(
        "With a penalty the valley is rounder and descent arrives quickly, but"
        " the minimum has slid far from the true weights."
    ),
    lam=[0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1],
)

# %% [markdown]
# **Figure 5.3.** Gradient descent with a penalty. In Jupyter, the slider sets $\lambda$.
#
# The valley does become rounder. But its lowest point, the circle, slides away from the star.
# The formula for the minimum now divides by $\sigma_i^2 + \lambda$, where it used to divide by
# $\sigma_i^2$. So the weight in direction $i$ shrinks by the factor
# $\sigma_i^2 / (\sigma_i^2 + \lambda)$. At $\lambda = 0.03$, that is $0.01 / 0.04$ for the
# second weight. An error of this kind is called *bias*.
#
# So ridge regression is faster because it gives up on the slow direction. That is a good trade if
# the direction holds mostly noise, and a bad one if the target needs it.

# %% [markdown]
# ## Does it carry over to an FNO?
#
# The proof is about one linear regression. An FNO's loss depends on tens of thousands of weights,
# which its activations tie together. Its Hessian, the matrix of all the second derivatives, is
# too large to write down. But an algorithm called *Lanczos iteration* can estimate its
# eigenvalues from a few dozen gradient computations, and `curvature` does that for us.
#
# We train four networks on the wave problem, as in [notebook 04](04_truncation_1d.ipynb). The
# first has the standard box, and the second has the written rule's modes. Neither has a penalty.
# The write-up's full method has one, so the other two add a weak or a strong penalty,
# $\lambda \sum \|M(k)\|^2$, to the second one's loss. We write the loop out, so that the penalty
# is in plain view. It is part of the loss whose curvature we measure.


# %%
def trained_curvature(pairs, modes, lam, seed):
    torch.manual_seed(seed)
    model = ca.FNO(2, 1, width=16, modes=modes)
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3)

    def loss(batch):
        error = model(pairs.inputs[batch]) - pairs.targets[batch]
        size = sum(M.square().sum() for M in model.spectral.parameters())
        return error.square().mean() + lam * size

    for _ in range(lesson.pick(smoke=20, laptop=400)):
        optimiser.zero_grad()
        loss(torch.randperm(len(pairs))[:20]).backward()
        optimiser.step()
    values, _ = curvature(loss(torch.arange(50)), list(model.parameters()))
    error = ca.relative_l2(ca.predict(model, pairs.inputs), pairs.targets)
    return values.min().item(), values.max().item(), error.item()


# %%
rows = []
for seed in range(lesson.pick(smoke=1, laptop=3)):
    pairs = ca.generate("wave", n=200, grid=64, seed=seed)
    chosen = ca.select(ca.analyze(pairs, standardize=False), rule="score")
    arms = {
        "standard": (ca.ModeSet.box(12), 0),
        "condition_aware": (chosen, 0),
        "with λ = 0.00001": (chosen, 1e-5),
        "with λ = 0.001": (chosen, 1e-3),
    }
    for arm, (modes, lam) in arms.items():
        rows.append([arm, *trained_curvature(pairs, modes, lam, seed)])
found = pd.DataFrame(rows, columns=["arm", "smallest", "largest", "error"])

# %%
figure, axes = plots.panels(2, height=2.8, sharey=True)
for ax, which in zip(axes, ("smallest", "largest"), strict=True):
    sns.stripplot(
        found, x=which, y="arm", size=8, alpha=0.7, jitter=False, ax=ax
    )
    ax.axvline(0, color="black", linewidth=1)
    ax.set(xlabel=f"{which} eigenvalue", ylabel="")
lesson.show(
    figure,
    "fno_curvature",
    alt=(
        "For all four networks the smallest eigenvalue is negative. The"
        " largest is positive and much greater in size."
    ),
)

# %% [markdown]
# **Figure 5.4.** The extreme eigenvalues of each trained network's Hessian, with one dot for each
# seed.
#
# Look at the left panel first. The smallest eigenvalue is *negative* for every network, with the
# penalty or without it. In that direction the loss curves downwards, like a saddle. The proof
# needs a bowl, so it does not apply, and such a Hessian has no condition number in the proof's
# sense. These networks are still training, and have not reached a minimum. But that is the
# ground which descent has to cross.
#
# Nor does the penalty raise the smallest eigenvalue, as it did for the regression. With the
# strong penalty it is *more* negative. That can happen because each network has ended at
# different weights, and the Hessian of an FNO changes from place to place.
#
# The right panel shows the steepest direction, which limits the size of a stable step.

# %%
mean = found.groupby("arm", sort=False).largest.mean()
lesson.say(
    "As a multiple of the standard FNO's, the largest eigenvalue averages"
    " {:.2f} with the chosen modes, {:.2f} with the weak penalty and {:.2f}"
    " with the strong one.".format(*mean.iloc[1:] / mean.iloc[0])
)

# %% [markdown]
# A multiple below 1 is in the write-up's favour, since a gentler steepest direction allows a
# larger step. The chosen modes achieve that. It is a different effect from the one in the proof,
# which works by raising the *smallest* eigenvalue. The strong penalty makes the steepest
# direction steeper, perhaps because the other weights grow to make up for a small $M(k)$.
#
# So does the penalty make an FNO train faster? All four networks took the same number of steps,
# so we can compare how far they got.

# %%
reached = found.groupby("arm", sort=False).error.mean()
lesson.table(reached.to_frame("relative training error"))

# %% [markdown]
# The chosen modes get further than the standard box. The weak penalty adds nothing to that, and
# the strong one does a little harm. This error mixes speed with bias, so it does not contradict
# the proof. It says that any speed-up was not worth its price here. Bear in mind that this is a
# small experiment, on one problem.

# %% [markdown]
# ## The whole method: chosen modes and a penalty
#
# In [notebook 04](04_truncation_1d.ipynb) we tested the choice of modes alone. The write-up's
# method also puts one fixed penalty $\lambda$ on every mode that it keeps, so a fair test needs
# both.
#
# There is a gap to cross first. The penalty is defined for a regression, whose matrix maps inputs
# to targets. An FNO has no such matrix, since its $M(k)$ maps one layer's channels to the next
# layer's. The write-up does not spell out how the one bears on the other. We call a way of
# crossing that gap a *bridge*, and we try three.
#
# - **Penalty.** Add $\lambda \sum_k \|M(k)\|^2$ for each layer to the loss, as we just did. The
#   regression's loss is a sum over the samples and the network's is an average, so we now divide
#   $\lambda$ by the number of samples and by the inputs' variance. This is the closest to the
#   text.
# - **Ridge.** Solve the regression itself on the kept modes, and put that fit beside the network.
#   The network then learns only what the fit leaves over.
# - **Hessian.** Leave the loss alone, and multiply the gradient of each $M(k)$ by $\lambda
#   H^{-1}$, with $H$ built from that layer's own inputs. This takes longer steps along the valley
#   than across it. A small $\lambda$ makes the correction strong, and a very large one turns it
#   off.
#
# In `ca.fit`, these are the options `lam` and `bridge`. The write-up gives no value for
# $\lambda$, so we try five under each bridge. To the three problems of
# [notebook 04](04_truncation_1d.ipynb) we add *noisy sensors*, where a penalty has noise to
# filter. It is the heat equation seen through two noisy sensors, with noise on the training
# targets too.

# %%
study = lesson.full_size("fixed_lambda")
swept = statistics.with_settings(study)  # puts each arm's λ in a column
lesson.show(
    plots.sweep(swept, "penalty λ"),
    "fixed_lambda",
    alt=(
        "Test error against lambda on four problems. The penalty never helps,"
        " and does harm when it is large. The ridge bridge helps on all four."
        " Only on the wave does any arm lie clearly below the standard FNO."
    ),
)

# %% [markdown]
# **Figure 5.5.** Test error against $\lambda$, under each bridge. Each line is the median over the
# seeds, and its band holds them all. The dashed levels have no penalty: orange is the choice of
# modes alone, and grey is the standard FNO.
#
# Compare each line with the orange level. The penalty on the weights does nothing while it is
# small, and then does harm. That is the bias of Figure 5.3. It takes louder noise than these problems
# have for the penalty to pay, and [notebook 11](11_full_study.ipynb) shows it paying well there.
# The Hessian bridge does harm when its correction is strong. When it is gentle, it gains a few
# percent, most clearly on heat.
#
# The ridge bridge gains the most. On heat and Poisson it is best with the least $\lambda$, so the
# gain comes from having the linear fit in the model, and not from penalising it. The wave is
# different: there a middling $\lambda$ is better than a small one, by an amount that varies widely
# from seed to seed. We do not know why.
#
# Next we give each bridge the $\lambda$ with the least *validation* error on each problem, and
# compare the test errors.

# %%
best = statistics.best_settings(study)
bridges = [arm for arm in best.arm.unique() if " with " in arm]
lesson.verdicts(
    {"committed": best},
    *[(arm, "condition_aware") for arm in bridges],
    ("condition_aware with ridge", "standard"),
)

# %% [markdown]
# So the whole method, at its best, improves on the choice of modes alone. It still loses to the
# standard FNO on heat and Poisson, because no $\lambda$ brings back the modes that $\eta = 0.95$
# has dropped. The [full table](../results/fixed_lambda.md) has every number.

# %% [markdown]
# ## Is the descent smoother?
#
# The write-up shows training curves, and points to jumps in the standard FNO's. It explains them
# by ill-conditioned modes that bounce between the walls of a narrow valley, and finds that its own
# method descends more smoothly. Here are our curves for one seed. For the whole method, we take
# the ridge bridge with its best $\lambda$.

# %%
labels = {
    "standard": "standard",
    "condition_aware": "condition_aware",
    "condition_aware with ridge": "condition_aware with λ",
}
inks = dict(zip(labels, ("C7", "C1", "C2"), strict=True))
figure, axes = plots.panels(2, 3, height=2.3, sharex=True, sharey="row")
for row, problem in zip(axes, ("heat", "poisson", "wave"), strict=True):
    runs = best.query("problem == @problem and seed == 0 and arm in @labels")
    for run in runs.itertuples():
        style = {"color": inks[run.arm], "label": labels[run.arm]}
        for ax, losses in zip(row, (run.train_loss, run.val_mse), strict=True):
            ax.semilogy(range(1, len(losses) + 1), losses, **style)
    row[0].set(title=f"{problem}: training", ylabel="loss")
    row[1].set(title=f"{problem}: fresh samples")
for ax in axes[-1]:
    ax.set(xlabel="epoch")
plots.legend_below(figure)
lesson.show(
    figure,
    "training_curves",
    alt=(
        "Losses by epoch. On heat and Poisson the standard FNO falls lowest"
        " and becomes jagged, while the chosen modes descend smoothly at a"
        " higher level. On the wave all are smooth and the chosen modes win."
    ),
)

# %% [markdown]
# **Figure 5.6.** The mean squared error by epoch, on the training samples (left) and on samples
# that training never used (right).
#
# We see what the write-up saw. On heat and Poisson the standard FNO's curve turns jagged, and the
# curve of the chosen modes stays much smoother. But notice *where* the jumps begin: only after
# the loss has fallen below any level that the chosen modes reach. With a constant learning rate,
# Adam keeps shaking the weights, and that shaking shows once little other error is left.
#
# So is the smoothness due to dropping ill-conditioned modes? Heat and Poisson have one input
# channel, and so $\kappa = 1$ at every mode of the data. The hidden layers can still be
# ill-conditioned, as [notebook 07](07_per_layer_truncation.ipynb) will show.
# [Notebook 11](11_full_study.ipynb) counts the jumps over many seeds, and uses the box of equal
# size as a control.

# %% [markdown]
# ## Summary
#
# - Gradient descent on a regression is slow when the Hessian's condition number is large. Without
#   a penalty, that number is the square of the data's $\kappa$.
# - The write-up's proof is right: $\lambda$ lowers the condition number and speeds descent up.
# - The speed is paid for in bias, because $\lambda$ also moves the minimum.
# - A whole FNO's loss is not a bowl, so the proof does not carry over to it directly.
# - Of three ways to bring $\lambda$ into a network, the best was to put the ridge fit itself in the
#   model. None made up for keeping too few modes.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: count the steps
#
# How many steps does descent need to shrink its distance to the minimum a millionfold, given
# $\kappa_H$? Return a real number, without rounding.


# %% tags=["exercise"]
def steps_needed(kappa_H):
    return TODO  # `rate` and `math.log` will help


distance = (descend(0, 1000) - minimiser(0)).norm(dim=1)
counted = int((distance > 1e-6 * distance[0]).sum())
check_1 = checker(
    lambda answer: abs(answer(100) - counted) < 1.5,
    hint="After t steps the distance has been multiplied by the rate t times.",
)
check_1(steps_needed)

# %% [markdown] tags=["solution"]
# #### Solution 1

# %% [markdown] tags=["solution"]
# We need $\text{rate}^t = 10^{-6}$, so $t = \log 10^{-6} / \log \text{rate}$. For a large
# $\kappa_H$ this is about $7 \kappa_H$. The work grows in proportion to the condition number.


# %% tags=["solution"]
def steps_needed(kappa_H):
    return math.log(1e-6) / math.log(rate(kappa_H))


print(f"predicted {steps_needed(100):.1f} steps, and counted {counted}")
check_1(steps_needed)

# %% [markdown]
# ### Exercise 2: a race to the truth
#
# Compare $\lambda = 0$ with $\lambda = 0.01$. Which ends closer to the *true* weights after 300
# steps?

# %% tags=["exercise"]
winner = TODO  # 0 or 0.01

miss = {lam: (descend(lam, 300)[-1] - 1).norm() for lam in (0, 0.01)}
check_2 = checker(
    lambda answer: answer == min(miss, key=miss.get),
    hint="Where does each run end if it goes on for ever?",
)
check_2(winner)

# %% [markdown] tags=["solution"]
# #### Solution 2

# %% [markdown] tags=["solution"]
# The run without a penalty wins easily. The other has long since converged, but to a point whose
# second weight is 0.5. Converging quickly is of no use if you converge to the wrong place.

# %% tags=["solution"]
for lam, distance in miss.items():
    print(f"λ = {lam}: {distance:.4f} from the true weights")
check_2(0)

# %% [markdown]
# ### Exercise 3: speed without bias
#
# There is a way to get the speed and keep the minimum. Use the gradient of the *unpenalised*
# loss, but multiply it by the inverse of `hessian(0.01)` before each step, with a step size
# of 1. A matrix used in this way is called a *preconditioner*. Write one such step, and return the
# new $B$.


# %% tags=["exercise"]
def preconditioned_step(B):
    G = hessian(0) @ B - X.mH @ Y
    return TODO


def arrives(step):
    B = torch.zeros_like(Y)
    for _ in range(20):
        B = step(B)
    print(f"after 20 steps, B = {B.numpy().round(5)}")
    return (B - 1).norm() < 1e-5


check_3 = checker(
    arrives,
    hint="Subtract the step from B. `torch.linalg.solve(A, G)` gives A⁻¹G.",
)
check_3(preconditioned_step)

# %% [markdown] tags=["solution"]
# #### Solution 3

# %% [markdown] tags=["solution"]
# The inverse Hessian lengthens the step in the flat direction, so both directions now converge
# quickly. Descent still stops only where the unpenalised gradient is zero, which is at the true
# weights. Twenty steps do what took 691 before. [Notebook 10](10_recommended_recipe.ipynb) builds
# an optimiser for FNOs on this idea.


# %% tags=["solution"]
def preconditioned_step(B):
    G = hessian(0) @ B - X.mH @ Y
    return B - torch.linalg.solve(hessian(0.01), G)


check_3(preconditioned_step)

# %% [markdown]
# ## Where to go next
#
# How large should $\lambda$ be? [Notebook 06](06_learnable_regularisation.ipynb) lets the data
# decide. This notebook follows the sections "Gradient Descent Convergence" and "Empirical
# Discussion" of
# [Condition-Aware Fourier Neural Operators](https://dvdkm.cc/posts/cond_aware_fno/).
