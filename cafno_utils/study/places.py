"""The three profiles, and where a run reads and writes."""

from pathlib import Path

PROFILES = ("smoke", "laptop", "paper")  # from the smallest to the largest
_PACKAGE = Path(__file__).parents[1]
INSTALLED = (_PACKAGE / "course").is_dir()
HOME = _PACKAGE / "course" if INSTALLED else _PACKAGE.parent  # the course as it was published


def check_profile(profile: str) -> str:
    if profile not in PROFILES:
        raise ValueError(f"unknown profile {profile!r}; the profiles are {', '.join(PROFILES)}")
    return profile


def is_course(folder: Path) -> bool:
    marks = ("jupytext.toml", "01_fourier_neural_operators.py")
    return all((folder / "notebooks" / name).exists() for name in marks)


def own_course() -> Path | None:
    """The reader's copy of the course: the one that we stand in, or else the checkout."""
    here = Path.cwd()
    around = (folder for folder in (here, *here.parents) if is_course(folder))
    return next(around, None if INSTALLED else HOME)


def output(profile: str, out: str | Path | None = None) -> Path:
    """The folder for notebooks/, figures/ and results/. A smoke run keeps out of the real ones."""
    root = own_course() or Path("cafno-study")
    return Path(out or (root / "build" / "smoke" if profile == "smoke" else root)).resolve()


def on_device(name: str, device: str) -> str:
    """The stem of a study's files. Each kind of device has its own, and the CPU's is the name."""
    return name if device == "cpu" else f"{name}.{device}"


def table_path(root: Path, study: str, profile: str, device: str = "cpu") -> Path:
    """Only a paper run on a CPU has the committed table's name, so no other can replace it."""
    size = "" if profile == "paper" else f".{profile}"
    return root / "results" / f"{on_device(study, device)}{size}.jsonl"
