"""The set-up resolves on each platform. uv reads only the packages' metadata, from the index."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PYTHONS = [line.split()[-1] for line in PROJECT["classifiers"] if "Python ::" in line]
LINUX, MACOS, WINDOWS = "x86_64-manylinux_2_28", "aarch64-apple-darwin", "x86_64-pc-windows-msvc"


def resolve(platform, python, constraints=None):
    """Wheels alone, since a reader may have no compiler."""
    command = [sys.executable, "-m", "uv", "pip", "compile", ROOT / "pyproject.toml"]
    command += ["--all-extras", "--only-binary", ":all:", "--no-python-downloads", "--no-annotate"]
    command += ["--python-platform", platform, "--python-version", python]
    command += ["--constraint", constraints] if constraints else []
    return subprocess.run(command, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("constraints", [ROOT / "constraints.txt", None], ids=["pinned", "ranges"])
@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("platform", [LINUX, MACOS, WINDOWS])
def test_every_extra_resolves(platform, python, constraints, monkeypatch):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")  # the oldest that torch supports
    done = resolve(platform, python, constraints)
    assert done.returncode == 0, done.stderr
    assert "\ntorch==" in done.stdout and "\njupyterlab==" in done.stdout
    assert ("\nnvidia-" in done.stdout) == (platform == LINUX)  # as the README warns


def test_a_triton_that_the_public_torch_refuses_does_not_resolve(tmp_path):
    pins = re.sub(r"triton==.*", "triton==3.6.0", (ROOT / "constraints.txt").read_text("utf-8"))
    (tmp_path / "pins.txt").write_text(pins)
    done = resolve(LINUX, PYTHONS[0], tmp_path / "pins.txt")
    assert done.returncode and "No solution" in done.stderr and "triton" in done.stderr


def test_the_conda_environment_has_what_the_course_needs():
    listed = (ROOT / "environment.yml").read_text("utf-8")
    extras = PROJECT["optional-dependencies"]
    needed = [*PROJECT["dependencies"], *extras["notebooks"], *extras["xarray"], *extras["lab"]]
    for requirement in needed:
        name, _, least = requirement.lower().partition(">=")
        if least and name != "typer":  # pip brings that one with the package
            assert re.search(rf"- (py)?{name}(-\w+)?>={least}\n", listed), requirement
