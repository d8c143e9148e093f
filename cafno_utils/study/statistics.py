"""Paired comparisons: two arms meet on the same seed, so on the same data and first weights."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit


def ratio_interval(errors: pd.Series, baseline: pd.Series) -> tuple[float, float, float]:
    """The geometric mean of the paired ratios, and its 95% t interval."""
    logs = np.log((errors / baseline).dropna())
    half = stdtrit(len(logs) - 1, 0.975) * logs.sem()
    return tuple(np.exp(logs.mean() + np.array([0, -half, half])))


def paired(
    trials: pd.DataFrame, baseline: str | None = None, metric: str = "test_error"
) -> pd.DataFrame:
    """Per problem and arm: the mean error, and the ratio to `baseline` (by default the first arm).

    `failed` counts the trials that are in no mean because they have no result.
    """
    baseline = baseline or trials.arm.iloc[0]
    trials = trials.reindex(columns=trials.columns.union([metric, "modes"])).set_index("seed")
    rows = []
    for (problem, arm), runs in trials.groupby(["problem", "arm"], sort=False):
        base = trials[(trials.problem == problem) & (trials.arm == baseline)][metric]
        ratios = (runs[metric] / base).dropna()
        rows.append(
            {"problem": problem, "arm": arm, "modes": runs.modes.dropna().map(np.mean).mean()}
            | {"error": runs[metric].mean()}
            | dict(zip(("ratio", "low", "high"), ratio_interval(runs[metric], base), strict=True))
            | {"wins": (ratios < 1).sum(), "pairs": len(ratios), "failed": runs.failure.count()}
        )
    return pd.DataFrame(rows)


def paired_table(
    trials: pd.DataFrame, baseline: str | None = None, metric: str = "test_error"
) -> pd.DataFrame:
    """`paired`, rounded for reading."""
    baseline = baseline or trials.arm.iloc[0]
    stats = paired(trials, baseline, metric)
    ratio = stats.apply(lambda r: f"{r.ratio:.3g} [{r.low:.3g}, {r.high:.3g}]", axis=1)
    wins = stats.wins.astype(str) + "/" + stats.pairs.astype(str)
    table = stats[["problem", "arm"]].assign(modes=stats.modes.map("{:.3g}".format))
    table[metric] = stats.error.map("{:.3g}".format)
    table[f"ratio to {baseline} [95%]"] = ratio.where(stats.arm != baseline, "")
    table["wins"] = wins.where(stats.arm != baseline, "")
    return table.assign(failed=stats.failed) if stats.failed.any() else table


def verdict(trials: pd.DataFrame, arm: str, baseline: str) -> str:
    """One sentence on where `arm` wins and loses, judged by the 95% interval of its ratio."""
    stats = paired(trials, baseline)
    stats = stats[stats.arm == arm]
    kind = np.select([stats.high < 1, stats.low > 1], ["better", "worse"], "within seed noise")
    parts = [
        f"{word} on " + ", ".join(f"{row.problem} (×{row.ratio:.2g})" for row in rows.itertuples())
        for word, rows in stats.groupby(kind)
    ]
    return f"Against `{baseline}`, the error of `{arm}` is {'; '.join(parts)}."


def caption(trials: pd.DataFrame) -> str:
    """The seeds, size and hardware, which every table states."""
    first = trials.iloc[0]
    hardware = " and ".join(trials.get("hardware", pd.Series()).dropna().unique())
    failed = trials.failure.count()
    return (
        f"{trials.seed.nunique()} seeds; grid {'×'.join(map(str, first.grid))}, {first.samples} "
        f"training samples, width {first.width}, {first.epochs} epochs; {hardware or 'no result'}."
    ) + (f" {failed} of {len(trials)} trials FAILED and are in no mean." if failed else "")


def markdown(trials: pd.DataFrame, baseline: str | None = None, metric: str = "test_error") -> str:
    table = paired_table(trials, baseline, metric).to_markdown(index=False, disable_numparse=True)
    return f"{caption(trials)}\n\n{table}\n"
