"""Replay a whole training step as one CUDA graph: eager steps on a GPU are bound by launches."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from cafno_utils.kernels.cuda import cuda_option
from cafno_utils.model import fused
from cafno_utils.model.fno import FNO
from cafno_utils.training.part import Batch, Part
from cafno_utils.training.trainer import Trainer

WARMUP_STEPS = 2  # they allocate Adam's state and compile kernels, which a capture cannot do


def capture(work: Callable[[], Any]) -> Callable[[], Any]:
    """Record `work` without running it. Each call of the result runs it, into the same outputs."""
    graph = torch.cuda.CUDAGraph()
    # cuBLAS keeps a workspace for each stream, and the end of one graph can free it under another
    # (pytorch issue 193402). Made and dropped inside a capture, it is in that graph's own memory.
    torch._C._cuda_clearCublasWorkspaces()
    with torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
        outputs = work()
    torch._C._cuda_clearCublasWorkspaces()

    def replay() -> Any:
        graph.replay()
        return outputs

    return replay


class Replayed:
    """`step(batch)`. Once `follow` has found that graphs are wanted, it is captured once for each
    size of batch."""

    def __init__(self, step: Callable[[Batch], Tensor]) -> None:
        self.step = step
        self.constants: list[Any] | None = None
        self.calls: Counter[int] = Counter()
        self.graphs: dict[int, tuple[Batch, Callable[[], Tensor]]] = {}

    def follow(self, trainer: Trainer, parts: Sequence[Part]) -> None:
        """A graph holds addresses and plain numbers. Start again if any of them has changed."""
        if trainer.device.type != "cuda" or not cuda_option("graph"):
            return
        if not can_replay(trainer, parts):
            self.constants = None
        elif (now := constants(trainer, parts)) != self.constants:
            self.constants, self.calls, self.graphs = now, Counter(), {}
            half = trainer.config.precision == "bfloat16"
            like = trainer.network.lift.weight.to(torch.bfloat16 if half else torch.float32)
            grid = trainer.plan.domain.padded  # the graph's matrices must outlive their cache
            users = [*trainer.network.spectral, trainer.network.learned_coordinates]
            self.transforms = [user.transform(grid, like) for user in users if user is not None]

    def __call__(self, batch: Batch) -> Tensor:
        size = len(batch.x)
        self.calls[size] += 1
        if self.constants is None or self.calls[size] <= WARMUP_STEPS:
            return self.step(batch)
        if size not in self.graphs:
            fixed = Batch(*(tensor.clone() for tensor in batch))
            self.graphs[size] = fixed, capture(lambda: self.step(fixed))
        slots, replay = self.graphs[size]
        torch._foreach_copy_(slots, batch)
        return replay()


def can_replay(trainer: Trainer, parts: Sequence[Part]) -> bool:
    """A replay would skip the Python in a user's own loss, layer, hook or part."""
    stock = fused.is_stock(trainer.network, FNO) and fused.applies(trainer.network)
    return stock and not trainer.loss.own and all(part.replayable for part in parts)


def constants(trainer: Trainer, parts: Sequence[Part]) -> list[Any]:
    """The modes, and the numbers and tensors that the optimiser's groups and the parts hold."""
    leaves = tree_leaves([trainer.optimiser.param_groups, [vars(part) for part in parts]])
    addresses = [leaf.data_ptr() for leaf in leaves if isinstance(leaf, Tensor)]
    numbers = [leaf for leaf in leaves if isinstance(leaf, int | float)]
    return [max(trainer.sets), addresses, numbers]
