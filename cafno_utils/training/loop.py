"""The one training loop. All that tells one scheme from another is in its list of parts."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.pairs import Pairs
from cafno_utils.kernels.cuda import tf32
from cafno_utils.progress import bar
from cafno_utils.training.graph import Replayed
from cafno_utils.training.part import Batch, Part
from cafno_utils.training.trainer import Trainer

PIECE_VALUES = 2**21  # in one hidden field: 8 MB


def train(
    trainer: Trainer,
    parts: Sequence[Part],
    progress: bool = True,
    save: Callable[[], None] | None = None,
) -> None:
    """Run the epochs that are left, and call `save` after each."""
    config, feed = trainer.config, Feed(trainer, parts)
    advance = Replayed(partial(step, trainer, parts))  # a plain call, except on a GPU
    hidden = {} if progress else {"disable": True}  # disable=False would beat TQDM_DISABLE
    epochs, trainer.shows_progress = None if config.minutes else config.epochs, progress
    shown = bar(total=epochs, initial=trainer.epoch, unit="epoch", **hidden)
    with shown, trainer.on_its_device():
        while trainer.progress < 1:
            started, total = time.perf_counter(), torch.zeros((), device=trainer.device)
            seen = 0
            trainer.seed_epoch()
            for part in parts:
                part.before_epoch(trainer)
            advance.follow(trainer, parts)
            for batch in feed:
                trainer.set_rate(trainer.plan.lr * math.prod(part.rate(trainer) for part in parts))
                for part in parts:
                    part.before_step(trainer, batch)
                total += advance(batch) * len(batch.x)
                trainer.step, seen = trainer.step + 1, seen + len(batch.x)
                if trainer.clock.share >= 1:
                    break
            loss = float(total / seen)  # the epoch's only wait for the device
            trainer.record(loss, time.perf_counter() - started)
            for part in parts:
                part.after_epoch(trainer)
            trainer.remember_best()
            if save:
                save()
            shown.set_postfix(val=f"{trainer.history[-1]['val_error']:.3g}", refresh=False)
            shown.update()


@torch.enable_grad()
def step(trainer: Trainer, parts: Sequence[Part], batch: Batch) -> Tensor:
    """Forward, backward and one step of Adam. Returns the loss without the parts' penalties."""
    precision, losses = trainer.config.precision, []
    with tf32(precision == "tf32"):
        for piece in _pieces(trainer, batch):
            half, share = precision == "bfloat16", len(piece.x) / len(batch.x)
            with torch.autocast(trainer.device.type, torch.bfloat16, half, cache_enabled=False):
                output = trainer.network(piece.x)
            loss = trainer.loss(output, piece)
            penalties = (part.penalty(trainer, piece, output) for part in parts)
            (share * sum((term for term in penalties if term is not None), loss)).backward()
            losses.append(share * loss.detach())
        for part in parts:
            part.before_update(trainer)
        trainer.optimiser.step()
    trainer.optimiser.zero_grad()
    return sum(losses[1:], losses[0])


def _pieces(trainer: Trainer, batch: Batch) -> Iterable[Batch]:
    """A CPU takes a large batch in pieces, whose gradients add up: it needs less memory."""
    values = len(batch.x) * trainer.plan.hidden_values
    if trainer.device.type != "cpu" or values <= PIECE_VALUES or callable(trainer.config.loss):
        return [batch]
    count = min(len(batch.x), math.ceil(values / PIECE_VALUES))
    return map(Batch, *(tensor.tensor_split(count) for tensor in batch))


class Feed:
    """The coming epoch's batches, in an order that depends on the seed and the epoch alone.

    Samples are prepared a chunk at a time. Those in memory are one chunk, which stays on the
    device from epoch to epoch unless a part changes it.
    """

    def __init__(self, trainer: Trainer, parts: Sequence[Part]) -> None:
        self.trainer, self.parts = trainer, parts
        self.pairs: Pairs | None = None

    def __iter__(self) -> Iterator[Batch]:
        trainer, config, data = self.trainer, self.trainer.config, self.trainer.task.train
        order = np.random.default_rng([config.seed, trainer.epoch]).permutation(len(data))
        for pairs, places in data.chunks(torch.from_numpy(order), trainer.plan.batch_size):
            for part in self.parts:
                given, pairs = pairs, part.samples(trainer, pairs)
                if not isinstance(pairs, Pairs) or len(pairs) != len(given):
                    raise ValueError(f"{type(part).__name__}.samples must return as many Pairs")
            if pairs is not self.pairs:
                self.pairs, self.chunk = pairs, trainer.loss.encode(pairs)
            for index in places.to(trainer.device).split(trainer.plan.batch_size):
                yield Batch(*(tensor[index] for tensor in self.chunk))
