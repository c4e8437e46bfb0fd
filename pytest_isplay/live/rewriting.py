"""A live run as the text of a timeline: its own lines, with the old timeline's inputs and comments among them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

from pytest_isplay.calls.run import MESSAGE, REPLY, is_output
from pytest_isplay.live.run import LiveRun, Noted
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.project.repeats import Shortener
from pytest_isplay.project.timeline import is_comment
from pytest_isplay.world.base import kind_of


def renewed_text(run: LiveRun, lines: Iterable[Noted]) -> str:
    """Spell a run's lines, with the old timeline's comments among them."""
    return "".join(f"{line}\n" for line in _spelt(run, lines))


def _spelt(run: LiveRun, lines: Iterable[Noted]) -> Iterator[str]:
    old, shortener, kept, passed = run.parts.script.base, Shortener(), set[int](), 0
    numbers = set(old.line_numbers)  # An `#@include` is among them.

    def comments(until: int) -> Iterator[str]:
        return (old.lines[at] for at in range(passed, until) if is_comment(old.lines[at]) and at + 1 not in numbers)

    for line in lines:
        if line.old_head:
            number = old.line_numbers[line.old_head - 1]
            yield from comments(number)
            passed = max(passed, number)
            if number not in kept:
                yield old.lines[number - 1]
            kept.add(number)
            continue
        observation = line.observation
        if line.of_model and run.captures:
            observation = shortener.shortened(observation)
        declared = old.declared.get(run.old_head_of(line) or 0)
        yield one_line(observation | ({"rejected_by": sorted(declared)} if declared else {}))
    yield from comments(len(old.lines))


def with_inputs(run: LiveRun) -> Iterator[Noted]:
    """Yield the run's lines, with each input where the agent took it.

    One that it never read keeps its place after as many outputs and calls.
    """
    lines, parts, kind_field = run.lines, run.parts, run.parts.base.kind_field
    observed = {line.old_head: at for at, line in enumerate(lines) if line.old_head}
    used, earliest = {run.old_head_of(line) for line in lines}, _turns_of_a_chat(run)
    turns = [0, *(at + 1 for at, line in enumerate(lines) if is_output(line.observation, kind_field))]
    before: dict[int, list[Noted]] = {}
    floor = since_output = 0
    for head, seen in enumerate(parts.base.observations, 1):
        if head in observed:
            floor = max(floor, observed[head] + 1)
        elif parts.is_input(head) or (parts.is_orphan(head) and head not in used):
            turn = bisect_left(parts.outputs, head)
            start = turns[turn] if turn < len(turns) else len(lines)
            end = turns[turn + 1] - 1 if turn + 1 < len(turns) else len(lines)
            as_before = min(start + since_output, end)
            # Many agents read all of their inputs at the start, which says nothing of when each came.
            floor = max(floor, run.read_at.get(head) or as_before, earliest.get(head, 0))
            before.setdefault(floor, []).append(Noted(seen, head))
        else:
            since_output = 0 if is_output(seen, kind_field) else since_output + 1
    for at, line in enumerate(lines):
        yield from (*before.get(at, ()), line)
    yield from before.get(len(lines), ())


def _turns_of_a_chat(run: LiveRun) -> dict[int, int]:
    """Map each later message of the user's to the place after the answer to the message before it.

    The map is empty unless each message has one answer.
    """
    base, kind_field = run.parts.base, run.parts.base.kind_field
    messages = [head for head, seen in enumerate(base.observations, 1) if kind_of(seen, kind_field) == MESSAGE]
    outputs = ((at, line.observation) for at, line in enumerate(run.lines, 1))
    answers = [at for at, seen in outputs if kind_of(seen, kind_field) == REPLY and is_output(seen, kind_field)]
    return dict(zip(messages[1:], answers, strict=False)) if len(messages) == len(answers) else {}
