"""What the benchmarks share: the peer model, timing by turns, and the record of a run."""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import cafno_utils as ca
from cafno_utils.study.tables import rounded
from cafno_utils.study.trial import machine

RESULTS = Path(__file__).parents[1] / "results" / "benchmarks"


class Shape(NamedTuple):
    """`modes` is half the peer's n_modes: it keeps -m ≤ k < m, and 0 ≤ k < m on the last axis."""

    grid: tuple[int, ...]
    modes: int
    width: int
    batch: int
    share: float = 1.0  # of those modes, drawn at random; the peer can only keep the whole box

    def mode_set(self) -> ca.ModeSet:
        m, dim = self.modes, len(self.grid)
        k = torch.cartesian_prod(*[torch.arange(-m, m)] * (dim - 1), torch.arange(m))
        k = ca.ModeSet(k).wavenumbers
        order = torch.randperm(len(k), generator=torch.Generator().manual_seed(0))
        return ca.ModeSet(k[order[: round(self.share * len(k))]])

    def ours(self) -> nn.Module:
        return ca.FNO(1, 1, self.width, self.mode_set())

    def peer(self) -> nn.Module:
        from neuralop.models import FNO

        n_modes = (*[2 * self.modes] * (len(self.grid) - 1), 2 * self.modes - 2)
        return FNO(
            n_modes, 1, 1, self.width, use_channel_mlp=False, positional_embedding=None,
            lifting_channel_ratio=0, projection_channel_ratio=2,
        )  # fmt: skip

    def tuned_peer(self) -> nn.Module:
        """Without a channel MLP, the peer calls its activation twice in a row. Once is enough."""

        def layer(x: Tensor, index: int, output_shape: None = None) -> Tensor:
            x = blocks.convs[index](x) + blocks.fno_skips[index](x)
            return F.gelu(x) if index < blocks.n_layers - 1 else x

        model = self.peer()
        blocks = model.fno_blocks
        blocks.forward = layer
        return model


REFERENCE = Shape((64, 64), 12, 64, 20)


def training_step(
    model: nn.Module, shape: Shape, device: str = "cpu", half: bool = False, **adam: Any
) -> Callable[[], None]:
    """Forward, backward and Adam, with torch's default Adam on both sides unless told."""
    x, y = torch.randn(2, shape.batch, 1, *shape.grid, device=device)
    return partial(stepper(model.to(device), half, lr=1e-4, **adam), x, y)


def stepper(model: nn.Module, half: bool = False, **adam: Any) -> Callable[[Tensor, Tensor], None]:
    """One step on a batch of inputs and targets, for either side's model."""
    parameters = list(model.parameters())
    # Fused Adam refuses the peer's complex weights, but takes real views of them.
    views = {
        p: torch.view_as_real(p.detach()) for p in parameters if p.is_complex() and "fused" in adam
    }
    optimiser = torch.optim.Adam([views.get(p, p) for p in parameters], **adam)

    def step(x: Tensor, y: Tensor) -> None:
        for p in parameters:
            p.grad = None
        with torch.autocast(x.device.type, torch.bfloat16, half, cache_enabled=False):
            output = model(x)
        (output - y).square().mean().backward()
        for p, view in views.items():
            view.grad = torch.view_as_real(p.grad)
        optimiser.step()

    return step


def race(runners: dict[str, Callable[[], Any]], seconds: float = 3.0) -> dict[str, float]:
    """Median milliseconds of each, taking turns for about `seconds` and at least five rounds."""

    def once(run: Callable[[], Any]) -> float:
        started = time.perf_counter()
        run()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return 1e3 * (time.perf_counter() - started)

    for run in runners.values():
        once(run)
    rounds, deadline = [], time.perf_counter() + seconds
    while len(rounds) < 5 or time.perf_counter() < deadline:
        rounds.append([once(run) for run in runners.values()])
    return dict(zip(runners, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def report(name: str, tables: dict[str, list[dict[str, Any]]], device: str = "cpu") -> None:
    """Print the tables, and write them to results/benchmarks as NAME.json and NAME.md."""
    about = machine(device) | {"threads": torch.get_num_threads()}
    text = "# `benchmarks/{}.py`\n\n{hardware}, {threads} threads; {versions}.\n".format(
        name, **about
    )
    for title, rows in tables.items():
        table = pd.DataFrame(rows).map(rounded)
        text += f"\n## {title}\n\n{table.to_markdown(index=False, disable_numparse=True)}\n"
    print(text)
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.md").write_text(text, encoding="utf-8")
    (RESULTS / f"{name}.json").write_text(json.dumps(about | {"tables": tables}, indent=1))
