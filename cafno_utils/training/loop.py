"""The one training loop. It takes a list of models, and steps those of one shape as one batch."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor
from torch.func import functional_call, vmap
from tqdm.auto import tqdm

from cafno_utils.training.trainer import Trainer

TOGETHER_VALUES = 2**20  # models join a batch while one hidden field of it stays in cache


def _outputs(team: Sequence[Trainer], inputs: list[Tensor]) -> Sequence[Tensor]:
    network = team[0].network
    if len(team) == 1:
        return [network(inputs[0])]
    members = [dict(trainer.network.named_parameters()) for trainer in team]
    stacked = {name: torch.stack([member[name] for member in members]) for name in members[0]}
    return vmap(partial(functional_call, network))(stacked, torch.stack(inputs)).unbind()


def step(team: Sequence[Trainer], samples: Sequence[Tensor]) -> Tensor:
    """One forward, backward and Adam step of each model. Returns their losses."""
    first = team[0]
    half = first.config.precision == "bfloat16"
    with torch.autocast(first.x.device.type, torch.bfloat16, half, cache_enabled=False):
        outputs = _outputs(team, [t.x[i] for t, i in zip(team, samples, strict=True)])
    pairs = [t.loss(y, i) for t, y, i in zip(team, outputs, samples, strict=True)]
    losses, objectives = zip(*pairs, strict=True)
    torch.autograd.backward(objectives)
    for trainer in team:
        trainer.optimiser.step()
        trainer.optimiser.zero_grad()
    return torch.stack(losses)


def teams(trainers: Sequence[Trainer]) -> Iterator[Sequence[Trainer]]:
    alike: dict[object, list[Trainer]] = {}
    for t in trainers:
        shape = (t.x.shape, t.y.shape, t.network.coordinates, t.network.padding, *t.network.modes)
        alike.setdefault(shape, []).append(t)
    for group in alike.values():
        t = group[0]
        values = t.config.batch_size * t.x[0, 0].numel() * t.config.width
        size = max(1, TOGETHER_VALUES * (64 if t.x.is_cuda else 1) // values)
        yield from (group[start : start + size] for start in range(0, len(group), size))


@contextmanager
def _tf32(wanted: bool) -> Iterator[None]:
    before = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = "tf32" if wanted else before
    try:
        yield
    finally:
        torch.backends.cuda.matmul.fp32_precision = before


def train(
    trainers: Sequence[Trainer],
    after_epoch: Callable[[Trainer], None] | None = None,
    progress: bool = True,
) -> None:
    """Run the remaining epochs of models that share their options but for the seed."""
    config, done = trainers[0].config, len(trainers[0].history)
    bar = tqdm(
        total=config.epochs, initial=done, unit="epoch", **({} if progress else {"disable": True})
    )
    with bar:
        for epoch in range(done, config.epochs):
            for team in list(teams(trainers)):
                started = time.perf_counter()
                for trainer in team:
                    trainer.set_decay()
                batches = list(zip(*(trainer.batches(epoch) for trainer in team), strict=True))
                total = torch.zeros(len(team), device=team[0].x.device)
                with _tf32(config.precision == "tf32"):
                    for i, samples in enumerate(batches):
                        for trainer in team:
                            trainer.set_rate((epoch + (i + 0.5) / len(batches)) / config.epochs)
                        total += step(team, samples) * len(samples[0])
                losses = (total / len(team[0].x)).tolist()  # the epoch's only wait for the device
                seconds = (time.perf_counter() - started) / len(team)
                for trainer, loss in zip(team, losses, strict=True):
                    trainer.record(loss, seconds)
                    if after_epoch:
                        after_epoch(trainer)
            bar.set_postfix(val=f"{trainers[0].history[-1]['val_error']:.3g}", refresh=False)
            bar.update()
