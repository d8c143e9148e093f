"""Paired comparisons: two arms meet on the same seed, so on the same data and first weights."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

LEVEL = 0.05
FLOOR = 0.1  # of a ratio that enters a suite's mean, so that no one problem carries it


def ratio_test(ratios: pd.Series) -> dict[str, float]:
    """The geometric mean of paired ratios, its 95% t interval, and the t test that it is 1."""
    logs = np.log(pd.Series(ratios).dropna())
    mean, sem, freedom = np.float64(logs.mean()), logs.sem(), len(logs) - 1
    low, high = np.exp(mean + np.array([-1, 1]) * stdtrit(freedom, 0.975) * sem)
    with np.errstate(divide="ignore", invalid="ignore"):
        p = 2 * stdtr(freedom, -abs(mean) / sem) if mean else 1.0
    counts = {"wins": (logs < 0).sum(), "pairs": len(logs)}
    return {"ratio": np.exp(mean), "low": low, "high": high, "p": p} | counts


def holm(p: pd.Series) -> pd.Series:
    """Holm's correction: a test passes at a level if it would with all the others counted."""
    ordered = p.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def _by_arm(trials: pd.DataFrame, metric: str) -> pd.DataFrame:
    """A row for each (problem, seed) and a column for each arm."""
    trials = trials.reindex(columns=trials.columns.union([metric]))
    return trials.pivot(index=["problem", "seed"], columns="arm", values=metric)


def paired(
    trials: pd.DataFrame, baseline: str | None = None, metric: str = "test_error"
) -> pd.DataFrame:
    """Per problem and arm: the mean error, and the ratio to `baseline` (by default the first arm).

    `p` is corrected for all the comparisons in the table. `failed` counts the trials that are in
    no mean because they have no result.
    """
    baseline, values = baseline or trials.arm.iloc[0], _by_arm(trials, metric)
    trials = trials.reindex(columns=trials.columns.union(["modes"]))
    stats = pd.DataFrame(
        {"problem": problem, "arm": arm, "modes": runs.modes.dropna().map(np.mean).mean()}
        | {"error": values[arm][problem].mean(), "failed": runs.failure.count()}
        | ratio_test(values[arm][problem] / values[baseline][problem])
        for (problem, arm), runs in trials.groupby(["problem", "arm"], sort=False)
    )
    return stats.assign(p=holm(stats.p.where(stats.arm != baseline)))


def with_settings(trials: pd.DataFrame) -> pd.DataFrame:
    """Split an arm such as "standard, K = 8" into the arm "standard" and the `setting` 8."""
    parts = trials.arm.str.extract(r"(?P<arm>.*), \w+ = (?P<setting>.*)")
    return trials.assign(arm=parts.arm.fillna(trials.arm), setting=parts.setting.astype(float))


def by_setting(trials: pd.DataFrame, name: str) -> pd.DataFrame:
    """Move each arm's setting to its problem, so that only arms of one setting are compared."""
    trials = with_settings(trials)
    return trials.assign(problem=trials.problem + trials.setting.map(f", {name} = {{:g}}".format))


def best_settings(trials: pd.DataFrame) -> pd.DataFrame:
    """For each problem and arm, only the trials of the setting whose last validation error has
    the least geometric mean over seeds."""
    trials = with_settings(trials)
    keys = [trials.problem, trials.arm]
    error = np.log(trials.val_error.map(lambda errors: errors[-1]))
    means = error.groupby([*keys, trials.setting], dropna=False).transform("mean")
    return trials[means == means.groupby(keys).transform("min")]


def linear_problems(trials: pd.DataFrame, baseline: str) -> list[str]:
    """Those where ridge alone beats the baseline."""
    stats = paired(trials, baseline)
    return list(stats.problem[(stats.arm == "ridge") & (stats.ratio < 1)])


def overall(trials: pd.DataFrame, baseline: str, metric: str = "test_error") -> pd.DataFrame:
    """Per arm, the geometric mean over problems of its ratio to `baseline`, seed by seed, and its
    worst problem. Ratios are floored, and problems that ridge wins are left out."""
    trials = trials[~trials.problem.isin(linear_problems(trials, baseline))]
    values, rows = _by_arm(trials, metric), []
    for arm in trials.arm[trials.arm != baseline].unique():
        logs = (
            np.log((values[arm] / values[baseline]).clip(lower=FLOOR)).unstack("problem").dropna()
        )
        if logs.empty:
            raise ValueError(f"no seed of {arm} has a result on every problem that ridge loses")
        worst = {"worst": np.exp(logs.mean().max()), "worst_problem": logs.mean().idxmax()}
        rows.append({"arm": arm} | ratio_test(np.exp(logs.mean(axis=1))) | worst)
    stats = pd.DataFrame(rows)
    return stats.assign(p=holm(stats.p))


def improvement(trials: pd.DataFrame, arm: str, baseline: str) -> pd.DataFrame:
    """The columns of the write-up's first table, on the mean squared error."""
    values = _by_arm(trials, "test_mse")[[baseline, arm]].dropna()
    base, other = (values[name].groupby("problem") for name in (baseline, arm))
    gain = 100 * (1 - values[arm] / values[baseline])
    columns = {"Base Mean": base.mean(), "Base Std": base.std()}
    columns |= {"CA Mean": other.mean(), "CA Std": other.std()}
    columns["Imp Mean (%)"], columns["Imp Std"] = (
        gain.groupby("problem").agg(["mean", "std"]).T.values
    )
    columns["Win Rate (%)"] = 100 * (gain > 0).groupby("problem").mean()
    return pd.DataFrame(columns).rename_axis("Dataset")


def _rounded(ratio: float) -> str:
    """Many seeds can tell 1.02 from 1, so that must not be shown as 1."""
    return f"{ratio:.3g}" if 1 <= ratio < 1.2 else f"{ratio:.2g}"


def verdict(trials: pd.DataFrame, arm: str, baseline: str) -> str:
    """One sentence on where `arm` wins and loses, judged by the corrected test of its ratio."""
    stats = paired(trials, baseline)
    stats = stats[stats.arm == arm]
    kind = np.where(
        stats.p < LEVEL, np.where(stats.ratio < 1, "better", "worse"), "within seed noise"
    )
    parts = [
        f"{word} on "
        + ", ".join(f"{row.problem} (×{_rounded(row.ratio)})" for row in rows.itertuples())
        for word, rows in stats.groupby(kind)
    ]
    return f"Against `{baseline}`, the error of `{arm}` is {'; '.join(parts)}."
