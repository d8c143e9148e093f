"""The groups that are known when a file is read: its trajectories, and its copies."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.frames import fingerprints
from cafno_utils.data.leaks import MAX_BLOCKS

GLANCE = 16  # values of each input, which tell most inputs apart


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


def marks(inputs: Tensor) -> np.ndarray:
    """A row for each input, equal only for copies. Just those that look alike are fingerprinted."""
    values = inputs.flatten(1)
    places = np.random.default_rng(0).integers(values.shape[1], size=GLANCE)
    glances = np.ascontiguousarray(values.numpy()[:, places]).view(f"V{GLANCE * values.itemsize}")
    _, kind, counts = np.unique(glances[:, 0], return_inverse=True, return_counts=True)
    prints = np.zeros((len(inputs), inputs.shape[1]), np.int64)
    if (alike := counts[kind] > 1).any():
        prints[alike] = fingerprints(inputs[torch.from_numpy(alike)])
    return np.column_stack([kind, prints])


def merge_copies(prints: np.ndarray, labels: Tensor) -> Tensor:
    """Give one label to groups whose inputs, going by their fingerprints, are exact copies."""
    if len(np.unique(prints[:, 0])) == len(prints):
        return labels
    contents = defaultdict(list)
    for label, fingerprint in zip(labels.tolist(), prints, strict=True):
        contents[label].append(fingerprint.tobytes())
    first: dict[bytes, int] = {}
    merged = {label: first.setdefault(b"".join(rows), label) for label, rows in contents.items()}
    return torch.tensor([merged[label] for label in labels.tolist()])
