"""Reading from a timeline's expected file what its next replay must keep to."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

import msgspec
from msgspec.structs import replace

from pytest_isplay.model.diagnostics import InputError, Location
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.config import Config
from pytest_isplay.project.expected import read_expected
from pytest_isplay.project.fixtures import File, Fixture
from pytest_isplay.project.timeline import Timeline, read_timeline
from pytest_isplay.world.base import kind_of
from pytest_isplay.world.ids import NAME, Part, places_of
from pytest_isplay.world.precedent import Origin, Precedent
from pytest_isplay.world.steps import Rebuilt

_Line = tuple[str, int]


def stored_content(file: File, limits: Limits) -> JsonObject | None:
    """Return None for an expected file that is missing or unreadable. Comparing with it says so."""
    with suppress(InputError):
        return read_expected(file.path, file.name, limits)
    return None


def read_precedent(fixture: Fixture, timeline: Timeline, config: Config, limits: Limits) -> Precedent:
    if (stored := stored_content(file := fixture.expected(), limits)) is None:
        uses_names = config.generated_ids and NAME.search(timeline.whole_text)
        return Precedent(_borrowed(fixture, timeline, config, limits) if uses_names else ())
    origins, constants = read_ids(stored, file)
    was_read = "steps" in stored or bool(config.generated_ids)
    heads = stored.get("thinned_after", stored.get("observations"))
    return Precedent(
        origins=_with_edited_kinds(origins, _lines(timeline, config.kind_field)) if origins else (),
        constants=constants,
        lacks_ids=bool(config.generated_ids) and "ids" not in stored,
        lacks_steps=config.steps is None and "steps" not in stored,
        every_head_to=heads if was_read and type(heads) is int else 0,
        is_thinned="thinned_after" in stored,
    )


def read_ids(stored: JsonObject, file: File) -> tuple[tuple[Origin, ...], tuple[str, ...]]:
    """Return the origins and the constants in an expected file."""
    try:
        rows = msgspec.convert(stored.get("ids", []), list[JsonObject])
        origins = msgspec.convert([row for row in rows if "constant" not in row], tuple[Origin, ...])
        constants = msgspec.convert([row["constant"] for row in rows if "constant" in row], tuple[str, ...])
        if len({origin.id for origin in origins}) < len(origins):
            raise msgspec.ValidationError("a name is there twice")
    except msgspec.ValidationError as error:
        remedy = "Restore the file. Or delete it, bless the timeline, and check what each `[ID:n]` in it then means."
        cause = f"the `ids` of this expected file are damaged: {error}"
        raise InputError.of(cause, remedy, Location(file.name)) from None
    return origins, constants


def constants_in(stored: JsonObject, file: File) -> tuple[str, ...]:
    return read_ids(stored, file)[1]


def _lines(timeline: Timeline, kind_field: str) -> list[_Line]:
    """Return, by head, each line's kind and which of that kind it is."""
    lines, counts = [("", 0)], Counter[str]()
    for observation in timeline.observations:
        counts[kind := kind_of(observation, kind_field)] += 1
        lines.append((kind, counts[kind]))
    return lines


def _with_edited_kinds(origins: tuple[Origin, ...], lines: list[_Line]) -> tuple[Origin, ...]:
    """Hand the ids of a kind that is gone to the line that stands in its place, if that has none of its own."""
    kinds, taken = {kind for kind, _ in lines}, {origin.line for origin in origins}
    return tuple(
        replace(origin, kind=lines[origin.head][0], nth=lines[origin.head][1])
        if origin.kind not in kinds and 0 < origin.head < len(lines) and lines[origin.head] not in taken
        else origin
        for origin in origins
    )


def _borrowed(fixture: Fixture, timeline: Timeline, config: Config, limits: Limits) -> tuple[Origin, ...]:
    """Take the names of the neighbour that starts most like a new timeline, as after a copy or a rename."""
    folder, lines, best = fixture.folder, _lines(timeline, config.kind_field), tuple[Origin, ...]()
    root = fixture.path.parents[fixture.name.count("/")]
    for name in [*filter(None, (folder.sidecar(stem, ".expected.json") for stem in folder.timelines)), *folder.orphans]:
        with suppress(InputError):
            stored = read_expected((file := fixture.beside(name)).path, file.name, limits)
            origins, _ = read_ids(stored, file)
            if len(origins) <= len(best):
                continue
            if owner := folder.owner(name):
                other = fixture.beside(owner)
                theirs = read_timeline(other.path, other.name, config.kind_field, limits, root).observations
                pairs = zip(timeline.observations, theirs, strict=False)
                shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
            else:
                shared = len(lines) - 1 if stored.get("observations") == len(lines) - 1 else 0
            fitting = tuple(one for one in origins if 0 <= one.head <= shared and lines[one.head] == one.line)
            best = max(best, fitting, key=len)
    return best


def shown_origins(content: JsonObject, timeline: Timeline, kind_field: str) -> list[Origin]:
    """Work out the origins from the outputs and the steps, for a file without `ids`.

    A name that only the last state shows gets a head beyond the last.
    """
    lines, origins = [*_lines(timeline, kind_field), ("", -1)], dict[str, Origin]()
    with suppress(ValueError, LookupError, TypeError):  # A damaged file gives what it can.
        for head, parts in _parts(content, len(lines) - 1):
            for name, at in places_of(parts, NAME.findall).items():
                kind, nth = lines[head]
                origins.setdefault(name, Origin(id=name, head=head, kind=kind, nth=nth, at=at))
    return sorted(origins.values(), key=lambda origin: origin.number)


def _parts(content: JsonObject, beyond: int) -> Iterator[tuple[int, list[Part]]]:
    shown: defaultdict[int, list[Part]] = defaultdict(list)
    for output in content["outputs"]:
        if type(output) is dict:
            shown[output["head"]].append((("outputs", "*", "value"), output["value"]))
    states = Rebuilt(content.get("steps", []))
    for head in sorted(shown.keys() | states.edits.keys()):
        if 0 <= head < beyond:
            yield head, [*shown[head], (("state",), states.advance(head).get("state"))]
    yield beyond, [(("state",), content["state"])]
