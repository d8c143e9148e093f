"""Measure what a model must remember of its training data."""

from dataclasses import replace

import torch

from cafno_utils.data.missing import filled
from cafno_utils.model.axis import Axis
from cafno_utils.model.origin import Origin
from cafno_utils.spectral.analysis import power
from cafno_utils.spectral.boundaries import ROUND_OFF, wall_gap
from cafno_utils.training.domain import Domain
from cafno_utils.training.task import Task

OFFSET = 1e3  # a mean of this many standard deviations leaves float32 four digits of the variation


def origin_of(task: Task, domain: Domain) -> Origin:
    held, inputs, targets = task.held, task.inputs, task.targets
    no_input, no_target = held.inputs.isnan().any(1, keepdim=True), held.targets.isnan()
    offset = (targets.mean.abs() > OFFSET * targets.std) & (targets.std > 0)
    return Origin(
        axes=tuple(_axis(task, domain, axis) for axis in range(len(domain.grid))),
        low=tuple(inputs.low.tolist()),
        high=tuple(inputs.high.tolist()),
        resamples=domain.resamples,
        exact=held.targets.dtype == torch.float64 and bool(offset.any()),
        layout=task.train.about.layout,
        imaginary=task.train.about.imaginary,
        feedback=tuple(task.feedback.items()),
        no_input=inputs.never,
        no_target=targets.never,
        wanders=bool(((inputs.counts > 0) & (inputs.counts < inputs.samples)).any()),
        follows=bool(no_input.any() and (no_target | ~no_input).all()),
    )


def _axis(task: Task, domain: Domain, axis: int) -> Axis:
    found = Axis(domain.grid[axis], domain.periodic[axis], repeats=axis in task.dropped)
    if layout := task.train.about.layout:
        stored = layout["stored"][axis] - found.repeats if layout["stride"] > 1 else None
        repeats = found.periodic and (found.repeats or layout["dropped"][axis])
        found = replace(found, repeats=repeats, stored=stored, stride=layout["stride"])
    if not found.periodic:
        gaps = wall_gap(task.held, axis, far=False), wall_gap(task.held, axis, far=True)
        return replace(found, gaps=gaps)
    # Point values of a rough field fill the Nyquist mode, which a cut series leaves empty.
    lines = filled(task.held.inputs[:50]).movedim(2 + axis, -1).double()
    energy = power(torch.fft.rfft(lines - lines[:1])).movedim(1, -2).flatten(0, -3).sum(0)
    rough = energy[:, -2:].sum(1) > ROUND_OFF**2 * energy.sum(1)
    full = rough & (energy[:, -1] > energy[:, -2:].sum(1) / 10)
    return replace(found, sampled=found.points % 2 == 0 and bool(full.any()))
