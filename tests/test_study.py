import dataclasses
import json
import os

import numpy as np
import pandas as pd
import pytest
from pretend_mps import pretend_mps
from scipy import stats

import cafno_utils as ca
from cafno_utils import cli
from cafno_utils.plots.style import palette
from cafno_utils.storage import cache_dir
from cafno_utils.study import (
    figures,
    original,
    places,
    runner,
    statistics,
    studies,
    tables,
    trial,
    workers,
)
from cafno_utils.study.design import Size, Study, named
from cafno_utils.study.runner import Where
from cafno_utils.study.search import Search
from cafno_utils.study.store import read_rows, read_table, write_rows
from cafno_utils.study.studies import STUDIES
from cafno_utils.study.suite import searched
from cafno_utils.study.tuning import best_baselines, with_equal_time

TINY = Study(
    named("heat"),
    {"standard": {"scheme": "standard"}, "static": {"scheme": "static"}},
    dict.fromkeys(places.PROFILES, Size(2, (16,), (20, 5), 4, 2)),
)


@pytest.fixture
def ran(monkeypatch):
    """The configurations that get trained in this process."""
    configs = []
    monkeypatch.setattr(workers, "run_trial", lambda c: configs.append(c) or trial.run_trial(c))
    monkeypatch.setitem(STUDIES, "tiny", TINY)
    return configs


def results(rows):
    return [(row["key"], row["test_error"], row["val_error"]) for row in rows]


def test_a_rerun_does_only_what_is_missing(ran):
    first = runner.run_study(TINY, "smoke")
    assert runner.run_study(TINY, "smoke") == first and len(ran) == 4
    next(cache_dir("trials").iterdir()).write_text('{"format": 1, "rec')
    assert results(runner.run_study(TINY, "smoke", seeds=3))[:4] == results(first)
    assert len(ran) == 4 + 1 + 2
    assert {"hardware", "versions", "seconds", "modes", "mode_counts"} <= first[0].keys()


def test_an_interrupted_study_keeps_what_it_finished(ran, monkeypatch):
    def twice(config):
        if len(ran) == 2:
            raise KeyboardInterrupt
        return counted(config)

    counted = workers.run_trial
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(workers, "run_trial", twice)
        runner.run_study(TINY, "smoke")
    resumed = runner.run_study(TINY, "smoke")
    assert len(ran) == 4
    assert results(resumed) == results(runner.run_study(TINY, "smoke", where=Where(since=np.inf)))


def test_workers_give_the_serial_results():
    parallel = runner.run_study(TINY, "smoke", where=Where(2))
    assert results(parallel) == results(
        runner.run_study(TINY, "smoke", where=Where(1, since=np.inf))
    )


def die(config):
    os._exit(1)


def test_a_dead_worker_is_a_recorded_failure(monkeypatch):
    monkeypatch.setattr(workers, "run_trial", die)
    assert {row["failure"] for row in runner.run_study(TINY, "smoke", where=Where(2))} == {
        "a worker died"
    }


def test_any_change_of_configuration_changes_the_key():
    def keys(**changes):
        return {t["key"] for t in dataclasses.replace(TINY, **changes).trials("smoke")}

    base = keys()
    assert len(base) == 4 and keys(shared={"batch_size": 20}) == base  # the default, spelt out
    others = [keys(shared={"lr": 0.1}), keys(problems={"heat": {"problem": "heat", "nu": 0.02}})]
    others.append(keys(sizes={"smoke": TINY.sizes["smoke"]._replace(samples=(21, 5))}))
    assert not any(base & other for other in others)


def test_a_failed_trial_is_reported_and_fails_the_command(ran, monkeypatch, tmp_path, capsys):
    arms = TINY.arms | {"static, too many": {"scheme": "static", "budget": 99}}
    monkeypatch.setitem(STUDIES, "tiny", dataclasses.replace(TINY, arms=arms))
    assert cli.main(["trials", "tiny", "--profile", "smoke", "--out", str(tmp_path)]) == 1
    printed = capsys.readouterr()
    assert "2 of 6 trials FAILED" in printed.out and "budget of 99" in printed.err
    table = read_table(tmp_path / "results" / "tiny.smoke.jsonl")
    assert statistics.paired(table).failed.tolist() == [0, 0, 2]


def test_a_smaller_run_never_replaces_a_published_table(ran, monkeypatch, tmp_path):
    def run(*args):
        return cli.main(["trials", "tiny", "--workers", "1", "--out", str(tmp_path), *args])

    path = tmp_path / "results" / "tiny.jsonl"
    assert run("--profile", "paper", "--seeds", "3") == 0
    published = path.read_bytes()
    assert run("--profile", "laptop") == run("--profile", "paper", "--seeds", "1") == 0
    monkeypatch.setitem(STUDIES, "tiny", dataclasses.replace(TINY, shared={"lr": 0.1}))
    assert run("--profile", "paper") == 1
    monkeypatch.setattr(workers, "run_trial", lambda config: {"failure": "out of memory"})
    assert run("--profile", "paper", "--seeds", "3", "--fresh") == 1
    assert path.read_bytes() == published and len(read_rows(path)) == 6


def test_an_arm_never_mixes_two_versions_of_the_code(ran, tmp_path):
    rows = runner.run_study(TINY, "paper", where=Where(1))
    assert "predate" not in tables.caption(pd.DataFrame(rows))
    path = runner.publish("tiny", "paper", [row | {"code": "older"} for row in rows], tmp_path)
    assert "predate the current training code" in tables.caption(read_table(path))
    with pytest.raises(ValueError, match="other code"):
        runner.publish("tiny", "paper", rows[:2], tmp_path)
    runner.publish("tiny", "paper", rows, tmp_path)
    assert "predate" not in tables.caption(read_table(path))


def test_one_arm_is_run_again_and_the_others_stay(ran, tmp_path):
    rows = runner.run_study(TINY, "paper", where=Where(1))
    path = runner.publish("tiny", "paper", [row | {"code": "older"} for row in rows], tmp_path)
    command = ["trials", "tiny", "--profile", "paper", "--out", str(tmp_path), "--arm"]
    assert cli.main([*command, "static"]) == 0 and cli.main([*command, "dynamic"]) == 1
    table = read_table(path)
    assert list(table.arm) == ["standard", "static"] * 2
    assert list(table.code == "older") == [True, False] * 2
    assert "Some trials predate" in tables.caption(table)


def test_devices_stand_side_by_side(ran, tmp_path, monkeypatch):
    command = ["trials", "tiny", "--profile", "paper", "--workers", "1", "--out", str(tmp_path)]
    assert cli.main([*command, "--device", "cpu"]) == 0
    on_the_cpu = (tmp_path / "results" / "tiny.jsonl").read_bytes()
    with pretend_mps():
        assert cli.main([*command, "--device", "mps"]) == 0 and len(ran) == 8
    assert (tmp_path / "results" / "tiny.jsonl").read_bytes() == on_the_cpu
    cpu, mps = (read_table(tmp_path / "results" / f"{name}.jsonl") for name in ("tiny", "tiny.mps"))
    assert cpu.key.equals(mps.key) and (set(cpu.device), set(mps.device)) == ({"cpu"}, {"mps"})
    monkeypatch.setattr(figures, "pages", lambda: {"tiny": ["tiny"]})
    assert cli.main(["figures", "--out", str(tmp_path)]) == 0
    assert {path.name for path in tmp_path.glob("results/*.md")} == {"tiny.md", "tiny.mps.md"}


def test_fresh_retrains(ran, tmp_path):
    command = ["trials", "tiny", "--profile", "smoke", "--out", str(tmp_path)]
    assert cli.main(command) == cli.main(command) == 0 and len(ran) == 4
    assert cli.main([*command, "--fresh"]) == 0 and len(ran) == 8


def test_a_box_like_an_arm_has_as_many_modes():
    arms = {
        "condition_aware": studies.WRITTEN,
        "box": {"scheme": "standard", "box_like": studies.WRITTEN},
    }
    chosen, box = runner.run_study(dataclasses.replace(TINY, arms=arms), "smoke", seeds=1)
    assert [count + 1 for count in chosen["modes"]] == box["modes"]  # heat has nothing at k = 0


def test_paired_statistics_against_scipy():
    base, other = np.array([1.0, 2.0, 4.0, 8.0]), np.array([0.5, 1.2, 4.4, 3.0])
    table = pd.DataFrame(
        {"problem": "p", "arm": list("aaaabbbb"), "seed": [0, 1, 2, 3, 3, 2, 1, 0]}
    )
    table = table.assign(test_error=[*base, *other[::-1]], failure=None, modes=[[3]] * 8)
    row = statistics.paired(table).iloc[1]
    interval = stats.ttest_rel(np.log(other), np.log(base)).confidence_interval()
    assert (row.ratio, row.low, row.high) == pytest.approx(
        (stats.gmean(other / base), *np.exp(interval))
    )
    assert row.p == pytest.approx(stats.ttest_rel(np.log(other), np.log(base)).pvalue)
    assert (row.wins, row.pairs) == (3, 4) and "within seed noise" in statistics.verdict(
        table, "b", "a"
    )


def committed(name):
    return read_table(places.table_path(places.HOME, name, "paper"))


@pytest.mark.parametrize("name", STUDIES)
def test_committed_tables_are_whole_and_of_todays_configuration(name):
    table = committed(name)
    wanted = STUDIES[name].trials("paper", device="cpu", known=table.to_dict("records"))
    assert set(table.key) >= {t["key"] for t in wanted}
    assert table.failure.isna().all()


@pytest.mark.parametrize(("name", "parts"), figures.pages().items())
def test_committed_pages_show_the_committed_trials(name, parts):
    markdown, latex = (
        (places.HOME / "results" / f"{name}.{s}").read_text("utf-8") for s in ("md", "tex")
    )
    for table in figures.page_tables(name, figures.page_trials(parts)):
        assert table.markdown() in markdown and table.latex() in latex


@pytest.mark.parametrize("scheme", ["learned_lambda", "per_layer", "dynamic"])
def test_no_recommended_extension_is_significantly_worse_than_static(scheme):
    found = statistics.paired(committed(scheme), "static").query("arm == @scheme")
    assert len(found) >= 4 and (found.pairs >= 10).all()
    assert list(found[found.low > 1].problem) == []


@pytest.mark.parametrize("name", [name for name in STUDIES if not name.startswith("tuning")])
def test_each_arm_of_a_study_has_a_colour_of_its_own(name):
    arms = pd.DataFrame({"arm": list(STUDIES[name].arms)})
    arms = (statistics.with_settings(arms) if name in figures.SWEPT else arms).arm.unique()
    assert len(set(palette(arms).values())) == len(arms)


def test_a_setting_is_chosen_on_validation_error_alone():
    errors = {"a": (9, 9), "b, λ = 1": (2, 1), "b, λ = 0.1": (1, 2)}
    table = pd.DataFrame(
        {"problem": "p", "arm": arm, "val_error": [0.1, val], "test_error": test}
        for arm, (val, test) in errors.items()
    )
    best = statistics.best_settings(table)
    assert list(best.arm) == ["a", "b"] and best.setting.iloc[1] == 0.1


def test_figures_are_redrawn_without_training(ran, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "pages", lambda: {"original": ["original"]})
    assert cli.main(["figures", "--out", str(tmp_path)]) == 0 and not ran
    starts = {path.suffix: path.read_bytes()[:4] for path in tmp_path.glob("*/original*")}
    assert starts == {".png": b"\x89PNG", ".pdf": b"%PDF", ".md": b"# St", ".tex": b"\\beg"}


def test_reproduce_passes_true_results_and_fails_altered_ones(ran, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(places, "HOME", tmp_path)
    rows = runner.run_study(TINY, "paper", where=Where(device="cpu"))
    path = runner.publish("tiny", "paper", rows, tmp_path)
    assert cli.main(["reproduce", "tiny"]) == 0 and len(ran) == 8
    assert capsys.readouterr().out.count("identical") == 4
    rows[0]["test_error"] *= 1.05
    rows[1]["test_error"] *= 2
    write_rows(path, rows)
    assert cli.main(["reproduce", "tiny"]) == 1
    printed = capsys.readouterr()
    assert "only 3 of 4" in printed.err
    assert printed.out.count("DIFFERS") == printed.out.count("within tolerance") == 1


def write_trials(path, **columns):
    names = list(columns)
    rows = [dict(zip(names, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    write_rows(path, [{"problem": "heat", "failure": None} | row for row in rows])


def test_baselines_are_tuned_on_validation_error_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(places, "HOME", tmp_path)
    search = Search("standard", {"scheme": "standard", "modes": 2}, {"modes": [2, 4]})
    arms = search.arms()
    errors = {"val_error": [[9, 2], [9, 1]], "test_error": [1, 2]}
    write_trials(tmp_path / "results" / "t.jsonl", arm=list(arms), **errors)
    found = best_baselines("t", searched(TINY.problems, TINY.sizes, [search]), "heat", epochs=10)
    assert found["standard"]["modes"] == found["box"]["modes"] == 4


@pytest.mark.parametrize(("seconds", "epochs"), [(6, 5), (2, 10)])
def test_equal_time_is_the_best_baselines_and_adds_no_epochs(
    tmp_path, monkeypatch, seconds, epochs
):
    monkeypatch.setattr(places, "HOME", tmp_path)
    columns = {"val_error": [[3], [2], [1]], "seconds": [1, 3, seconds]}
    write_trials(tmp_path / "results" / "t.jsonl", arm=["worse", "better", "auto"], **columns)
    assert with_equal_time("t", lambda *_: {}, "heat", 10) == {"time": {"epochs": epochs}}


def test_a_third_of_a_box_is_at_most_a_third():
    arms = {"standard": {"scheme": "standard", "modes": 6}, "auto": {"third_of_box": 6}}
    wide = dict.fromkeys(places.PROFILES, Size(1, (16,), (20, 5), 12, 1))
    box, third = runner.run_study(Study(named("burgers"), arms, wide), "smoke")
    assert 0.2 < third["spectral_parameters"] / box["spectral_parameters"] <= 1 / 3


def test_the_original_steady_targets_are_independent_of_their_inputs():
    def coherence(name):
        spectrum = ca.analyze(original.pairs(name, 200, (8, 8), 0))
        return float(spectrum.residual.sum() / spectrum.energy.sum())

    assert coherence("poisson") < 1e-9
    assert min(coherence("steady heat"), coherence("steady wave")) > 0.97
    box = ca.ModeSet.box(3, 3)
    first, *rest = original.first_layer_mask(original.pairs("poisson", 50, (16, 16), 0), box)
    assert first <= box and len(first) < len(box) and rest == [box] * 3


def test_white_heat_solves_the_heat_equation_on_a_grid_of_unit_spacing():
    data, nu = original.pairs("white heat", 3, (16, 16), 0), 0.01
    omega = 2 * np.pi * np.fft.fftfreq(16)
    decay = np.exp(-nu * (omega[:, None] ** 2 + omega**2))
    truth = np.fft.ifft2(decay * np.fft.fft2(data.inputs.numpy())).real
    assert np.allclose(data.targets.numpy(), truth, atol=1e-5)


def test_holms_correction_by_hand():
    p = pd.Series([0.04, 0.01, np.nan, 0.03, 0.5])
    assert statistics.holm(p).tolist() == pytest.approx(
        [0.09, 0.04, np.nan, 0.09, 0.5], nan_ok=True
    )


def test_a_suites_mean_is_floored_and_leaves_out_what_ridge_wins():
    errors = {"easy": (1, 0.001, 2), "hard": (1, 0.9, 2), "linear": (1, 0.2, 0.5)}
    table = pd.DataFrame(
        {"problem": problem, "arm": arm, "seed": seed, "test_error": error, "failure": None}
        for problem, found in errors.items()
        for arm, error in zip(("standard", "auto", "ridge"), found, strict=True)
        for seed in range(2)
    )
    row = statistics.overall(table, "standard").iloc[0]
    assert (row.ratio, row.worst, row.worst_problem) == (
        pytest.approx(0.3),
        pytest.approx(0.9),
        "hard",
    )


def test_the_write_ups_columns_by_hand():
    table = pd.DataFrame({"problem": "p", "arm": list("aabb"), "seed": [0, 1, 0, 1]})
    row = statistics.improvement(table.assign(test_mse=[1.0, 2.0, 0.5, 3.0]), "b", "a").iloc[0]
    assert row.tolist() == pytest.approx([1.5, 0.5**0.5, 1.75, 2.5 / 2**0.5, 0, 100 / 2**0.5, 50])


def test_a_table_of_a_later_format_is_refused(tmp_path):
    (tmp_path / "t.jsonl").write_text(json.dumps({"format": 2}))
    with pytest.raises(ValueError, match="upgrade"):
        read_rows(tmp_path / "t.jsonl")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["trials", "nothing"], "truncation_1d"),
        (["study", "--profile", "huge"], "smoke, laptop, paper"),
        (["study", "--only", "77"], "no notebook 77"),
        (["trials", "dynamic", "--workers", "2", "--scheduler", "x"], "its own workers"),
        (["trials", "dynamic", "--device", "tpu"], "cpu, cuda or mps"),
    ],
)
def test_bad_arguments_get_one_line(args, message, capsys):
    assert cli.main(args) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
