"""The benchmarks compare like with like. Nothing here is timed."""

import pytest
import torch
from common import Shape, stepper
from torch.testing import assert_close

pytest.importorskip("neuralop")
SHAPE = Shape((16, 16), 4, 8, 2)


def test_the_tuned_peer_is_the_peer_without_its_second_activation():
    x, calls = torch.randn(2, 1, 16, 16), []

    def every_other(v):
        calls.append(v)
        return torch.nn.functional.gelu(v) if len(calls) % 2 else v

    tuned, peer = SHAPE.tuned_peer(), SHAPE.peer()
    for ours, theirs in zip(tuned.parameters(), peer.parameters(), strict=True):
        theirs.data.copy_(ours)
    peer.fno_blocks.non_linearity = every_other
    assert_close(tuned(x), peer(x))
    assert len(calls) == 6


def test_fused_adam_trains_the_peers_complex_weights_as_plain_adam_does():
    (x, y), models = torch.randn(2, 2, 1, 16, 16).unbind(), []
    for options in ({}, {"fused": True}):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            models.append(SHAPE.tuned_peer())
        step = stepper(models[-1], lr=1e-3, eps=1e-4, **options)
        for _ in range(3):
            step(x, y)
    assert_close(*(list(model.parameters()) for model in models))


@pytest.mark.parametrize("side", ["tuned_peer", "ours"])
def test_each_side_takes_a_step_in_bfloat16(side):
    model = getattr(SHAPE, side)()
    before = [p.detach().clone() for p in model.parameters()]
    stepper(model, half=True, fused=True)(*torch.randn(2, 2, 1, 16, 16))
    for old, new in zip(before, model.parameters(), strict=True):
        assert new.isfinite().all() and not torch.equal(old, new)
