"""Labels that keep related samples on one side of a split, so that no score is of memory.

Samples are related if they were given one label, if their inputs are copies, if they share a frame
of a trajectory, or if they lie side by side in one.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.sparse import csgraph, csr_array
from scipy.spatial import KDTree

from cafno_utils.data.frames import first_copies, moments

MAX_BLOCKS = 10
LARGE = 0.4  # a trajectory with more than this share of the samples is cut into blocks of time
NEAR = 0.75  # of the distance to the next pair of a chain


def independent(
    labels: np.ndarray, prints: np.ndarray, d_in: int, sketches: Callable[[], np.ndarray]
) -> np.ndarray:
    """Labels that join the given ones wherever samples are related; -1 means leave it out.

    `prints` are the samples' fingerprints. `sketches` gives a few values of each one's input.
    """
    groups = np.unique(labels, return_inverse=True)[1]
    uses = moments(prints, d_in)
    shared = np.stack([uses["sample"], uses.groupby("frame")["sample"].transform("first")])
    links = np.hstack([shared, [np.arange(len(groups)), first_copies(prints[:, :d_in])]])
    runs = _joined(groups, links)
    if uses.empty:
        return runs
    links = np.hstack([links, _side_by_side(runs, shared, sketches())])
    runs = _joined(groups, links)
    for run in np.unique(runs[uses["sample"]]):
        if (inside := runs == run).mean() > LARGE:
            blocks = _blocks(groups, inside, links, uses[inside[uses["sample"]]])
            runs[inside] = np.where(blocks < 0, -1, blocks + runs.max() + 1)[inside]
    return runs


def _graph(groups: np.ndarray, links: np.ndarray) -> csr_array:
    count = groups.max() + 1
    return csr_array((np.ones(links.shape[1]), groups[links]), (count, count))


def _joined(groups: np.ndarray, links: np.ndarray) -> np.ndarray:
    return csgraph.connected_components(_graph(groups, links), directed=False)[1][groups]


def _side_by_side(chains: np.ndarray, shared: np.ndarray, sketches: np.ndarray) -> np.ndarray:
    """Links between chains that follow one path.

    With targets 20 frames ahead, shared frames join a run into 20 chains, which interleave. Most
    samples of such a chain have a close neighbour in the next chain.
    """
    points = (sketches - sketches.mean(0)) / sketches.std(0).clip(1e-300)
    step = np.zeros(len(points))
    for end in shared:
        np.maximum.at(step, end, np.linalg.norm(points[shared[0]] - points[shared[1]], axis=1))
    distinct = np.unique(first_copies(points))
    distance, near = KDTree(points[distinct]).query(points[distinct], min(3, len(distinct)), eps=1)
    step = np.where(step > 0, step, np.median(step[shared[0]]))
    row, column = np.nonzero(distance.reshape(len(distinct), -1) < NEAR * step[distinct, None])
    a, b = distinct[row], distinct[near.reshape(len(distinct), -1)[row, column]]
    votes = pd.DataFrame({"a": a, "own": chains[a], "other": chains[b]})
    agree = votes.groupby(["own", "other"]).a.transform("nunique")
    return np.stack([a, b])[:, agree > np.bincount(chains[distinct])[chains[a]] / 2]


def _blocks(
    groups: np.ndarray, inside: np.ndarray, links: np.ndarray, uses: pd.DataFrame
) -> np.ndarray:
    """Stretches of one trajectory, with -1 for a sample that shares a frame with an earlier one.

    Time is taken to be the order of the samples, or if they were shuffled, that of their links.
    """
    linked = csgraph.reverse_cuthill_mckee(_graph(groups, links)).argsort()[groups]
    for count in range(MAX_BLOCKS, 2, -1):
        for time in (groups, linked):
            rank = np.sort(time[inside]).searchsorted(time)
            block = rank * count // inside.sum()
            owners = pd.Series(block[uses["sample"]], uses.index)
            block[uses["sample"][owners > owners.groupby(uses.frame).transform("min")]] = -1
            if (block[inside] < 0).mean() <= 1 / 3:
                return block
    return block
