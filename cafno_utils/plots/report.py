"""The one-page report on a user's data."""

import textwrap

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from torch import Tensor

from cafno_utils.data.missing import filled
from cafno_utils.plots.modes import LEAST_SHARE, draw_modes
from cafno_utils.plots.style import BLACK, BLUE, GREY, PAGE, RED
from cafno_utils.spectral.diagnosis import Diagnosis

A4 = (8.27, 11.69)


def _by_wavenumber(ax: Axes, d: Diagnosis, values: Tensor, label: str, title: str) -> None:
    k = d.spectrum.wavenumbers.double().norm(dim=1)
    for chosen, name, colour in ((~d.kept, "dropped", GREY), (d.kept, "kept", BLUE)):
        ax.plot(k[chosen], values[chosen], ".", color=colour, label=name, rasterized=True)
    ax.set(xlabel="wavenumber $|k|$", ylabel=label, title=title)
    if k.max() > 100:
        ax.set_xscale("symlog", linthresh=10)
        ax.set_xlim(left=-1)


def _spectrum(ax: Axes, d: Diagnosis) -> None:
    _by_wavenumber(
        ax, d, d.share.clamp_min(LEAST_SHARE), "share of variance", "Spectrum of the targets"
    )
    ax.axhline(
        max(float(d.noise.max()), LEAST_SHARE), color=RED, linewidth=1, label="noise, at most"
    )
    ax.set_yscale("log")
    ax.legend()


def _kept_set(ax: Axes, d: Diagnosis) -> None:
    k = d.modes.numpy()
    if d.modes.dim == 3:
        cells, depth = np.unique(np.r_[k, -k[k.any(1)]][:, :2], axis=0, return_counts=True)
        shown = ax.scatter(cells[:, 0], cells[:, 1], c=depth, marker="s")
        ax.figure.colorbar(shown, ax=ax, label="kept values of $k_3$")
        ax.set(xlabel="$k_1$", ylabel="$k_2$")
    else:
        reach = min(int(1.3 * np.abs(k).max()) + 2, max(d.spectrum.grid) // 2)
        shown = draw_modes(ax, d.spectrum, {"static": d.modes}, reach)
        if d.modes.dim == 2:
            ax.figure.colorbar(shown, ax=ax, label="log$_{10}$ share of variance")
    ax.set_title("The kept set, in blue")


def _error_floor(ax: Axes, d: Diagnosis) -> None:
    for lowpass, label, colour in ((True, "low-pass box", GREY), (False, "strongest first", BLUE)):
        floor = d.error_floor(lowpass)[:-1].clamp_min(LEAST_SHARE**0.5)
        ax.loglog(np.arange(len(floor)) + 1, floor, color=colour, label=label)
    ax.axvline(len(d.modes), color=BLACK, linestyle=":", label="size of the kept set")
    ax.set(xlabel="number of modes", ylabel="relative error", title="Error of truncation alone")
    ax.legend()


def _ridge(ax: Axes, d: Diagnosis) -> None:
    explained = (1 - d.unexplained / d.share).nan_to_num(0)
    _by_wavenumber(ax, d, explained, "share of the mode explained", "What ridge alone explains")
    ax.set_ylim(-0.05, 1.05)


def _conditioning(ax: Axes, d: Diagnosis) -> None:
    s = d.spectrum
    _by_wavenumber(ax, d, s.kappa, "condition number $κ$", "Conditioning and rank of the inputs")
    ax.set(yscale="log", ylim=(0.7, max(10, 2 * float(s.kappa.max()))))
    right, k = ax.twinx(), s.wavenumbers.double().norm(dim=1)
    right.plot(k, s.rank, "_", color=RED, rasterized=True)
    channels = len(s.x_scale)
    right.set_yticks(range(0, channels + 1, 1 + channels // 6))
    right.set_ylim(-0.6 * channels, 1.2 * channels)  # so that rank 0 lies clear of κ = 1
    right.set_ylabel("rank", color=RED)
    right.tick_params(colors=RED)


def _edges(ax: Axes, d: Diagnosis) -> None:
    u = filled(d.survey.targets)[0, 0]
    peak = np.unravel_index(int(u.abs().argmax()), u.shape)
    for axis, (name, verdict) in enumerate(d.boundaries.items()):
        n = u.shape[axis]
        line = u[tuple(slice(None) if i == axis else j for i, j in enumerate(peak))]
        position = (np.arange(n) - n // 2 + 0.5) / n
        ax.plot(position, line.roll(n // 2), ".-", label=f"{name}: {verdict}", rasterized=True)
    ax.axvline(0, color=GREY, linewidth=1)
    ax.set(xlabel="distance from the edge", title="One target, wrapped round the edge")
    ax.legend()


@mpl.rc_context(PAGE)
def report(diagnosis: Diagnosis, title: str) -> Figure:
    """The verdict and its evidence on an A4 page."""
    lines = [
        line
        for label, text in diagnosis.verdict()
        for line in textwrap.wrap(f"{label:<8} {text}", 112, subsequent_indent=" " * 9)
    ]
    figure = Figure(A4, layout=ConstrainedLayoutEngine(w_pad=0.15, h_pad=0.1))
    rows = figure.add_gridspec(2, 1, height_ratios=(len(lines) + 3, 60))
    head, body = (figure.add_subfigure(rows[i]) for i in (0, 1))
    head.suptitle(title, x=0.04, ha="left", fontsize=13, fontweight="bold", parse_math=False)
    head.text(0.04, 0.05, "\n".join(lines), family="monospace", fontsize=8, linespacing=1.4)
    drawings = (_spectrum, _kept_set, _error_floor, _ridge, _conditioning, _edges)
    for draw, ax in zip(drawings, body.subplots(3, 2).flat, strict=True):
        draw(ax, diagnosis)
    return figure
