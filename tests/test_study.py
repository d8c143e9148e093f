import dataclasses
import json
import os

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cafno_utils import cli
from cafno_utils.storage import cache_dir
from cafno_utils.study import places, runner, statistics, studies, trial
from cafno_utils.study.store import read_rows, read_table
from cafno_utils.study.studies import STUDIES, Size, Study, named

TINY = Study(
    named("heat"),
    {"standard": {"scheme": "standard"}, "static": {"scheme": "static"}},
    dict.fromkeys(places.PROFILES, Size(2, (16,), (20, 5), 4, 2)),
)


@pytest.fixture
def ran(monkeypatch):
    """The configurations that get trained in this process."""
    configs = []
    monkeypatch.setattr(runner, "run_trial", lambda c: configs.append(c) or trial.run_trial(c))
    monkeypatch.setitem(STUDIES, "tiny", TINY)
    return configs


def results(rows):
    return [(row["key"], row["test_error"], row["val_error"]) for row in rows]


def test_a_rerun_does_only_what_is_missing(ran):
    first = runner.run_study(TINY, "smoke")
    assert runner.run_study(TINY, "smoke") == first and len(ran) == 4
    (cache_dir("trials") / f"{first[1]['key']}.json").write_text('{"format": 1, "rec')
    assert results(runner.run_study(TINY, "smoke", seeds=3))[:4] == results(first)
    assert len(ran) == 4 + 1 + 2
    assert {"hardware", "versions", "seconds", "modes", "mode_counts"} <= first[0].keys()


def test_an_interrupted_study_keeps_what_it_finished(ran, monkeypatch):
    def twice(config):
        if len(ran) == 2:
            raise KeyboardInterrupt
        return counted(config)

    counted = runner.run_trial
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner, "run_trial", twice)
        runner.run_study(TINY, "smoke")
    resumed = runner.run_study(TINY, "smoke")
    assert len(ran) == 4
    assert results(resumed) == results(runner.run_study(TINY, "smoke", since=np.inf))


def test_workers_give_the_serial_results():
    parallel = runner.run_study(TINY, "smoke", workers=2)
    assert results(parallel) == results(runner.run_study(TINY, "smoke", workers=1, since=np.inf))


def die(config):
    os._exit(1)


def test_a_dead_worker_is_a_recorded_failure(monkeypatch):
    monkeypatch.setattr(runner, "run_trial", die)
    assert {row["failure"] for row in runner.run_study(TINY, "smoke", workers=2)} == {
        "a worker died"
    }


def test_any_change_of_configuration_changes_the_key(monkeypatch):
    def keys(**changes):
        return {t["key"] for t in dataclasses.replace(TINY, **changes).trials("smoke")}

    base = keys()
    assert len(base) == 4 and keys(shared={"batch_size": 20}) == base  # the default, spelt out
    others = [keys(shared={"lr": 0.1}), keys(problems={"heat": {"problem": "heat", "nu": 0.02}})]
    others.append(keys(sizes={"smoke": TINY.sizes["smoke"]._replace(samples=(21, 5))}))
    monkeypatch.setattr(trial, "REVISION", trial.REVISION + 1)
    assert not any(base & other for other in [*others, keys()])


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
    monkeypatch.setattr(runner, "run_trial", lambda config: {"failure": "out of memory"})
    assert run("--profile", "paper", "--seeds", "3", "--fresh") == 1
    assert path.read_bytes() == published and len(read_rows(path)) == 6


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
    assert (row.wins, row.pairs) == (3, 4) and "within seed noise" in statistics.verdict(
        table, "b", "a"
    )


def committed(name):
    return read_table(places.table_path(places.HOME, name, "paper"))


@pytest.mark.parametrize("name", STUDIES)
def test_committed_tables_are_whole_and_of_todays_configuration(name):
    table = committed(name)
    on_cpu = dataclasses.replace(STUDIES[name], shared=STUDIES[name].shared | {"device": "cpu"})
    assert set(table.key) >= {t["key"] for t in on_cpu.trials("paper")}
    assert table.failure.isna().all()
    assert statistics.markdown(table) in (places.HOME / "results" / f"{name}.md").read_text("utf-8")


@pytest.mark.parametrize("scheme", ["learned_lambda", "per_layer", "dynamic"])
def test_no_recommended_extension_is_worse_than_static(scheme):
    found = statistics.paired(committed(scheme), "static").query("arm == @scheme")
    assert len(found) >= 4 and (found.pairs >= 5).all() and (found.low <= 1).all()


def test_figures_are_redrawn_without_training(ran, tmp_path, monkeypatch):
    for name in list(STUDIES)[1:]:
        monkeypatch.delitem(STUDIES, name)
    assert cli.main(["figures", "--out", str(tmp_path)]) == 0 and not ran
    assert (tmp_path / "figures" / "truncation_1d_errors.png").read_bytes().startswith(b"\x89PNG")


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
    ],
)
def test_bad_arguments_get_one_line(args, message, capsys):
    assert cli.main(args) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
