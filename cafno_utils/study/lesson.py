"""What a notebook needs from its surroundings: its size, its figures' folder and its trials."""

import inspect
import json
import os
from collections.abc import Callable
from typing import Any, TypeVar

import matplotlib as mpl
import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from cafno_utils import plots
from cafno_utils.storage import atomic, digest
from cafno_utils.study import places
from cafno_utils.study.runner import publish, run_study
from cafno_utils.study.statistics import markdown, verdict
from cafno_utils.study.store import Store, read_table
from cafno_utils.study.studies import find
from cafno_utils.study.trial import REVISION, machine

T = TypeVar("T")
LIVE, COMMITTED = "this run", "committed"


class Lesson:
    """Made once, at the top of notebook `number`. It also sets the style of the figures."""

    def __init__(self, number: str, profile: str) -> None:
        self.number, self.profile = number, places.check_profile(profile)
        self.out = places.output(profile, os.environ.get("CAFNO_OUT"))
        self.since = float(os.environ.get("CAFNO_SINCE", 0))  # set by `cafno study --fresh`
        mpl.rcParams.update(plots.STYLE)

    def pick(self, smoke: T, laptop: T, paper: T | None = None) -> T:
        """The value for this profile; the paper's is the laptop's unless given."""
        values = (smoke, laptop, laptop if paper is None else paper)
        return values[places.PROFILES.index(self.profile)]

    def show(self, figure: Figure, name: str) -> None:
        """Display a figure, and save it as figures/NN_name.png."""
        with atomic(self.out / "figures" / f"{self.number}_{name}.png") as scratch:
            figure.savefig(scratch)
            display(Image(scratch.read_bytes(), alt=name.replace("_", " ")))

    def say(self, text: str) -> None:
        """Prose whose numbers come from the run."""
        display(Markdown(text))

    def table(self, frame: pd.DataFrame, index: bool = True) -> None:
        self.say(frame.to_markdown(index=index, floatfmt=".3g"))

    def remember(self, name: str, measure: Callable[[], Any], *inputs: Any) -> Any:
        """The JSON result of `measure()`, such as a timing, stored like a trial: it is measured
        again when its source, `inputs`, the profile or the machine change, or on a fresh run."""
        config = {"name": [self.number, name, self.profile, REVISION], "inputs": inputs}
        key = digest([config, inspect.getsource(measure), machine()])
        store = Store(self.since)
        if (record := store.get(key)) is None:
            record = json.loads(json.dumps({"value": measure()}))
            store.put(key, config, record)
        return record["value"]

    def study(self, name: str) -> dict[str, pd.DataFrame]:
        """The study's trials: run at this profile's size, and as committed at the paper's."""
        committed = read_table(places.table_path(places.HOME, name, "paper"))
        rows = run_study(find(name), self.profile, since=self.since)
        publish(name, self.profile, rows, self.out)
        return {LIVE: pd.DataFrame(rows)} | ({COMMITTED: committed} if len(committed) else {})

    def compare(
        self,
        tables: dict[str, pd.DataFrame],
        baseline: str | None = None,
        metric: str = "test_error",
    ) -> None:
        """The paired table of each, labelled."""
        for label, trials in tables.items():
            profile = self.profile if label == LIVE else "paper"
            self.say(
                f"**{label.capitalize()}** (`{profile}`): {markdown(trials, baseline, metric)}"
            )

    def verdicts(self, tables: dict[str, pd.DataFrame], *pairs: tuple[str, str]) -> None:
        """A sentence on each (arm, baseline), from the committed trials where there are any."""
        label, trials = list(tables.items())[-1]
        lines = "\n".join(f"- {verdict(trials, arm, baseline)}" for arm, baseline in pairs)
        self.say(f"By the 95% intervals of the trials labelled *{label}*:\n\n{lines}")

    def benchmark(self, name: str) -> dict[str, Any]:
        """What `benchmarks/NAME.py` measured, as committed."""
        return json.loads((places.HOME / "results" / "benchmarks" / f"{name}.json").read_bytes())
