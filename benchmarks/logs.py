"""Logs in JSON Lines, of about 16 KB a run, and the cost of importing them."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import Cost, command
from workload import Json

TURNS = 8


def _turn(run: int, turn: int) -> list[Json]:
    asked = f"Where is order {run}-{turn}? " + "It was due on Monday, and has not come. " * 25
    answered = f"Order {run}-{turn} is on its way. " + "We are sorry that it is running so late. " * 24
    return [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]


def _conversations(runs: int) -> Iterator[Json]:
    for run in range(runs):
        yield {"messages": [message for turn in range(TURNS) for message in _turn(run, turn)]}


def _spans(runs: int) -> Iterator[Json]:
    """Every trace is spread over the whole log."""
    for turn in range(TURNS):
        for run in range(runs):
            asked, answered = _turn(run, turn)
            attributes = {"gen_ai.input.messages": [asked], "gen_ai.output.messages": [answered]}
            span = {"traceId": run, "spanId": turn, "startTimeUnixNano": turn, "attributes": attributes}
            yield {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def _events(runs: int) -> Iterator[Json]:
    for turn in range(TURNS):
        yield from ({"kind": "ticket.turn", "ticket": run, "said": _turn(run, turn)} for run in range(runs))


KINDS: dict[str, tuple[Callable[[int], Iterator[Json]], list[str]]] = {
    "conversations": (_conversations, []),
    "spans": (_spans, []),
    "events": (_events, ["--events", "--split-by", "ticket"]),
}


def imported(scratch: Path, kind: str, runs: int) -> Cost:
    records, options = KINDS[kind]
    with (scratch / "log.jsonl").open("w", encoding="utf-8") as log:
        log.writelines(json.dumps(record) + "\n" for record in records(runs))
    return command(scratch, "import", "log.jsonl", "-o", f"{kind}-{runs}", *options)
