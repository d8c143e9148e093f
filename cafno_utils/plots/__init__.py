"""Figures in one style. Data goes in and a Figure comes out; nothing here computes or saves."""

from cafno_utils.plots.fields import draw_field, prediction
from cafno_utils.plots.modes import draw_modes, mode_image
from cafno_utils.plots.outcome import error_by_step
from cafno_utils.plots.style import (
    COLOURS,
    STYLE,
    colour,
    legend_below,
    palette,
    panels,
    plain_ticks,
)
from cafno_utils.plots.suite import COSTS, against, ratios, ratios_by_arm, seen_and_fresh
from cafno_utils.plots.trials import curves, errors, sweep

__all__ = [
    "COLOURS",
    "COSTS",
    "STYLE",
    "against",
    "colour",
    "curves",
    "draw_field",
    "draw_modes",
    "error_by_step",
    "errors",
    "legend_below",
    "mode_image",
    "palette",
    "panels",
    "plain_ticks",
    "prediction",
    "ratios",
    "ratios_by_arm",
    "seen_and_fresh",
    "sweep",
]
