"""`cafno analyze`: which modes a file needs."""

import math
from pathlib import Path
from typing import Any

from cafno_utils.data.read import stream
from cafno_utils.data.read.limits import require_memory
from cafno_utils.data.read.source import Source
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.diagnosis import diagnose
from cafno_utils.spectral.reasons import explain
from cafno_utils.workflows.outputs import PICTURES, Outcome, claim, draw, printable

ANALYSIS_BYTES = 144  # for each entry of a mode's R factor, with the rows that wait to join it
SAMPLE_BYTES = 32  # for the search for repeated samples


def require_analysable(source: Source, budget: int | None) -> None:
    require_memory(
        ANALYSIS_BYTES * math.prod(source.grid) / 2 * (1 + sum(source.channels)) ** 2,
        f"analysing {sum(source.channels)} channels on grid {source.grid}",
        "use a larger --stride or fewer channels",
    )
    what = f"keeping track of {len(source):,} samples in {source.widest.found.path}"
    require_memory(SAMPLE_BYTES * len(source), what, "take fewer with --samples")
    if budget is not None:
        ModeSet.lowpass(budget, source.grid)  # refuses more modes than the grid has


def analyze_file(
    file: Any, layout: dict[str, Any], report: Path | None, force: bool, **rule: Any
) -> Outcome:
    source = stream(file, **layout)
    claim([(report, PICTURES)], source.paths, force)
    require_analysable(source, rule.get("budget"))
    diagnosis = diagnose(source, **rule)
    draw("report", report, diagnosis, printable(source.widest.found.path.name))
    facts = diagnosis.facts()
    if rule.pop("rule") == "auto":
        facts["reasons"] = list(
            explain(diagnosis.spectrum, **rule).sort_index().query("kept").reason
        )
    return facts, str(diagnosis)
