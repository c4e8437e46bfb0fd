"""A replay's record as text. Each function takes the parts of the record that it shows, already masked."""

import textwrap
from collections.abc import Iterable, Iterator

from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import and_more, counted
from pytest_isplay.model.values import JsonObject

_SIGNS = {"base": "-", "branch": "+"}


def heading(record: JsonObject) -> str:
    return f"{record['id']}: {record['status']}"


def summary_lines(record: JsonObject) -> Iterator[str]:
    yield from _setting(record)
    yield from _section("Metrics", metric_lines(record))
    if record["tool_fixtures"]:
        yield from _section("Tool fixtures", map(_citation, record["tool_fixtures"]))


def report_lines(record: JsonObject) -> Iterator[str]:
    analysis = record["analysis"]
    yield from _section("In short", _sentences(_opening(record)))
    yield from _setting(record)
    yield from _section("Diffs", diff_lines(record))
    yield from _section("Metrics", metric_lines(record))
    yield from _section("Top effect", (line for effect in analysis["effects"][:1] for line in _effect(effect)))
    yield from _section("Labels", _validity(analysis))
    yield from _section("Conclusion", _sentences(analysis["conclusion"]))


def _opening(record: JsonObject) -> str:
    labels = " and ".join(f"`{entry['id']}`" for entry in record["interventions"]) or "no intervention"
    course = "the replay doesn't leave its base"
    if divergence := record["first_divergence"]:
        event = divergence["branch"] or divergence["base"]
        course = f"the replay first diverges at step {divergence['step']}, a `{event['name']}`"
    course = course if record["metrics"] else "the replay didn't start"
    tops = [f"{effect['finding'].partition(' This is conditional')[0]}" for effect in record["analysis"]["effects"][:1]]
    found = "".join(f": {top[0].lower()}{top[1:]}" for top in tops)
    return f"Under the policy {record['policy']}, with {labels}, {course}{found or '.'}"


def effect_lines(record: JsonObject) -> Iterator[str]:
    analysis = record["analysis"]
    for rank, effect in enumerate(analysis["effects"], 1):
        first, *rest = _effect(effect)
        yield from (f"{rank}. {first}", *(f" {line}" for line in rest))
    if not analysis["effects"]:
        yield analysis["conclusion"]
    yield from _section("Labels", _validity(analysis))


def metric_lines(record: JsonObject) -> Iterator[str]:
    if record["metrics"] is None:
        yield "none: the replay didn't start"
        return
    yield from (f"{name:<26}{show(value)}" for name, value in record["metrics"].items())
    yield f"{'comparability':<26}{record['comparability'] or 'not known: these cover only the events so far'}"


def event_lines(record: JsonObject) -> Iterator[str]:
    if record["fallback"]:
        yield "fallback: this replay has no events of its own, so these are the base's"
    yield from (f"{event['step']:>4}  {line}" for event in record["events"] for line in [_event(event)])
    if left_out := record["events_left_out"]["events"]:
        yield f"... and {counted(left_out, 'other event')}; --full shows all"


def diff_lines(record: JsonObject) -> Iterator[str]:
    by_kind: dict[str, list[str]] = {}
    for diff in record["diffs"]:
        by_kind.setdefault(diff["kind"], []).extend(_diff(diff))
    for kind, count in record["diffs_left_out"].items():
        by_kind[kind] += (f"{line}; --full shows all" for line in and_more(count))
    for kind, lines in by_kind.items():
        yield from (kind, *(f"  {line}" for line in lines))
    if not by_kind:
        yield "no differences so far" if "state" in record["diffs_skipped"] else "no differences"
    yield from (f"{kind}: skipped, since {reason}" for kind, reason in record["diffs_skipped"].items())


def _section(title: str, lines: Iterable[str]) -> Iterator[str]:
    yield title
    yield from (f"  {line}" for line in list(lines) or ["none"])


def _setting(record: JsonObject) -> Iterator[str]:
    checkpoint = f", from head {record['checkpoint']}" if record["checkpoint"] else ""
    yield from _section("Policy", [record["policy"] + checkpoint])
    yield from _section("Intervention", map(_intervention, record["interventions"]))
    divergence = record["first_divergence"]
    sides = (f"{sign} {_event(divergence[side]) if divergence[side] else 'nothing'}" for side, sign in _SIGNS.items())
    yield from _section("First divergence", [f"step {divergence['step']}", *sides] if divergence else [])


def _intervention(entry: JsonObject) -> str:
    place = f" {'before ' * (entry['action'] == 'insert')}head {entry['head']}" if entry["head"] else ""
    kind = f" ({entry['kind']})" if entry["kind"] else ""
    value = "" if entry["value"] is True else f" {show(entry['value'])}"
    return f"{entry['id']}: {entry['action']}{place}{kind}{value}"


def _event(event: JsonObject) -> str:
    """Marks come before the content, which a narrow line may lose."""
    if "effect" in event:
        return f"{event['name']} {show(event['effect']['args'])}"
    marks = [f"[{label}]" for label in event["interventions"]]
    if fixture := event["tool_fixture"]:
        marks.append(f"[tool fixture: {fixture['provenance']}]")
    content = event["observation"].get("payload", event["observation"])
    if ":" in event["name"] and isinstance(content, dict):
        content = {key: value for key, value in content.items() if key not in ("tool", "call_id")}
    return " ".join([event["name"], *marks, show(content)])


def _diff(diff: JsonObject) -> Iterator[str]:
    kind = diff["kind"]
    if kind == "metric":
        yield f"{diff['section']}: {diff['base']} -> {diff['branch']}"
    elif kind == "causal":
        causes = [*diff["interventions"], *(f"the tool fixture {name}" for name in diff["tool_fixtures"])]
        yield f"{'+' if diff['change'] == 'added' else '-'} {diff['fact']}"
        yield f"    through {', '.join(causes)}" if causes else "    no intervention or tool fixture is in its proof"
    for side, sign in _SIGNS.items():
        if side not in diff or kind == "metric":
            continue
        if kind == "trace":
            yield f"{sign} step {diff[side]['step']} {_event(diff[side])}"
        elif kind == "tool":
            yield f"{sign} {diff[side]['tool']} {show(diff[side]['args'])}"
        else:
            yield f"{sign} {diff['section']} {show(diff[side])}"


def _citation(fixture: JsonObject) -> str:
    origin = f"author: {fixture['author'] or 'not given'}; source: {fixture['source'] or 'not given'}"
    return f"{fixture['file']} ({fixture['provenance']}; {origin})"


def _effect(effect: JsonObject) -> Iterator[str]:
    yield f"{effect['type']}: {effect['status']}{', conditional' * effect['conditional']}"
    yield from (f"  {line}" for line in _sentences(effect["finding"]))


def _validity(analysis: JsonObject) -> Iterator[str]:
    yield ", ".join(analysis["labels"])
    yield f"validity score: {show(analysis['score'])}"
    for note in analysis["notes"]:
        first, *rest = _sentences(note)
        yield from (f"- {first}", *(f"  {line}" for line in rest))


def _sentences(text: str) -> list[str]:
    """Wrapped, or a terminal would abridge a long finding just where it names its tool fixtures."""
    return textwrap.wrap(text, 110, break_long_words=False, break_on_hyphens=False)
