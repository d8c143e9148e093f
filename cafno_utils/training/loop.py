"""The one training loop. It takes a list of models, and steps those of one shape as one batch."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call, vmap

from cafno_utils.kernels.cuda import cuda_option, tf32
from cafno_utils.progress import bar
from cafno_utils.training.graph import Replayed
from cafno_utils.training.trainer import Trainer

# Models join a team while one hidden field of it stays in a core's own cache. Beyond that size
# the arithmetic outweighs the overhead that they share, and a CPU is faster taking them in turn.
TOGETHER_VALUES = 2**17
Team = tuple[Trainer, ...]
Step = Callable[[Sequence[Tensor]], Tensor]


def _outputs(team: Team, inputs: list[Tensor]) -> Sequence[Tensor]:
    network = team[0].network
    if len(team) == 1:
        return [network(inputs[0])]
    members = [dict(trainer.network.named_parameters()) for trainer in team]
    stacked = {name: torch.stack([member[name] for member in members]) for name in members[0]}
    return vmap(partial(functional_call, network))(stacked, torch.stack(inputs)).unbind()


def step(team: Team, samples: Sequence[Tensor]) -> Tensor:
    """One forward, backward and Adam step of each model. Returns their losses."""
    half = team[0].config.precision == "bfloat16"
    with torch.autocast(team[0].x.device.type, torch.bfloat16, half, cache_enabled=False):
        outputs = _outputs(team, [t.x[i] for t, i in zip(team, samples, strict=True)])
    pairs = [t.loss(y, i) for t, y, i in zip(team, outputs, samples, strict=True)]
    losses, objectives = zip(*pairs, strict=True)
    torch.autograd.backward(objectives)
    for trainer in team:
        trainer.update()
    return torch.stack(losses)


def _teams(trainers: Sequence[Trainer]) -> Iterator[Team]:
    alike: dict[object, list[Trainer]] = {}
    for t in trainers:
        shape = (t.x.shape, t.y.shape, t.network.coordinates, t.network.padding, *t.network.modes)
        alike.setdefault(shape, []).append(t)
    for group in alike.values():
        t = group[0]
        values = t.config.batch_size * t.x[0, 0].numel() * t.config.width
        size = max(1, TOGETHER_VALUES * (256 if t.x.is_cuda else 1) // values)
        yield from (tuple(group[start : start + size]) for start in range(0, len(group), size))


def _stepper(team: Team, graphs: dict[Trainer, tuple[Any, Step]]) -> Step:
    """The team's step: eager, or its graph, which is made anew when what it holds has changed."""
    first = team[0]
    if not (first.x.is_cuda and cuda_option("graph")):
        return partial(step, team)
    state = [(t, max(t.sets), t.decay) for t in team]
    if first not in graphs or graphs[first][0] != state:
        like = first.x[:0].bfloat16() if first.config.precision == "bfloat16" else first.x
        transforms = [conv.transform(first.plan.grid, like) for conv in first.network.convs]
        graphs[first] = state, Replayed(partial(step, team), transforms)
    return graphs[first][1]


def _epoch(team: Team, graphs: dict[Trainer, tuple[Any, Step]]) -> None:
    config, epoch, started = team[0].config, len(team[0].history), time.perf_counter()
    for trainer in team:
        trainer.set_decay()
    advance = _stepper(team, graphs)
    batches = list(zip(*(trainer.batches(epoch) for trainer in team), strict=True))
    total = torch.zeros(len(team), device=team[0].x.device)
    # Graphs and Triton work on the current GPU, whichever one the tensors are on.
    with tf32(config.precision == "tf32"), torch.enable_grad(), torch.cuda.device_of(total):
        for i, samples in enumerate(batches):
            for trainer, batch in zip(team, samples, strict=True):
                trainer.set_rate((epoch + (i + 0.5) / len(batches)) / config.epochs)
                trainer.precondition(epoch * len(batches) + i, batch)
            total += advance(samples) * len(samples[0])
    losses = (total / len(team[0].x)).tolist()  # the epoch's only wait for the device
    seconds = (time.perf_counter() - started) / len(team)
    for trainer, loss in zip(team, losses, strict=True):
        trainer.record(loss, seconds)


def train(
    trainers: Sequence[Trainer],
    after_epoch: Callable[[Trainer], None] = lambda trainer: None,
    progress: bool = True,
) -> None:
    """Run the remaining epochs of models that share their options but for the seed."""
    epochs, done = trainers[0].config.epochs, len(trainers[0].history)
    graphs: dict[Trainer, tuple[Any, Step]] = {}
    hidden: Any = {} if progress else {"disable": True}  # disable=False would beat TQDM_DISABLE
    with bar(total=epochs, initial=done, unit="epoch", **hidden) as shown:
        for _ in range(done, epochs):
            for team in list(_teams(trainers)):
                _epoch(team, graphs)
            for trainer in trainers:
                after_epoch(trainer)
            shown.set_postfix(val=f"{trainers[0].history[-1]['val_error']:.3g}", refresh=False)
            shown.update()
