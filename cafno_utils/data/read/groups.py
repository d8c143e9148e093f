"""The groups that are known when a file is read: its trajectories, or blocks of their time."""

import torch
from torch import Tensor

from cafno_utils.data.leaks import MAX_BLOCKS


def time_blocks(count: int, windows: int, overlap: int) -> Tensor:
    """A label for each of `count` pairs, cut `windows` to a trajectory; -1 means leave it out.

    The label is the trajectory. Fewer than three cannot fill a training, a validation and a test
    set, so each is cut into blocks of time. A pair shares time steps with the next `overlap`
    pairs, so the last `overlap` of a block are left out.
    """
    index = torch.arange(count)
    if count > 2 * windows or windows == 1:
        return index // windows
    windows = min(windows, count)
    blocks = max(1, min(MAX_BLOCKS, windows // (3 * overlap + 1)))
    step = index % windows
    block, later = (s * blocks // windows for s in (step, (step + overlap).clamp(max=windows - 1)))
    return torch.where(block == later, index // windows * blocks + block, -1)
