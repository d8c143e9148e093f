"""Real processes, really killed: the command itself, and a worker of a Dask cluster on loopback."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cafno_utils.storage import cache_dir
from cafno_utils.study import runner, trial
from cafno_utils.study.runner import Where
from cafno_utils.study.store import read_rows
from cafno_utils.study.studies import STUDIES

NAME, SEEDS = "dynamic", 1
VARYING = ("seconds", "format")


def results(rows):
    rows = json.loads(json.dumps(rows))
    return [{name: value for name, value in row.items() if name not in VARYING} for row in rows]


def serial():
    return results(runner.run_study(STUDIES[NAME], "smoke", SEEDS, Where(1, since=time.time())))


def stored():
    return {path: path.read_bytes() for path in cache_dir("trials").glob("[!.]*.json")}


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_killed_study_resumes_to_the_results_of_an_unbroken_one(tmp_path):
    script = "import sys; from cafno_utils.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "trials", NAME, "--profile", "smoke"]
    command += ["--seeds", str(SEEDS), "--out", str(tmp_path)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: len(stored()) >= 2)
        process.kill()
    before = stored()
    subprocess.run(command, check=True, capture_output=True)
    assert len(before) < len(stored()) and before.items() <= stored().items()
    assert results(read_rows(tmp_path / "results" / f"{NAME}.smoke.jsonl")) == serial()


@pytest.mark.parametrize("name", ["recipe_1d", "recipe_2d"])
def test_two_runs_of_one_seed_agree_exactly(name):
    for one in STUDIES[name].trials("smoke", 1)[:6]:
        first, second = results([trial.run_trial(one["config"]) for _ in range(2)])
        assert first == second and first["failure"] is None


def test_a_cluster_that_loses_a_worker_gives_the_serial_results(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
    with distributed.LocalCluster(n_workers=0, **options) as cluster:
        address, workers = cluster.scheduler_address, []
        try:
            for name in "ab":  # no shared disk; and two threads, which must not mix their seeds
                command = [sys.executable, "-m", "dask", "worker", address, "--name", name]
                command += [
                    "--nthreads",
                    "2",
                    "--no-nanny",
                    "--no-dashboard",
                    "--host",
                    "127.0.0.1",
                ]
                env = os.environ | {"CAFNO_CACHE": str(tmp_path / name)}
                workers.append(subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL))
            cluster.wait_for_workers(2, timeout=300)
            (victim,) = (w for w in cluster.scheduler.workers.values() if w.name == "a")
            with ThreadPoolExecutor(1) as thread:
                where = Where(scheduler=address)
                study = thread.submit(runner.run_study, STUDIES[NAME], "smoke", SEEDS, where)
                wait_for(lambda: study.done() or (victim.processing and stored()))
                workers[0].kill()
                assert not study.done()
                rows = study.result(300)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert results(rows) == serial()


def test_a_worker_of_another_version_refuses_the_trial():
    config = STUDIES[NAME].trials("smoke")[0]["config"] | {"code": "another"}
    assert "another version" in trial.run_trial(config)["failure"]
