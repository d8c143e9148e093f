"""Where transforming only the kept modes stops beating the FFT: a round trip with its gradient."""

from functools import partial

import torch
from common import race, report

from cafno_utils import ModeSet
from cafno_utils.kernels.transform import FFTTransform, MatrixTransform, Space, along, transform

CASES = {
    (256,): (4, 16, 32, 64, 128),
    (4096,): (4, 16, 32, 64, 128, 256, 512),
    (64, 64): (4, 8, 16, 32),
    (85, 85): (4, 8, 16, 32, 43),
    (256, 256): (4, 8, 16, 32, 64, 128),
    (32, 32, 32): (4, 8, 16),
}
WIDTH, POINTS = 32, 2**16


def round_trip(t, v):
    along(t.S, t.synthesise(t.analyse(along(t.A, v)))).backward(v.detach())
    v.grad = None


def main():
    rows = []
    for grid, sizes in CASES.items():
        v = torch.randn(max(POINTS // torch.Size(grid).numel(), 1), *grid, WIDTH)
        v = v.view(-1, grid[-1], WIDTH).requires_grad_()
        for size in sizes:
            modes = ModeSet.box(*[size] * len(grid))
            space = Space(grid, ("periodic",) * len(grid), v.dtype, v.device)
            both = {
                "matrix ms": MatrixTransform(modes, space),
                "FFT ms": FFTTransform(modes, space),
            }
            times = race({name: partial(round_trip, t, v) for name, t in both.items()}, 0.2)
            chosen = (
                "FFT"
                if isinstance(transform(modes, grid, space.bases, v), FFTTransform)
                else "matrix"
            )
            about = {"grid": "×".join(map(str, grid)), "box": size}
            rows.append(about | {"flops": both["matrix ms"].flops} | times | {"chosen": chosen})
    report("crossover", {"Round trip": rows})


if __name__ == "__main__":
    main()
