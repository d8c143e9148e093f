# %% [markdown]
# # 10 · What works: the recommended recipe
#
# **Question.** Taken as written, the method often loses to a plain FNO. Taken all the way, can its
# ideas beat a *tuned* one?
#
# **Prerequisites.** Notebooks 03 to 06. **Run time.** About two minutes on two cores.
#
# **Opened this notebook on its own?** It needs the `cafno` package. Run
# `%pip install "cafno[notebooks] @ git+URL"` in a new cell, with the address of the repository that
# the notebook came from in place of `URL`, and then restart the kernel.
#
# The scheme `auto`, which `ca.fit` uses unless told otherwise, has five parts. Each decides from
# the training and validation data alone.
#
# | Part | The write-up's idea | What `auto` does with it |
# |---|---|---|
# | selection | keep the modes that matter | tests each for signal, and needs no $\eta$ |
# | `ridge` | Eq. 1 | puts the fit inside the model, where it helps (notebook 06) |
# | `preconditioner` | a round loss is easy | turns to the eigenvectors of $H_k$: no bias |
# | `mode_decay` | a $\lambda_k$ for each mode | decays faint modes more, towards their neighbours |
# | `symmetries` | (ours) | reflects and negates samples, where validation allows it |

# %% tags=["parameters"]
import os

profile = os.environ.get("CAFNO_PROFILE", "laptop")

# %%
import torch
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import plots
from cafno_utils.study import statistics, tables
from cafno_utils.study.lesson import LIVE, Lesson
from cafno_utils.training.decay import ModeDecay

lesson = Lesson("10", profile)
_ = torch.manual_seed(0)

# %% [markdown]
# ## A reason for every mode
#
# Take a wave in a variable medium. The initial state lives at $16 \le k \le 24$, the medium at
# $k \le 2$, and the measured targets carry noise. `ca.explain` says what selection does, and why.

# %%
waves = ca.generate("variable_wave", 300, (128,), band=(16, 24), T=0.02, output_noise=0.1)
why = ca.explain(ca.analyze(waves))
why["k"] = why.k.str[0]
listed = why.sort_values("k").groupby(["kept", "reason"]).k
lesson.table(listed.agg(lambda k: ", ".join(map(str, k))).reset_index(), index=False)
assert {1, 2, 20} <= set(why.k[why.kept]) and why.kept.sum() < 30

# %% [markdown]
# No low-pass box is like this set. Its size is limited to 1,024 modes, or 8 MB a layer at width 32.
#
# ## The Hessian as a preconditioner
#
# Notebook 05 found that $\lambda$ rounds the loss by moving its minimum. The Hessian offers a way
# that does not. Within one layer, mode $k$ is again a regression, on that layer's own features
# $X_k$, with $H_k = X_k^H X_k = Q \Lambda Q^H$. Adam gives each *coordinate* its own step size,
# which undoes $H_k$ only if it is diagonal. In the coordinates $Q^H M(k)^H$ it is:
#
# $$\Delta M(k)^H = Q \; \text{Adam}\big(Q^H G_k\big), \qquad G_k \text{ the gradient.}$$
#
# By hand, for $k = 3$ in the second layer of a new network. The optimiser stores $Q$ conjugated,
# with its real part above its imaginary part.

# %%
train, val = ca.generate("burgers", 200, (64,)).split(0.5, 0.5)
fno = ca.FNO(1, 1, width=8, modes=ca.ModeSet.box(8))
optimiser = ca.Preconditioned(fno, lr=1e-3)
ca.relative_l2(fno(train.inputs), train.targets).backward()
optimiser.step()
optimiser.refresh(train.inputs)

with torch.no_grad():
    features = list(fno.features(train.inputs))[1]
X = torch.fft.rfft(features.double(), norm="forward")[..., 3].conj()
H = X.mH @ X
stored = optimiser.state[fno.spectral[1].weight]["Q"][3, :, :8]
Q = torch.complex(*stored.double().split(8)).conj()
turned = Q.mH @ H @ Q
assert_close(turned, torch.linalg.eigvalsh(H).diag() + 0j, atol=1e-5 * H.abs().max(), rtol=0)

# %%
figure, axes = plots.panels(2, size=(3.4, 2.8))
for ax, title, A in zip(axes, ("as Adam sees it", "in its eigenvectors"), (H, turned), strict=True):
    size = A.diag().real.sqrt()
    picture = ax.imshow(A.abs() / size / size[:, None], vmin=0, vmax=1)
    ax.set(title=f"$H_3$ {title}", xlabel="channel", ylabel="channel")
figure.colorbar(picture, ax=axes, label="correlation")
lesson.show(figure, "hessian")

# %% [markdown]
# Many channels of a layer are nearly copies of one another, so scaling each alone leaves the
# valley as narrow as it was. The package also turns the layer's *outputs*, and does the same
# for $W$.
#
# ## Decay that differs by mode
#
# With few samples an FNO memorises, and mostly through $M(k)$, where its parameters are. But the
# multiplier of a differential operator is a smooth function of $k$. So `auto` splits each layer's
# weights into a smooth part $\Pi M$ and the rest, and at each step
#
# $$M(k) \leftarrow M(k) - \tau\, d_k \big(M - \Pi M\big)(k), \qquad
# d_k \propto \text{signal}(k)^{-1/5}.$$
#
# A faint mode, which the samples say little about, ends near what its neighbours suggest. The
# strength $\tau$ follows the gap between training and validation error, and the noise in the
# targets. (Under heavy noise the learning rate also falls, as the error nears the noise's own.)
# Here is the rule alone, on a heat multiplier with noise added.

# %%
modes = ca.ModeSet.box(40)
k = modes.wavenumbers.flatten()
truth = torch.exp(-((k / 14) ** 2))
weight = torch.stack([truth, 0 * truth], 1)[..., None, None] + 0.1 * torch.randn(40, 2, 1, 1)

figure, ax = plots.panels(size=(5.5, 2.8))
ax.plot(k, truth, color="black", label="truth")
ax.plot(k, before := weight[:, 0, 0, 0].clone(), ".", color="0.6", label="estimated")
decay = ModeDecay(modes, signal=1 / (1 + k) ** 5)
for _ in range(20):
    decay(weight, 0.1)
ax.plot(k, after := weight[:, 0, 0, 0], "o", color=plots.colour("auto"), label="after decay")
ax.set(xlabel="wavenumber $k$", ylabel="Re $M(k)$")
ax.legend()
lesson.show(figure, "mode_decay")
assert (after - truth).norm() < 0.8 * (before - truth).norm()

# %% [markdown]
# Plain decay would have pulled the large values at low $k$ towards zero as well.
#
# ## Symmetries from the data
#
# If $u(x)$ solves Burgers' equation, so does $-u(-x)$: every sample is really two. `auto` is not
# told this. After each epoch it tries some reflections on the validation set, and keeps one if the
# model, which has not trained on it, predicts the reflected samples as well as the real ones.
# A small flaw could pass that test, so the last quarter of training sees real samples alone.

# %%
run = ca.fit(train, val, epochs=lesson.pick(30, 100), width=16)
lesson.say("Found: " + "; ".join(run.symmetries))
assert all(name.startswith("reflect") and name.endswith("negated") for name in run.symmetries)

# %% [markdown]
# ## Against tuned baselines
#
# The suite has eight nonlinear problems, fixed before any tuning. Noisy ones are scored against
# clean targets. There are two baselines, at `auto`'s width and epochs: the `standard` FNO, and the
# `incremental` FNO, which grows its box while training. Both get cosine decay, coordinates and
# padding where the data calls for them, and plain weight decay that follows the gap. Each then has
# its box and learning rate tuned *for each problem*, on the validation error of one seed. `auto`
# has one setting for all, which we developed on these same equations, with other samples.
# Its rule for heavy noise was added after a first run of this suite lost on noisy outputs.

# %%
tuning = lesson.full_size("tuning").assign(val=lambda t: t.val_error.map(min))
tuning[["scheme", "setting"]] = tuning.arm.str.split(", ", n=1, expand=True)
settings = tuning[tuning.scheme != "auto"].groupby(["problem", "scheme"], sort=False)
best = tuning.loc[settings.val.idxmin()].set_index(["problem", "scheme"]).setting
best += settings.size().map(" (of {})".format)
lesson.table(best.unstack().loc[tuning.problem.unique()])

# %%
suite = lesson.full_size("recipe")
networks = suite[suite.arm != "ridge"]
lesson.show(plots.ratios(statistics.paired(networks), "standard"), "ratios")
lesson.report(tables.overall(suite, "standard"))

# %% [markdown]
# The last two columns are each arm's cost as a share of the tuned FNO's. *Equal time* cuts `auto`'s
# epochs until it would have taken no longer than that FNO in the tuning run. *A third of the size*
# narrows it until it has at most a third of that FNO's spectral parameters.

# %%
lesson.report(tables.paired(suite[suite.arm.isin(["standard", "incremental", "ridge", "auto"])]))

# %% [markdown]
# The 1D half again, trained now. Below the paper's size the baselines' settings are borrowed, not
# tuned, so this is a check that the code runs and not a fair contest.

# %%
live = lesson.study("recipe_1d")[LIVE]
lesson.compare({LIVE: live[live.arm.isin(["standard", "auto"])]})
assert live.failure.isna().all()

# %% [markdown]
# ## Error against size and against time
#
# Each dot is one seed.

# %%
for cost in plots.COSTS:
    lesson.show(plots.against(networks, cost), cost)

# %% [markdown]
# ## What each part is worth
#
# Each arm leaves out one part; *without selection* uses the tuned FNO's box. Above 1, the part
# helps. This is one seed, so a single dot is a hint: only the mean, and large effects, count.

# %%
ablation = lesson.full_size("ablation")
lesson.show(plots.ratios(statistics.paired(ablation), "auto"), "ablation")
lesson.report(tables.overall(ablation, "auto"))

# %% [markdown]
# ## Beside published figures
#
# One run each, with 1,000 training samples. Our data is regenerated from the FNO paper's
# equations and is not its files, so the comparison is rough.

# %%
runs = lesson.full_size("published")
printed = {"burgers": "0.0149; later 0.0018", "darcy": "0.0108"}
cells = runs[["problem", "epochs", "test_error"]].assign(published_fno=runs.problem.map(printed))
lesson.report(tables.Table(tables.caption(runs), cells))

# %% [markdown]
# ## Where it does not help

# %%
stats = statistics.paired(suite).query("arm == 'auto'").set_index("problem")
weakest = (f"{problem} (×{ratio:.2f})" for problem, ratio in stats.ratio.nlargest(3).items())
lesson.say(f"The gain is least on {', '.join(weakest)}.")

# %% [markdown]
# A recipe can only remove the error that is the network's fault. Noise in the *inputs* leaves an
# error that no predictor avoids, and so does a Darcy coefficient whose edges fall between the
# grid's points. Noise in the *targets* leaves one that only more samples reduce. We infer that
# these problems are near such floors: their errors moved little under anything that we tried.
#
# `auto` also costs more for each epoch, and it keeps more modes than a tuned box on smooth
# problems. It never has to be tuned, which cost the baselines many runs.
#
# ## What we learned
#
# - The write-up's ideas do beat a tuned FNO once they are used differently: the Hessian as a
#   preconditioner, $\lambda_k$ as a pull towards smoothness, the ridge fit as part of the model.
# - No one part carries the gain. The preconditioner and the symmetries give the most, and choosing
#   modes the least: a tuned box is nearly as good. What selection saves is the tuning.
# - Where noise sets the error, little can be gained. We had aimed to halve the error on average,
#   and fall short of that.
#
# Notebook 11 returns to the write-up, and gives a verdict on each of its claims.
#
# ## Exercises
#
# **1. Derive.** Show that if $u(x, t)$ solves $u_t + u u_x = \nu u_{xx}$, then $-u(-x, t)$ does,
# and $u(-x, t)$ does not. Check both with the trained model.

# %% tags=["solution"]
# Each of the three terms changes sign under u → -u(-x). Under u → u(-x), only u u_x does.
errors = {
    sign: ca.relative_l2(run.model(sign * val.inputs.flip(-1)), sign * val.targets.flip(-1))
    for sign in (-1, 1)
}
assert errors[-1] < errors[1] / 3

# %% [markdown]
# **2. Predict, then run.** Does `mode_decay` matter more with 40 training samples or with 400?

# %% tags=["solution"]
# With 40. It acts only once the validation error has parted from the training error.
for count in (40, 400):
    parts = ca.generate("burgers", count, (64,), seed=2), val
    options = {"epochs": lesson.pick(800, 4000) // count, "width": 16}
    fits = [ca.fit(*parts, without=part, **options) for part in (None, "mode_decay")]
    whole, plain = (fit.history.val_error.min() for fit in fits)
    print(f"{count} samples: leaving it out multiplies the error by {plain / whole:.2f}")

# %% [markdown]
# **3. Code.** Write your own training loop with `ca.Preconditioned`, and race it against itself
# without `refresh`, when it is plain Adam.


# %% tags=["solution"]
def race(refresh):
    torch.manual_seed(0)
    model = ca.FNO(1, 1, width=16, modes=ca.ModeSet.box(12))
    optimiser = ca.Preconditioned(model, lr=1e-2, betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 300)
    for step in range(300):
        batch = train[torch.randperm(len(train))[:20]]
        optimiser.zero_grad()
        ca.relative_l2(model(batch.inputs), batch.targets).backward()
        optimiser.step()
        schedule.step()
        if refresh and step % 40 == 0:
            optimiser.refresh(batch.inputs)
    return ca.relative_l2(ca.predict(model, train.inputs), train.targets)


assert race(refresh=True) < race(refresh=False)

# %% [markdown]
# ## References
#
# - N. Vyas et al., *SOAP: Improving and Stabilizing Shampoo using Adam*,
#   [arXiv:2409.11321](https://arxiv.org/abs/2409.11321), 2024.
# - The incremental FNO: [arXiv:2211.15188](https://arxiv.org/abs/2211.15188). Ours is a small
#   scheme after its idea, not its authors' code.
# - Z. Li et al., [arXiv:2010.08895](https://arxiv.org/abs/2010.08895), for the published errors.
# - The write-up: [Condition-Aware Fourier Neural
#   Operators](https://dvdkm.cc/posts/cond_aware_fno/), "Gradient Descent Convergence".
