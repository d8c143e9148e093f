"""The layer and the model in other people's code."""

import socket

import pytest
import torch
import truths
from torch.testing import assert_close

import cafno_utils as ca


def models():
    torch.manual_seed(0)
    sparse = ca.ModeSet([(0, 0), (1, 0), (-3, 2)])
    yield ca.SpectralConv(1, 1, sparse), (8, 9)
    yield ca.SpectralConv(1, 1, ca.ModeSet.box(100)), (256,)  # by FFT
    yield ca.FNO(1, 1, 4, sparse, 2, coordinates=True, padding=0.2), (8, 9)
    data = ca.generate("heat", 30, (16,))
    yield ca.fit(data, epochs=1, width=4, layers=1, progress=False).model, (16,)


def test_compile_takes_one_graph_on_each_grid():
    for model, grid in models():
        torch.compiler.reset()
        compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
        for batch, extra in ((2, 0), (3, 3)):
            x = truths.white(batch, 1, [n + extra for n in grid]).float().requires_grad_()
            truths.assert_same_with_gradients(compiled(x), model(x), [x, *model.parameters()], 1e-5)


def test_export_for_any_batch_leaves_the_model_usable():
    for model, grid in models():
        x = truths.white(5, 1, [n + 1 for n in grid]).float()  # a grid that is new to the model
        batch = ({0: torch.export.Dim.DYNAMIC},)
        program = torch.export.export(model, (x[:2],), dynamic_shapes=batch)
        assert_close(program.module()(x), model(x))


def small_fno():
    torch.manual_seed(0)
    return ca.FNO(1, 1, 16, ca.ModeSet.box(4, 4), 2)


def distributed_gradients(rank, folder):
    torch.set_num_threads(1)
    address = (folder / "meeting").as_uri()
    torch.distributed.init_process_group("gloo", address, rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(small_fno())
    for _ in range(2):  # a parameter without a gradient would fail the second step
        model.zero_grad()
        model(truths.white(4, 1, (160, 160)).float()[rank::2]).square().mean().backward()
    torch.save([p.grad for p in model.parameters()], folder / f"{rank}.pt")
    torch.distributed.destroy_process_group()


def test_two_processes_find_the_whole_batchs_gradient(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_nameindex()[0][1])  # loopback
    torch.multiprocessing.spawn(distributed_gradients, (tmp_path,), 2)
    model = small_fno()
    model(truths.white(4, 1, (160, 160)).float()).square().mean().backward()
    for rank in (0, 1):
        assert_close(torch.load(tmp_path / f"{rank}.pt"), [p.grad for p in model.parameters()])


def test_a_plain_loop_learns_a_multiplier():
    torch.manual_seed(0)
    data, layer = ca.generate("heat", 32, (32,)), ca.SpectralConv(1, 1, ca.ModeSet.full((32,)))
    optimiser = torch.optim.Adam(layer.parameters(), 0.05)
    for _ in range(300):
        optimiser.zero_grad()
        (layer(data.inputs) - data.targets).square().mean().backward()
        optimiser.step()
    exact = torch.exp(-0.01 * 0.05 * (2 * torch.pi * torch.arange(1, 9)) ** 2)
    assert layer.multiplier[1:9].real.flatten().tolist() == pytest.approx(exact.tolist(), abs=1e-3)
