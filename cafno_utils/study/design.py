"""What a study is: problems x arms x seeds, at a size for each profile."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from cafno_utils import devices
from cafno_utils.storage import digest
from cafno_utils.study import places
from cafno_utils.study.search import Search, least_errors
from cafno_utils.study.trial import Record, code, configure

Options = dict[str, Any]
Tuned = Callable[[str, int], dict[str, Options]]
STANDARD: Options = {"scheme": "standard"}
AUTO: Options = {"scheme": "auto"}


class Size(NamedTuple):
    seeds: int
    grid: tuple[int, ...]
    samples: tuple[int, int]  # for training; for each of validation and test
    width: int
    epochs: int


def named(*problems: str) -> dict[str, Options]:
    return {problem: {"problem": problem} for problem in problems}


def one_d(paper_seeds: int) -> dict[str, Size]:
    return {
        "smoke": Size(2, (32,), (100, 20), 8, 6),
        "laptop": Size(3, (128,), (300, 100), 16, 20),
        "paper": Size(paper_seeds, (128,), (800, 200), 32, 50),
    }


def two_d(paper_seeds: int, held_out: int = 100) -> dict[str, Size]:
    return {
        "smoke": Size(2, (16, 16), (20, 4), 8, 2),
        "laptop": Size(2, (32, 32), (120, 20), 16, 10),
        "paper": Size(paper_seeds, (32, 32), (400, held_out), 24, 30),
    }


def once(sizes: dict[str, Size], paper: Size | None = None) -> dict[str, Size]:
    """One seed, and at the paper profile perhaps another size."""
    sizes = sizes | {"paper": paper or sizes["paper"]}
    return {profile: size._replace(seeds=1) for profile, size in sizes.items()}


@dataclass(frozen=True)
class Study:
    """An arm is a set of options for `fit`. Its label starts with the scheme that colours it.

    An arm with the option `tuned` takes more of them from `tuned(problem, epochs)`, under that
    option's value. `fewer_seeds` limits the seeds of some arms. With `searches`, a problem gets
    only the arms that they come to.
    """

    problems: dict[str, Options]
    arms: dict[str, Options]
    sizes: dict[str, Size]
    shared: Options = field(default_factory=dict)
    tuned: Tuned | None = None
    fewer_seeds: dict[str, int] = field(default_factory=dict)
    searches: Sequence[Search] = ()

    def only(self, arms: Sequence[str]) -> "Study":
        """The study with just these arms, or with all if none is named."""
        if unknown := set(arms) - self.arms.keys():
            raise ValueError(f"there is no arm {min(unknown)!r}; there are {'; '.join(self.arms)}")
        chosen = {arm: self.arms[arm] for arm in arms}
        return replace(self, arms=chosen, searches=()) if arms else self

    def trials(
        self,
        profile: str,
        seeds: int | None = None,
        device: str | None = None,
        known: Sequence[Record] = (),
    ) -> list[Record]:
        """Seed by seed, so that a study cut short still has whole pairs.

        A trial's `key` says what is asked, and is the same for any `device` and `code`. A search
        goes one round beyond the rows that are `known`: its whole grid, or one step from there.
        """
        device = devices.wanted(device)
        size = self.sizes[places.check_profile(profile)]
        cells = {
            (problem, arm): self._options(problem, arm, size)
            for problem in self.problems
            for arm in self._arms(problem, known)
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

    def _arms(self, problem: str, known: Sequence[Record]) -> list[str]:
        errors = least_errors(known, problem) if self.searches else {}
        return [arm for search in self.searches for arm in search.path(errors)] or list(self.arms)

    def _options(self, problem: str, arm: str, size: Size) -> Options:
        options: Options = (
            {"width": size.width, "epochs": size.epochs} | self.shared | self.arms[arm]
        )
        if self.tuned and "tuned" in options:
            options |= self.tuned(problem, size.epochs)[options.pop("tuned")]
        for name in ("modes", "third_of_box"):  # a small profile's grid may not hold the box
            if isinstance(options.get(name), int):
                options[name] = min(options[name], (min(size.grid) + 1) // 2)
        return options
