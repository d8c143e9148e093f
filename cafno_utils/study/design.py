"""What a study is: problems x arms x seeds, at a size for each profile."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cafno_utils import devices
from cafno_utils.storage import digest
from cafno_utils.study import places
from cafno_utils.study.store import read_rows
from cafno_utils.study.trial import Record, code, configure

Options = dict[str, Any]


class Size(NamedTuple):
    seeds: int
    grid: tuple[int, ...]
    samples: tuple[int, int]  # for training; for each of validation and test
    width: int
    epochs: int


@dataclass(frozen=True)
class Study:
    """An arm is a set of options for `fit`. Its label starts with the scheme that colours it.

    An arm with the option `tuned` takes more of them, problem by problem, from the committed table
    of the study `tuning`: see `tuned_options`. `fewer_seeds` limits the seeds of some arms.
    """

    problems: dict[str, Options]
    arms: dict[str, Options]
    sizes: dict[str, Size]
    shared: Options = field(default_factory=dict)
    tuning: "tuple[str, Study] | None" = None
    fewer_seeds: dict[str, int] = field(default_factory=dict)

    def trials(
        self, profile: str, seeds: int | None = None, device: str | None = None
    ) -> list[Record]:
        """Seed by seed, so that a study cut short still has whole pairs.

        A trial's `key` says what is asked, and is the same for any `device` and `code`.
        """
        device = devices.wanted(device)
        size = self.sizes[places.check_profile(profile)]
        cells = {
            (problem, arm): self._options(problem, arm, size)
            for problem in self.problems
            for arm in self.arms
        }
        trials = []
        for seed in range(seeds or size.seeds):
            for (problem, arm), options in cells.items():
                if seeds or seed < self.fewer_seeds.get(arm, size.seeds):
                    fit = options | {"seed": seed}
                    config = configure(self.problems[problem], size.samples, size.grid, fit)
                    labels = {"problem": problem, "arm": arm, "seed": seed}
                    made_by = {"device": device, "code": code(config)}
                    labels |= {"key": digest(config), **made_by}
                    trials.append(labels | {"config": config | made_by})
        return trials

    def _options(self, problem: str, arm: str, size: Size) -> Options:
        options: Options = (
            {"width": size.width, "epochs": size.epochs} | self.shared | self.arms[arm]
        )
        if self.tuning and "tuned" in options:
            options |= tuned_options(*self.tuning, problem, size.epochs)[options.pop("tuned")]
        for name in ("modes", "third_of_box"):  # a small profile's grid may not hold the box
            if isinstance(options.get(name), int):
                options[name] = min(options[name], (min(size.grid) + 1) // 2)
        return options


def tuned_options(name: str, tuning: Study, problem: str, epochs: int) -> dict[str, Options]:
    """Each baseline's setting with the least validation error; and what holds `auto` to the best
    standard FNO's time, to its box, or to a third of its spectral parameters."""
    rows = read_rows(places.table_path(places.HOME, name, "paper"))
    rows = [row for row in rows if row["problem"] == problem and not row["failure"]]
    best = {}
    for row in sorted(rows, key=lambda row: -min(row["val_error"])):
        best[tuning.arms[row["arm"]]["scheme"]] = row
    if len(best) < 3:
        raise ValueError(f"the baselines are not tuned: run cafno trials {name} --profile paper")
    found = {scheme: tuning.arms[row["arm"]] for scheme, row in best.items()}
    share = min(1, best["standard"]["seconds"] / best["auto"]["seconds"])
    return found | {
        "time": {"epochs": max(1, int(epochs * share))},
        "box": {"modes": found["standard"]["modes"]},
        "size": {"third_of_box": found["standard"]["modes"]},
    }
