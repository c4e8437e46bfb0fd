"""The file that a session becomes: written whole as it grows, and replayed at the end."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.live.browsing.transcript import SessionTranscript
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError
from pytest_isplay.model.values import JsonObject, thaw
from pytest_isplay.project.originals import Originals
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline, timeline_text
from pytest_isplay.project.writer import write_files
from pytest_isplay.world.base import Step, World
from pytest_isplay.world.python_world import PythonWorld


@dataclass
class TimelineDraft:
    project: Project
    path: Path
    transcript: SessionTranscript
    included: Timeline | None = None
    originals: Originals = field(default_factory=Originals)

    def text(self) -> str:
        if self.included is None:
            return timeline_text(self.transcript.lines())
        target = Path(os.path.relpath(self.project.root / self.included.name, self.path.parent)).as_posix()
        clients = frozenset(line["as"] for line in self.included.observations if "as" in line)
        return f"#@include {target}\n{timeline_text(self.transcript.lines(clients))}"

    def write(self) -> None:
        root, uploads = self.project.root, self.transcript.files
        write_files({path: uploads[path] for path in uploads if not path.exists()}, root, None)
        write_files({self.path: self.text()}, root, self.project.redactor(), originals=self.originals)
        self.originals = Originals([self.path])

    def replay(self) -> tuple[Timeline, list[JsonObject], list[Diagnostic]]:
        """Give the timeline, the outputs of the session's own lines as far as they got, and what stopped them."""
        timeline, outputs = self.project.parse_timeline(self.text(), self.project.name_of(self.path)), []

        def keep(world: World, step: Step | None) -> None:
            assert isinstance(world, PythonWorld)
            if step and step.head > len(self.included.observations if self.included else ()):
                outputs.append(thaw(world.script.whole))

        try:
            Scenario(self.project, self.project.fixture(self.path), timeline).replay([keep])
        except IsplayError as error:
            return timeline, outputs, list(error.diagnostics)
        return timeline, outputs, []

    def problems(self) -> list[Diagnostic]:
        """Replay it, and say where that differs from what was seen."""
        (timeline, outputs, failures), seen = self.replay(), self.transcript.exchanges
        remedy = "The replay starts from the test database. Add the lines that make what this one needs, or edit it."
        first, differences = len(timeline.observations) - len(seen) + 1, []
        for head, (output, exchange) in enumerate(zip(outputs, seen, strict=False), first):
            if (status := output["status"]) != exchange.output["status"]:
                cause = f"this request was answered with {exchange.output['status']}, and its replay with {status}"
                differences.append(timeline.problem(head, cause, remedy))
        return [*differences, *failures]
