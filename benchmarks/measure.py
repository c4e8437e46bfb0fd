"""Timing whole processes, and the folders that they run in. Needs a POSIX system, for `wait4`."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Collection
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import entry_points
from pathlib import Path
from typing import NamedTuple

import workload
from replays import REFUNDS

import pytest_isplay as isplay

HERE = Path(__file__).parent
OURS = ("isplay",)
BOTH = ("isplay", "syrupy")
SYRUPY_TEST = """
import json, pathlib, pytest, workload
from syrupy.extensions.json import JSONSnapshotExtension

@pytest.mark.parametrize("path", sorted(pathlib.Path("fixtures").glob("*.jsonl")), ids=lambda path: path.stem)
def test_reduce(path, snapshot):
    observations = map(json.loads, path.read_text().splitlines())
    assert workload.reduce(observations) == snapshot.use_extension(JSONSnapshotExtension)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(folder: Path, *words: str, plugins: Collection[str] = OURS, status: int = 0) -> tuple[Cost, str]:
    """Run Python. pytest finds `plugins` as it does for a user, and no others, which would only even the ratios out."""
    others = (f"-p no:{entry.name}" for entry in entry_points(group="pytest11") if entry.name not in plugins)
    environment = {**os.environ, "PYTEST_ADDOPTS": " ".join(others)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Or a checkout would be compiled in every run.
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *words], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        output = process.stdout.read()
        _, ended, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ended)
    if process.returncode != status:
        raise SystemExit(f"{' '.join(words[:8])} failed in {folder}:\n{output[-3000:]}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)), output


def pytest(folder: Path, *options: str, plugins: Collection[str] = OURS, status: int = 0) -> Cost:
    return run(folder, "-m", "pytest", "-q", *options, plugins=plugins, status=status)[0]


def command(folder: Path, *words: str, plugins: Collection[str] = OURS) -> Cost:
    return run(folder, "-m", "pytest_isplay", *words, plugins=plugins)[0]


def replay(name: str, length: int) -> Cost:
    cost, output = run(HERE, "replays.py", name, str(length))
    return cost._replace(seconds=float(output))


def paired(repeats: int, work: Callable[[], Cost], baseline: Callable[[], Cost]) -> tuple[Cost, Cost]:
    """The pair of runs with the median ratio. A machine's speed drifts, so the fastest of each would be luck."""
    pairs = [(work(), baseline()) for _ in range(repeats)]
    return sorted(pairs, key=lambda pair: pair[0].seconds / pair[1].seconds)[repeats // 2]


def elsewhere(work: Callable[..., None], *arguments: object) -> None:
    """In a process of its own, since each that this one starts inherits its peak of memory."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(work, *arguments).result()


def write_timeline(path: Path, observations: list[workload.Json]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(observation) + "\n" for observation in observations), encoding="utf-8")


def refunds_project(folder: Path, fixtures: int, length: int) -> Path:
    """With its expected files."""
    elsewhere(_write_refunds, folder, fixtures, length)
    return folder


def _write_refunds(folder: Path, fixtures: int, length: int) -> None:
    shutil.copytree(REFUNDS, folder, ignore=shutil.ignore_patterns("fixtures"))
    project = isplay.load(folder)
    for seed in range(fixtures):
        observations, world = workload.timeline(length, seed), project.world()
        write_timeline(folder / "fixtures" / f"{seed:05}.jsonl", observations)
        for observation in observations:
            world.append(observation)
        (folder / "fixtures" / f"{seed:05}.expected.json").write_text(json.dumps(world.snapshot()), encoding="utf-8")


def program_project(folder: Path, settings: str, observations: list[workload.Json]) -> Path:
    write_timeline(folder / "fixtures" / "long.jsonl", observations)
    shutil.copy(HERE / "programs.py", folder)
    (folder / "isplay.toml").write_text(settings, encoding="utf-8")
    return folder


def syrupy_suite(folder: Path, project: Path) -> Path:
    shutil.copytree(project / "fixtures", folder / "fixtures", ignore=shutil.ignore_patterns("*.json"))
    shutil.copy(HERE / "workload.py", folder)
    (folder / "test_reduce.py").write_text(SYRUPY_TEST, encoding="utf-8")
    return folder


def bless_afresh(project: Path, plugins: Collection[str] = OURS, status: int = 0) -> Cost:
    for path in project.glob("fixtures/*.expected.json"):
        path.unlink()
    return pytest(project, "--bless", "--all", plugins=plugins, status=status)


def update_afresh(suite: Path, plugins: Collection[str] = BOTH) -> Cost:
    shutil.rmtree(suite / "__snapshots__", ignore_errors=True)
    return pytest(suite, "--snapshot-update", plugins=plugins)
