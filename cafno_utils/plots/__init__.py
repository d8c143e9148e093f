"""Figures in one style. Data goes in and a Figure comes out; nothing here computes or saves."""

from cafno_utils.plots.modes import draw_modes, mode_image
from cafno_utils.plots.style import COLOURS, STYLE, colour, panels
from cafno_utils.plots.suite import COSTS, against, ratios, seen_and_fresh
from cafno_utils.plots.trials import curves, errors

__all__ = [
    "COLOURS",
    "COSTS",
    "STYLE",
    "against",
    "colour",
    "curves",
    "draw_modes",
    "errors",
    "mode_image",
    "panels",
    "ratios",
    "seen_and_fresh",
]
