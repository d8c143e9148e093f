"""The three profiles, and where a run reads and writes."""

from pathlib import Path

PROFILES = ("smoke", "laptop", "paper")
_PACKAGE = Path(__file__).parents[1]
INSTALLED = (_PACKAGE / "course").is_dir()
HOME = _PACKAGE / "course" if INSTALLED else _PACKAGE.parent  # holds notebooks/ and results/


def check_profile(profile: str) -> str:
    if profile not in PROFILES:
        raise ValueError(f"unknown profile {profile!r}; the profiles are {', '.join(PROFILES)}")
    return profile


def output(profile: str, out: str | Path | None = None) -> Path:
    """The folder for notebooks/, figures/ and results/. A smoke run keeps out of the real ones."""
    root = Path("cafno-study") if INSTALLED else HOME
    return Path(out or (root / "build" / "smoke" if profile == "smoke" else root)).resolve()


def table_path(root: Path, study: str, profile: str) -> Path:
    """Only the paper profile has the committed table's name, so no smaller run can replace it."""
    return (
        root / "results" / (f"{study}.jsonl" if profile == "paper" else f"{study}.{profile}.jsonl")
    )
