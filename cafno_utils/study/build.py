"""What `cafno study` tells the kernels that it starts. A notebook run by hand is told nothing."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from cafno_utils import devices
from cafno_utils.study.runner import Where

VARIABLE = "CAFNO_BUILD"


@dataclass(frozen=True)
class Build:
    out: Path  # takes figures/ and results/
    where: Where

    def environment(self) -> dict[str, str]:
        device = self.where.checked_device()
        settings = {"out": os.fspath(self.out), "where": asdict(self.where) | {"device": device}}
        return {
            VARIABLE: json.dumps(settings),
            # Fits inside a notebook run here, where a cluster's device may be missing.
            devices.VARIABLE: device if device in devices.present() else "cpu",
            "TQDM_DISABLE": "1",  # a bar's timings would differ in every build
        }

    @classmethod
    def inherited(cls) -> "Build | None":
        if VARIABLE not in os.environ:
            return None
        settings = json.loads(os.environ[VARIABLE])
        return cls(Path(settings["out"]), Where(**settings["where"]))
