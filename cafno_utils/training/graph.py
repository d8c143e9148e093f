"""Replay a whole training step as one CUDA graph: eager steps on a GPU are bound by launches."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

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
    """`step(samples)`, captured once for each size of batch.

    A graph holds addresses and plain numbers, so one of these serves only while the parameters
    and the optimiser's settings stay the same. `held` are other tensors that it must keep alive.
    """

    def __init__(self, step: Callable[[Sequence[Tensor]], Tensor], held: Any = None) -> None:
        self.step, self.held = step, held
        self.calls: dict[int, int] = {}
        self.graphs: dict[int, tuple[list[Tensor], Callable[[], Tensor]]] = {}

    def __call__(self, samples: Sequence[Tensor]) -> Tensor:
        size = len(samples[0])
        self.calls[size] = self.calls.get(size, 0) + 1
        if self.calls[size] <= WARMUP_STEPS:
            return self.step(samples)
        if size not in self.graphs:
            fixed = [index.clone() for index in samples]
            self.graphs[size] = fixed, capture(lambda: self.step(fixed))
        slots, replay = self.graphs[size]
        for slot, index in zip(slots, samples, strict=True):
            slot.copy_(index)
        return replay()
