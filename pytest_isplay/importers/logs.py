"""One log as masked timelines."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from pytest_isplay.importers.conversations import find_conversations
from pytest_isplay.importers.entries import Entry, Omitted
from pytest_isplay.importers.logfile import Record, read_records
from pytest_isplay.importers.spans import is_telemetry, read_traces
from pytest_isplay.importers.traces import trace_entries
from pytest_isplay.importers.transcript import Transcript
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.limits import Limits
from pytest_isplay.project.masking import mask_timelines
from pytest_isplay.redact.redactor import Redactor

FORMATS: Final = ("openai-chat", "openai-responses", "anthropic", "langchain", "otlp")


class _Run(NamedTuple):
    entries: Iterable[Entry]
    where: Location
    formats: list[str]


@dataclass
class ImportedLog:
    runs: int
    timelines: dict[int, str] = field(default_factory=dict)
    """The text of each, by the run's number from 1. An empty run has none."""
    formats: set[str] = field(default_factory=set)
    observations: int = 0
    masked: int = 0
    left_out: Counter[str] = field(default_factory=Counter)

    def named(self, stem: str) -> dict[str, str]:
        """The timelines by file name. Nothing in the log has a say in those."""
        width = max(3, len(str(self.runs)))
        return {
            f"{stem}.jsonl" if self.runs == 1 else f"{stem}-{number:0{width}}.jsonl": text
            for number, text in self.timelines.items()
        }


@dataclass(frozen=True)
class Importer:
    kind_field: str
    limits: Limits
    redactor: Redactor
    messages_key: str | None = None
    format: str | None = None

    def convert(self, text: str, name: str, report: Callable[[int, int], None]) -> ImportedLog:
        """Raises InputError unless the whole log can be read, and gives at least one timeline."""
        records, left_out = read_records(text, name, self.limits), Counter[str]()
        try:
            runs = self._runs(records, left_out)
            log = ImportedLog(len(runs), left_out=left_out)
            for number, run in enumerate(runs, 1):
                self._add(log, number, run)
                report(number, len(runs))
        except RecursionError:
            raise self.limits.exceeded("nesting", "the depth of the log").at(Location(name, 1)) from None
        if not log.timelines:
            details = tuple(f"left out: {what} ({count:,})" for what, count in sorted(left_out.items()))
            remedy = "Check that the log was recorded with the content of its messages."
            raise InputError(Diagnostic("holds no message or tool call", Location(name, 1), "", details, remedy))
        log.formats = log.formats or {"openai-chat"}
        return log

    def _runs(self, records: list[Record], left_out: Counter[str]) -> list[_Run]:
        if not any(is_telemetry(record.value) for record in records):
            conversations = find_conversations(records, self.messages_key)
            return [_Run(found.entries(), found.where, found.formats()) for found in conversations]
        runs = []
        for spans in read_traces(records):
            entries = trace_entries(spans)
            omitted = [entry.what for entry in entries if isinstance(entry, Omitted)]
            if len(omitted) < len(entries):
                runs.append(_Run(entries, spans[0].where, ["otlp"]))
            else:
                left_out.update([*omitted, "trace without messages or tool calls"])
        return runs

    def _add(self, log: ImportedLog, number: int, run: _Run) -> None:
        fitting = run.formats or FORMATS[:3]
        if self.format and self.format not in fitting:
            cause, remedy = f"this is {fitting[0]}, not {self.format}", "Leave out --format, or correct it."
            raise InputError.of(cause, remedy, run.where)
        log.formats.update([self.format] if self.format else run.formats[:1])
        try:
            transcript = Transcript(run.entries, self.kind_field, self.limits)
        except InputError as error:
            raise error.at(run.where) from None
        log.left_out += transcript.left_out
        if not transcript.lines:
            log.left_out["empty run"] += 1
            return
        [(text, masked)] = mask_timelines(["\n".join(transcript.lines) + "\n"], self.redactor, self.limits)
        if max(map(len, text.encode().split(b"\n"))) > self.limits.line_bytes:
            raise self.limits.exceeded("line_bytes", f"an observation of run {number}").at(run.where)
        log.timelines[number] = text
        log.observations += len(transcript.lines)
        log.masked += masked
