"""What a notebook needs from its surroundings: its size, its figures' folder and its trials."""

import inspect
import json
import os
from collections.abc import Callable, Iterable, Sequence
from io import BytesIO
from typing import Any, TypeVar

import matplotlib as mpl
import pandas as pd
import PIL.Image
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from cafno_utils import plots
from cafno_utils.storage import atomic, digest
from cafno_utils.study import places, tables
from cafno_utils.study.figures import page_trials, pages
from cafno_utils.study.runner import Where, publish, run_study
from cafno_utils.study.statistics import verdict
from cafno_utils.study.store import Store
from cafno_utils.study.studies import find
from cafno_utils.study.trial import REVISION, machine

T = TypeVar("T")
LIVE, COMMITTED = "this run", "committed"


def _png(figure: Figure, **options: Any) -> BytesIO:
    figure.savefig(buffer := BytesIO(), **options)
    buffer.seek(0)
    return buffer


class Lesson:
    """Made once, at the top of notebook `number`. It also sets the style of the figures."""

    def __init__(self, number: str, profile: str) -> None:
        self.number, self.profile = number, places.check_profile(profile)
        self.out = places.output(profile, os.environ.get("CAFNO_OUT"))
        self.where = Where.inherited()  # from `cafno study`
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

    def slider(self, draw: Callable[..., Figure], name: str, **choices: Sequence[Any]) -> None:
        """In Jupyter, `draw` with a slider for each argument. In a built notebook, which is read
        without a kernel, its figure at the middle choices."""
        middle = {label: values[len(values) // 2] for label, values in choices.items()}
        if "CAFNO_OUT" in os.environ:
            for end in (0, -1):  # a widget would swallow an error
                draw(**{label: values[end] for label, values in choices.items()})
            self.show(draw(**middle), name)
            return
        import ipywidgets

        sliders = {
            label: ipywidgets.SelectionSlider(
                options=choices[label], value=value, continuous_update=False
            )
            for label, value in middle.items()
        }
        ipywidgets.interact(lambda **now: display(Image(_png(draw(**now)).read())), **sliders)

    def animate(self, frames: Iterable[Figure], name: str) -> None:
        """Display figures in turn, and save them as figures/NN_name.gif."""
        first, *rest = (PIL.Image.open(_png(frame, dpi=80)).convert("RGB") for frame in frames)
        with atomic(self.out / "figures" / f"{self.number}_{name}.gif") as scratch:
            first.save(scratch, save_all=True, append_images=rest, duration=350, loop=0)
            display(Image(scratch.read_bytes(), format="gif", alt=name.replace("_", " ")))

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
        store = Store(self.where.since)
        if (record := store.get(key)) is None:
            record = json.loads(json.dumps({"value": measure()}))
            store.put(key, config, record)
        return record["value"]

    def _run(self, name: str) -> pd.DataFrame:
        rows = run_study(find(name), self.profile, where=self.where)
        publish(name, self.profile, rows, self.out)
        return pd.DataFrame(rows)

    def study(self, name: str) -> dict[str, pd.DataFrame]:
        """The study's trials: run at this profile's size, and as committed at the paper's."""
        committed = page_trials([name])
        return {LIVE: self._run(name)} | ({COMMITTED: committed} if len(committed) else {})

    def full_size(self, page: str) -> pd.DataFrame:
        """The trials behind results/PAGE.md: run under the paper profile, and otherwise read."""
        if self.profile == "paper":
            return pd.concat(map(self._run, pages()[page]), ignore_index=True)
        return page_trials(pages()[page])

    def compare(
        self,
        runs: dict[str, pd.DataFrame],
        baseline: str | None = None,
        metric: str = "test_error",
    ) -> None:
        """The paired table of each, labelled."""
        for label, trials in runs.items():
            profile = self.profile if label == LIVE else "paper"
            table = tables.paired(trials, baseline, metric).markdown()
            self.say(f"**{label.capitalize()}** (`{profile}`): {table}")

    def report(self, table: tables.Table) -> None:
        """A table of `full_size` trials, labelled."""
        label = LIVE if self.profile == "paper" else COMMITTED
        self.say(f"**{label.capitalize()}** (`paper`): {table.markdown()}")

    def verdicts(self, runs: dict[str, pd.DataFrame], *pairs: tuple[str, str]) -> None:
        """A sentence on each (arm, baseline), from the committed trials where there are any."""
        label, trials = list(runs.items())[-1]
        lines = "\n".join(f"- {verdict(trials, arm, baseline)}" for arm, baseline in pairs)
        self.say(f"By paired tests at 5%, corrected, on the trials labelled *{label}*:\n\n{lines}")

    def benchmark(self, name: str) -> dict[str, Any]:
        """What `benchmarks/NAME.py` measured, as committed."""
        return json.loads((places.HOME / "results" / "benchmarks" / f"{name}.json").read_bytes())
