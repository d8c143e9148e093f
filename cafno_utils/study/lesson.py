"""What a notebook needs from its surroundings: its size, its figures and its trials."""

import json
from collections.abc import Callable, Iterable, Sequence
from io import BytesIO
from typing import Any

import matplotlib as mpl
import pandas as pd
import PIL.Image
from IPython import get_ipython
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from cafno_utils import devices, plots
from cafno_utils.storage import atomic, digest
from cafno_utils.study import places, tables
from cafno_utils.study.build import Build
from cafno_utils.study.figures import page_trials, pages
from cafno_utils.study.runner import Where, publish, run_study
from cafno_utils.study.statistics import verdict
from cafno_utils.study.store import Store
from cafno_utils.study.studies import find
from cafno_utils.study.trial import current_codes, machine

LIVE, COMMITTED = "this run", "committed"


def _png(figure: Figure, **options: Any) -> bytes:
    figure.savefig(buffer := BytesIO(), **options)
    return buffer.getvalue()


class Lesson:
    """Made once, at the top of notebook `number`. It also sets the style of the figures.

    It writes figures and tables only under `cafno study`. Run by hand, a notebook just shows them.
    """

    def __init__(self, number: str, profile: str) -> None:
        self.number, self.profile = number, places.check_profile(profile)
        self.build = Build.inherited()
        self.where = self.build.where if self.build else Where()
        mpl.rcParams.update(plots.STYLE)

    def pick[T](self, smoke: T, laptop: T, paper: T | None = None) -> T:
        """The value for this profile; the paper's is the laptop's unless given."""
        values = (smoke, laptop, laptop if paper is None else paper)
        return values[places.PROFILES.index(self.profile)]

    def _picture(self, data: bytes, name: str, alt: str, suffix: str = "png") -> Image:
        if self.build:
            with atomic(self.build.out / "figures" / f"{self.number}_{name}.{suffix}") as scratch:
                scratch.write_bytes(data)
        return Image(data, format=suffix, alt=alt)

    def show(self, figure: Figure, name: str = "figure", alt: str = "") -> None:
        """Display a figure, with `alt` for readers who cannot see it. `cafno study` also saves it,
        as figures/NN_name.png."""
        display(self._picture(_png(figure), name, alt))

    def slider(
        self, draw: Callable[..., tuple[Figure, str]], name: str, alt: str, **choices: Sequence[Any]
    ) -> None:
        """The figure and the sentence that `draw` returns, at the middle of each list of choices.
        In Jupyter, a slider for each argument redraws them."""

        def outputs(**values: Any) -> list[Any]:
            figure, text = draw(**values)
            return [self._picture(_png(figure), name, alt), Markdown(text)]

        middle = {label: values[len(values) // 2] for label, values in choices.items()}
        if self.build:
            for end in (0, -1):  # no one moves the slider here, so check both of its ends
                draw(**{label: values[end] for label, values in choices.items()})
            display(*outputs(**middle))
            return
        import ipywidgets

        sliders = {
            label: ipywidgets.SelectionSlider(
                options=choices[label], value=value, description=label, continuous_update=False
            )
            for label, value in middle.items()
        }
        display(*sliders.values())
        # Plain outputs, updated in place. Inside a widget they would vanish with the kernel.
        shown = [display(output, display_id=True) for output in outputs(**middle)]

        def redraw(change: Any) -> None:
            now = {label: slider.value for label, slider in sliders.items()}
            for place, output in zip(shown, outputs(**now), strict=True):
                place.update(output)

        for slider in sliders.values():
            slider.observe(redraw, "value")

    def animate(self, frames: Iterable[Figure], name: str, alt: str) -> None:
        """Display figures in turn. `cafno study` also saves them, as figures/NN_name.gif."""
        pictures = (PIL.Image.open(BytesIO(_png(frame, dpi=80))) for frame in frames)
        first, *rest = (picture.convert("RGB") for picture in pictures)
        first.save(gif := BytesIO(), "gif", save_all=True, append_images=rest, duration=350, loop=0)
        display(self._picture(gif.getvalue(), name, alt, "gif"))

    def say(self, text: str) -> None:
        """Prose whose numbers come from the run."""
        display(Markdown(text))

    def table(self, frame: pd.DataFrame, index: bool = True) -> None:
        self.say(frame.to_markdown(index=index, floatfmt=".3g"))

    def remember(self, name: str, measure: Callable[[], Any]) -> Any:
        """The JSON result of `measure()`, such as a timing. `cafno study` stores it like a trial,
        until the cells so far, the training code, the device or the machine change."""
        if not self.build:
            return measure()
        config = {"name": [self.number, name, self.profile]}
        cells = get_ipython().user_ns["In"]
        key = digest([config, cells, sorted(current_codes()), machine(devices.wanted())])
        store = Store(self.where.since)
        if (record := store.get(key)) is None:
            record = json.loads(json.dumps({"value": measure()}))
            store.put(key, config, record)
        return record["value"]

    def _run(self, name: str, arms: Sequence[str] = ()) -> pd.DataFrame:
        rows = run_study(find(name).only(arms), self.profile, where=self.where)
        if self.build:
            publish(name, self.profile, rows, self.build.out)
        return pd.DataFrame(rows)

    def study(self, name: str, omit: Sequence[str] = ()) -> dict[str, pd.DataFrame]:
        """The study's trials, less the arms `omit`: run at this profile's size, and as committed
        at the paper's. It says how large each is."""
        arms, committed = [arm for arm in find(name).arms if arm not in omit], page_trials([name])
        runs = {LIVE: self._run(name, arms)}
        if len(committed):
            runs[COMMITTED] = committed[committed.arm.isin(arms)]
        self.say("\n".join(f"- **{k.capitalize()}:** {tables.caption(t)}" for k, t in runs.items()))
        return runs

    def full_size(self, page: str) -> pd.DataFrame:
        """The trials behind results/PAGE.md: run under the paper profile, and otherwise read. It
        says which, and how large they are."""
        if self.profile == "paper":
            label, trials = LIVE, pd.concat(map(self._run, pages()[page]), ignore_index=True)
        else:
            label, trials = COMMITTED, page_trials(pages()[page])
        self.say(f"**{label.capitalize()}:** {tables.caption(trials)}")
        return trials

    def verdicts(self, runs: dict[str, pd.DataFrame], *pairs: tuple[str, str]) -> None:
        """A sentence on each (arm, baseline), from the committed trials where there are any."""
        label, trials = list(runs.items())[-1]
        lines = "\n".join(f"- {verdict(trials, arm, baseline)}" for arm, baseline in pairs)
        self.say(f"By paired tests on the trials labelled *{label}*:\n\n{lines}")

    def benchmark(self, name: str) -> dict[str, Any]:
        """What `benchmarks/NAME.py` measured, as committed."""
        return json.loads((places.HOME / "results" / "benchmarks" / f"{name}.json").read_bytes())
