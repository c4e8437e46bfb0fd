"""Turns one log into masked timelines, a run at a time."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from pytest_isplay.calls.capture import Capture
from pytest_isplay.calls.http.masking import masked_line
from pytest_isplay.calls.messages.entries import Entry, LoggedCall, LoggedResult, ModelCall, Omitted, Text, from_python
from pytest_isplay.importers.conversation import DIALECTS
from pytest_isplay.importers.hook import LoggedRun
from pytest_isplay.importers.spool import Spool
from pytest_isplay.importers.transcript import Transcript
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.jsontext import one_line, parse
from pytest_isplay.model.limits import Limits
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.redact.redactor import Redactor

_FILE_SAFE = re.compile(r"[A-Za-z0-9_-]{1,64}")
_HANDOFF = '{"assistant": '
"""How the OpenAI Agents SDK answers a `transfer_to_` call by itself."""


@dataclass
class ImportedLog:
    runs: int = 0
    timelines: dict[int, int] = field(default_factory=dict)
    """The ticket for the text of each, by the run's number from 1. An empty run has none."""
    labels: dict[int, str] = field(default_factory=dict)
    formats: set[str] = field(default_factory=set)
    observations: int = 0
    model_calls: int = 0
    """How many the log tells of, kept or not."""
    masked: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    """What was changed on the way, or kept though it is in doubt."""

    def named(self, stem: str) -> dict[str, int]:
        """Give the tickets by file name. Of all that is in the log, only a label has a say in those."""
        width, names, taken = max(3, len(str(self.runs))), {}, set()
        for number, ticket in self.timelines.items():
            ending = f"-{self.labels.get(number, f'{number:0{width}}')}" if self.runs > 1 or self.labels else ""
            if ending.lower() in taken:
                ending += f".{number}"
            taken.add(ending.lower())
            names[f"{stem}{ending}.jsonl"] = ticket
        return names


@dataclass(frozen=True)
class Importer:
    kind_field: str
    limits: Limits
    redactor: Redactor
    texts: Spool[str]
    """Where the timelines wait until every log has been read."""
    wanted: str | None = None
    """The only format to accept."""
    model_calls: bool = False

    def convert(
        self, runs: Iterable[LoggedRun | Omitted], format_name: str, name: str, report: Callable[[int, None], None]
    ) -> ImportedLog:
        """Convert a log. Raises InputError unless all of it can be read, and it gives at least one timeline."""
        log = ImportedLog()
        for run in runs:
            if isinstance(run, Omitted):
                log.left_out[run.what] += 1
                continue
            self._check_format(run, format_name, log)
            try:
                self._add(log, run)
            except InputError as error:
                raise error.at(run.where) from None
            report(log.runs, None)
        if not log.timelines:
            details = tuple(f"left out: {what} ({count:,})" for what, count in sorted(log.left_out.items()))
            remedy = "Check that the log was recorded with the content of its messages."
            remedy += " --model-calls imports its usage alone." if log.model_calls else ""
            cause = f"holds no message or tool call, read as {format_name}"
            if format_name == "events":
                cause, remedy = "holds no event", "Export it again."
            raise InputError(Diagnostic(cause, Location(name, 1), "", details, remedy))
        log.formats = log.formats or {DIALECTS[0]}
        return log

    def _check_format(self, run: LoggedRun, format_name: str, log: ImportedLog) -> None:
        seen = [format_name] if run.dialects is None else run.dialects
        fitting = seen or DIALECTS[:3]
        if self.wanted and self.wanted not in fitting:
            cause, remedy = f"this is {fitting[0]}, not {self.wanted}", "Leave out --format, or correct it."
            raise InputError.of(cause, remedy, run.where)
        log.formats.update([self.wanted] if self.wanted else seen[:1])

    def _add(self, log: ImportedLog, run: LoggedRun) -> None:
        told = list(run.entries)
        entries = [entry for entry in told if self.model_calls or not isinstance(entry, ModelCall)]
        log.model_calls += sum(isinstance(entry, ModelCall) for entry in told)
        capture = capture_of(entries)
        transcript = Transcript(as_recorded(entries) if capture else entries, self.kind_field, self.limits, capture)
        log.left_out.update(transcript.left_out)
        log.notes.update(transcript.notes)
        if run.if_empty and all(isinstance(entry, Omitted) for entry in entries):
            log.left_out[run.if_empty] += 1
            return
        log.runs += 1
        if not transcript.lines:
            log.left_out["empty run"] += 1
            return
        if max(map(len, transcript.lines)) > self.limits.line_bytes:  # Masking it would take long.
            raise self.limits.exceeded("line_bytes", f"an observation of run {log.runs}")
        plain = "\n".join([*transcript.lines, ""])
        masker = NumberedMasker(self.redactor, plain)
        text = "\n".join([*self._masked(transcript.lines, masker), ""])
        if max(map(len, text.encode().split(b"\n"))) > self.limits.line_bytes:
            raise self.limits.exceeded("line_bytes", f"an observation of run {log.runs}")
        log.timelines[log.runs] = self.texts.put(text)
        if _FILE_SAFE.fullmatch(run.label) and text.count(run.label) >= plain.count(run.label):  # Or it is a secret.
            log.labels[log.runs] = run.label
        log.observations += len(transcript.lines)
        log.masked += masker.count

    def _masked(self, lines: list[str], masker: NumberedMasker) -> Iterator[str]:
        observations = [parse(line, self.limits) for line in lines]
        for observation in observations:
            masker.learn(observation)
        for line, observation in zip(lines, observations, strict=True):
            masked = masked_line(observation, masker)
            yield line if masked is observation else one_line(masked)


def capture_of(entries: list[Entry]) -> Capture:
    """Give the mark of a capture, which is empty unless every call of the model is whole, from the first on."""
    actions = [entry for entry in entries if isinstance(entry, ModelCall | LoggedCall) or _is_answer(entry)]
    calls = [entry for entry in actions if isinstance(entry, ModelCall)]
    is_whole = calls and actions[0] is calls[0] and all(call.response for call in calls)
    return Capture(frozenset(["http"]), calls[0].at) if is_whole else Capture()


def _is_answer(entry: Entry) -> bool:
    return isinstance(entry, Text) and entry.role == "assistant"


def as_recorded(entries: list[Entry]) -> Iterator[Entry]:
    """Give a run as capture would have recorded it: without the prompt, or calls that its code doesn't make."""
    handoffs = {entry.call for entry in entries if isinstance(entry, LoggedResult) and _is_handoff(entry)}
    goes_on = False
    for entry in entries:
        match entry:
            case ModelCall(said=said):
                goes_on = any(isinstance(each, LoggedCall) and not each.is_hosted for each in said)
                yield entry
            case Text(role="system"):
                pass
            case Text(role="assistant"):
                yield replace(entry, is_aside=goes_on)
            case LoggedCall() if entry.is_hosted or entry in handoffs:
                yield Omitted(f"call of `{entry.tool}` that the agent's code doesn't make")
            case LoggedResult(call=call):
                if not (call and (call.is_hosted or call in handoffs)):
                    yield replace(entry, output=from_python(entry.output))
            case _:
                yield entry


def _is_handoff(result: LoggedResult) -> bool:
    return bool(result.call and result.call.tool.startswith("transfer_to_") and str(result.output).startswith(_HANDOFF))
