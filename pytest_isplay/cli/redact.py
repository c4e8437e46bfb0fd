"""`isplay redact`."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from pytest_isplay.calls.http.masking import masked_line
from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option
from pytest_isplay.model.diagnostics import Location, counted
from pytest_isplay.project.directives import with_included
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.masking import Masked, mask_timelines
from pytest_isplay.project.originals import Originals
from pytest_isplay.project.text import decode, encoded_like, read_bytes
from pytest_isplay.project.writer import SecretError, secret_problem, secrets_in, write_files


class _Group(NamedTuple):
    """Files that includes join, whose masks must agree."""

    timelines: list[Path]
    own: list[Path]
    """The timelines that were named, and what they include."""
    related: list[Path]
    """The other timelines, and what only they include."""


class _Redaction(NamedTuple):
    path: Path
    masked: Masked
    original: bytes


@click.command(short_help="Mask the secrets in timelines, in place.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=EXISTING_FILE)
@json_option
@click.pass_obj
def redact(console: Console, files: tuple[Path, ...]) -> None:
    """Replace each secret in timelines with [REDACTED:n], in place. Equal secrets get equal masks.

    Fakes under `[redact] allow` are masked too. So are secrets in the files that a timeline includes, and the same
    values in other timelines that share such a file. If any timeline can't be read, none is changed.
    """
    redactions: list[_Redaction] = []
    originals, groups = Originals(files), _groups(files, console)
    originals.note(path for group in groups for path in (*group.own, *group.related))
    with console.progress("Masking") as report:
        for done, group in enumerate(groups, 1):
            redactions += _redactions(group, console)
            report(done, len(groups))
    _write([redaction for redaction in redactions if redaction.masked.secrets], originals)
    counts = [{"file": path.as_posix(), "masked": masked.secrets} for path, masked, _ in redactions]
    console.result({"ok": True, "files": counts}, _lines(redactions, groups, console))


def _groups(files: tuple[Path, ...], console: Console) -> list[_Group]:
    """Groups the named timelines with those of their projects that includes join them to."""
    projects = {project.file: project for project in map(console.surroundings, files)}
    others = (fixture.path for project in projects.values() for fixture in project.fixtures(linked=True))
    reached = {path: with_included(path) for path in (*files, *(Path(os.path.relpath(path)) for path in others))}
    reals = {path: [file.resolve() for file in included] for path, included in reached.items()}
    readers = defaultdict(list)
    for path in reals:
        for real in reals[path]:
            readers[real].append(path)
    groups, asked = [], set(files)
    for first in files:
        # Each file's readers are taken once, so a timeline that is in a group already starts none.
        timelines = readers.pop(first.resolve(), [])
        for timeline in timelines:
            timelines += [other for real in reals[timeline] for other in readers.pop(real, ())]
        timelines = list(dict.fromkeys(timelines))
        own: dict[Path, Path] = {}
        related: dict[Path, Path] = {}
        for timeline in timelines:
            for real, file in zip(reals[timeline], reached[timeline], strict=True):
                (own if timeline in asked else related).setdefault(real, file)
        if timelines:
            groups.append(_Group(timelines, list(own.values()), [related[real] for real in related if real not in own]))
    return groups


def _redactions(group: _Group, console: Console) -> list[_Redaction]:
    place, paths = console.surroundings(group.own[0]), [*group.own, *group.related]
    contents = [read_bytes(path, place.name_of(path)) for path in paths]
    for timeline in group.timelines:
        # A line that doesn't parse can't be searched field by field, and mustn't be called clean.
        _ = console.scenario(place, timeline).timeline
    texts = [decode(content, place.name_of(path)) for path, content in zip(paths, contents, strict=True)]
    count = len(group.own)
    masked = mask_timelines(texts[:count], texts[count:], place.redactor(), place.limits, masked_line)
    redactions = list(map(_Redaction, paths, masked, contents))
    for path, (text, secrets), _ in redactions[:count]:
        if secrets and (findings := secrets_in(text, path.name, place.redactor())):
            raise SecretError(*(secret_problem(found, Location(place.name_of(path), line)) for line, found in findings))
    return redactions[:count] + [redaction for redaction in redactions[count:] if redaction.masked.secrets]


def _write(redactions: list[_Redaction], originals: Originals) -> None:
    """Writes all the files or none, since their masks must agree."""
    # A link stays a link.
    files = {path.resolve(): encoded_like(original, masked.text) for path, masked, original in redactions}
    if files:
        # They were scanned before, as a related timeline may keep other secrets.
        within = Path(os.path.commonpath([path.parent for path in files]))
        write_files(files, within, None, originals=originals, name_of=os.path.relpath)


def _lines(redactions: list[_Redaction], groups: list[_Group], console: Console) -> Iterator[str]:
    for path, masked, _ in redactions:
        yield f"{path.as_posix()}: " + (
            f"masked {counted(masked.secrets, 'secret')}" if masked.secrets else "no secrets"
        )
    edited = {absolute(redaction.path) for redaction in redactions if redaction.masked.secrets}
    timelines = dict.fromkeys(absolute(path) for group in groups for path in group.timelines)
    changed = [Location(str(path)) for path in timelines if edited.intersection(with_included(path))]
    if changed:
        yield "Rules now see the masks, so an expected file may need blessing again:"
        yield "    " + console.terminal.command(["isplay", "test", "--bless", *changed])
