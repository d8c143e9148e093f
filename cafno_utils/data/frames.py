"""Samples that were cut from one trajectory, found again by the frames that they share.

A *frame* is one channel of one side of a pair, and a *slot* is its place: the input channels come
first, and then the target channels. Frames are compared by their fingerprints, so bit for bit.
"""

import hashlib

import numpy as np
import pandas as pd
import torch
from torch import Tensor


def fingerprints(*sides: Tensor) -> np.ndarray:
    """A number for each frame's exact values, (samples, slots)."""
    kind = np.result_type(*(side[:0].cpu().numpy() for side in sides))
    columns = []
    for side in sides:
        frames = np.ascontiguousarray(side.cpu().numpy(), kind).reshape(-1, side[0, 0].numel())
        digests = b"".join(hashlib.sha256(frame).digest()[:8] for frame in frames)
        columns.append(np.frombuffer(digests, np.int64).reshape(len(side), -1))
    return np.hstack(columns)


def first_copies(prints: np.ndarray) -> np.ndarray:
    """For each row, the index of the first row that equals it."""
    _, first, kind = np.unique(prints, axis=0, return_index=True, return_inverse=True)
    return first[kind]


def moments(prints: np.ndarray, d_in: int) -> pd.DataFrame:
    """A row (sample, slot, frame) for each use of a frame that moves from slot to slot.

    That is a target of one pair and an input of another, or a frame that a window slides over.
    A fixed field or a parameter is shared too, but stays in its slot, or recurs there.
    """
    sample, slot = np.indices(prints.shape).reshape(2, -1)
    uses = pd.DataFrame({"sample": sample, "slot": slot, "frame": prints.ravel()})
    for column in ("slot", "sample"):
        uses = uses[uses.groupby("frame")[column].transform("nunique") > 1]
    given, wanted = uses[uses.slot < d_in], uses[uses.slot >= d_in]
    distinct = uses[np.isin(uses["sample"], first_copies(prints))]
    recurs = uses.frame.isin(distinct.frame[distinct.duplicated(["frame", "slot"])])
    # A frame that recurs is still a moment if it is predicted, as with several lead times.
    copied = given.merge(wanted, on=["sample", "frame"]).frame
    predicted = uses.frame.isin(wanted.frame) & ~uses.frame.isin(copied)
    return uses[uses.frame.isin(given.frame) & (~recurs | predicted)]


def feedback(prints: np.ndarray, d_in: int) -> dict[int, int]:
    """For each input slot that a rollout refills, the slot of the step before that it comes from.
    It is empty unless the pairs are steps of trajectories."""
    if not np.isin(prints[:, d_in:], prints[:, :d_in]).any():
        return {}
    uses, best = moments(prints, d_in), dict[int, int]()
    for sample in uses["sample"][uses.slot >= d_in].unique()[:20]:
        slots = {frame: slot for slot, frame in enumerate(prints[sample])}
        later = uses["sample"][uses.frame.isin(prints[sample, d_in:]) & (uses.slot < d_in)]
        for other in later[later != sample].unique()[:20]:
            shared = {
                j: slots[frame] for j, frame in enumerate(prints[other, :d_in]) if frame in slots
            }
            shared = {j: slot for j, slot in shared.items() if j != slot}  # less the fixed fields
            best = max(best, shared, key=len)  # the very next step shares the most
    return best


def successors(prints: np.ndarray, d_in: int, slots: dict[int, int]) -> np.ndarray:
    """For each pair, the one that comes next in its trajectory, or -1. `slots` are `feedback`'s."""
    known = {row.tobytes(): i for i, row in enumerate(prints[:, :d_in])}
    wanted = prints[:, [slots.get(slot, slot) for slot in range(d_in)]]
    later = np.array([known.get(row.tobytes(), -1) for row in wanted])
    return np.where(later == np.arange(len(later)), -1, later)


def window_feedback(d_in: int, d_out: int, history: int) -> dict[int, int]:
    """`feedback` for inputs that are the last `history` states, oldest first, then fixed fields."""
    older = (history - 1) * d_out
    return {j: j + d_out if j < older else d_in + j - older for j in range(history * d_out)}


def advanced(inputs: Tensor, outputs: Tensor, slots: dict[int, int]) -> Tensor:
    """The inputs of the next step. `slots` are `feedback`'s."""
    both = torch.cat([inputs.to(outputs.dtype), outputs], 1)
    return both[:, [slots.get(slot, slot) for slot in range(inputs.shape[1])]]
