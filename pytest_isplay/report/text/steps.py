"""One step of a replay, for the terminal."""

from collections.abc import Iterator

from pytest_isplay.compare.values import shown
from pytest_isplay.model.canonical import show
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import MISSING, JsonObject


def step_lines(record: JsonObject) -> Iterator[str]:
    line = f" (line {record['line']})" if record["line"] != record["head"] else ""
    line = f" ({record['included']})" if "included" in record else line
    yield f"head {record['head']}{line}  {show(record['kind'])[1:-1]} {one_line(record['payload'])}"
    for sign, key in (("-", "removed"), ("+", "added"), ("contradiction:", "contradictions")):
        yield from (f"  {sign} {fact}" for fact in record.get(key, ()))
    for change in record.get("changes", ()):
        yield f"  {change['path']}: {shown(change.get('before', MISSING))} -> {shown(change.get('after', MISSING))}"
    if record.get("output") is not None:
        yield f"  output: {one_line(record['output'])}"
    yield from (f"  opens {effect['tool']} {one_line(effect['args'])}" for effect in record.get("effects", ()))
    for violation in record["violations"]:
        yield f"  rejected by {violation['name']} {record.get('fault') or one_line(violation['row'])}".removesuffix(
            " {}"
        )
    if not record["as_declared"]:
        yield "  ! that isn't what this line's `rejected_by` declares"
