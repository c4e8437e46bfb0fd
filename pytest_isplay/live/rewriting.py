"""A live run as the text of a timeline: its own lines, with the old timeline's inputs and comments among them."""

from bisect import bisect_left
from collections.abc import Iterator

from pytest_isplay.agents.parts import Parts
from pytest_isplay.calls.run import is_output
from pytest_isplay.live.run import LiveRun, Noted
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.project.repeats import Shortener
from pytest_isplay.project.timeline import is_comment


def renewed_text(run: LiveRun, parts: Parts) -> str:
    return "".join(f"{line}\n" for line in _lines(run, parts))


def _lines(run: LiveRun, parts: Parts) -> Iterator[str]:
    old, shortener, kept, passed = parts.script.base, Shortener(), set[int](), 0
    numbers = set(old.line_numbers)  # An `#@include` is among them.

    def comments(until: int) -> Iterator[str]:
        return (old.lines[at] for at in range(passed, until) if is_comment(old.lines[at]) and at + 1 not in numbers)

    for line in _with_inputs(run, parts):
        if line.old_head:
            number = old.line_numbers[line.old_head - 1]
            yield from comments(number)
            passed = max(passed, number)
            yield from [old.lines[number - 1]] * (number not in kept)
            kept.add(number)
            continue
        observation = line.observation
        if line.of_model and run.captures:
            observation = shortener.shortened(observation)
        declared = old.declared.get(run.old_head_of(line) or 0)
        yield one_line(observation | ({"rejected_by": sorted(declared)} if declared else {}))
    yield from comments(len(old.lines))


def _with_inputs(run: LiveRun, parts: Parts) -> Iterator[Noted]:
    """An input that the agent didn't take with `observe` keeps its place after as many outputs and calls."""
    lines, kind_field = run.lines, parts.base.kind_field
    places = {line.old_head: at for at, line in enumerate(lines) if line.old_head}
    used = {run.old_head_of(line) for line in lines}
    turns = [0, *(at + 1 for at, line in enumerate(lines) if is_output(line.observation, kind_field))]
    before: dict[int, list[Noted]] = {}
    floor = since_output = 0
    for head, seen in enumerate(parts.base.observations, 1):
        if head in places:
            floor = max(floor, places[head] + 1)
        elif parts.is_input(head) or (parts.is_orphan(head) and head not in used):
            turn = bisect_left(parts.outputs, head)
            start = turns[turn] if turn < len(turns) else len(lines)
            end = turns[turn + 1] - 1 if turn + 1 < len(turns) else len(lines)
            floor = max(floor, min(start + since_output, end))
            before.setdefault(floor, []).append(Noted(seen, head))
        else:
            since_output = 0 if is_output(seen, kind_field) else since_output + 1
    for at, line in enumerate(lines):
        yield from (*before.get(at, ()), line)
    yield from before.get(len(lines), ())
