"""The frozen rules project, with one file replaced, taken through everything that plain `pytest` does.

For a longer, coverage-guided run, install atheris: `python -m tests.support.fuzz_targets FILE -max_total_time=300`.
"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from pytest_isplay.gate.cases import fixture_cases
from pytest_isplay.gate.determinism.processes import FreshProcesses
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import attempt
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.project.project import Project
from pytest_isplay.report.text.outcomes import failure_text
from pytest_isplay.report.text.terminal import Terminal

PROJECT = Path(__file__).parents[1] / "formats/1/rules"
SAMPLES = {
    path.relative_to(PROJECT).as_posix(): path.read_bytes() for path in sorted(PROJECT.rglob("*")) if path.is_file()
}


class Target:
    def __init__(self, scratch, name):
        self.root, self.name = shutil.copytree(PROJECT, scratch / "project"), name

    def __call__(self, content):
        (self.root / self.name).write_bytes(content)
        project, mode = Project(self.root / "isplay.toml"), Mode(FreshProcesses())
        scenario = Scenario(project, project.fixture(self.root / "fixtures/review.jsonl"))
        outcomes = [attempt(partial(case.run, mode)) for case in fixture_cases(scenario, mode)]
        for outcome in outcomes:
            if outcome.failed:
                failure_text(outcome, Terminal(scenario.redactor, self.root), str).encode()
        return outcomes


if __name__ == "__main__":
    import atheris

    atheris.instrument_all()
    with tempfile.TemporaryDirectory() as folder:
        seeds = Path(folder, "seeds")
        seeds.mkdir()
        (seeds / "sample").write_bytes(SAMPLES[sys.argv[1]])
        atheris.Setup([sys.argv[0], str(seeds), *sys.argv[2:]], Target(Path(folder), sys.argv[1]))
        atheris.Fuzz()
