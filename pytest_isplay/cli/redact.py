"""`isplay redact`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option
from pytest_isplay.model.diagnostics import Location, counted
from pytest_isplay.project.directives import with_included
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.masking import Masked, mask_timelines
from pytest_isplay.project.text import decode, encoded_like, read_bytes
from pytest_isplay.project.writer import write_files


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

    Fakes under `[redact] allow` are masked too. So are secrets in the files that a timeline includes.
    If any timeline can't be read, none is changed.
    """
    redactions: list[_Redaction] = []
    groups = _groups(files, console)
    with console.progress("Masking") as report:
        for done, group in enumerate(groups, 1):
            redactions += _redactions(list(group.values()), console)
            report(done, len(groups))
    for path, masked, original in redactions:
        if masked.secrets:
            target = path.resolve()  # A link stays a link.
            place, content = console.surroundings(path), encoded_like(original, masked.text)
            write_files({target: content}, target.parent, place.redactor(), name_of=place.name_of)
    counts = [{"file": path.as_posix(), "masked": masked.secrets} for path, masked, _ in redactions]
    console.result({"ok": True, "files": counts}, _lines(redactions, files, console))


def _groups(files: tuple[Path, ...], console: Console) -> list[dict[Path, Path]]:
    """Files that includes join, whose masks must agree. Each is listed under its real path."""
    groups: list[dict[Path, Path]] = []
    for path in files:
        place = console.surroundings(path)
        # A line that doesn't parse can't be searched field by field, and mustn't be called clean.
        included = (
            Path(os.path.relpath(place.root / name)) for name in console.scenario(place, path).timeline.included_lines
        )
        group = {file.resolve(): file for file in (path, *included)}
        joined = [other for other in groups if not group.keys().isdisjoint(other)]
        groups = [other for other in groups if other not in joined]
        groups.append({real: file for part in (*joined, group) for real, file in part.items()})
    return groups


def _redactions(paths: list[Path], console: Console) -> Iterator[_Redaction]:
    place = console.surroundings(paths[0])
    contents = [read_bytes(path, place.name_of(path)) for path in paths]
    texts = [decode(content, place.name_of(path)) for path, content in zip(paths, contents, strict=True)]
    return map(_Redaction, paths, mask_timelines(texts, place.redactor(), place.limits), contents)


def _lines(redactions: list[_Redaction], named: tuple[Path, ...], console: Console) -> Iterator[str]:
    for path, masked, _ in redactions:
        yield f"{path.as_posix()}: " + (
            f"masked {counted(masked.secrets, 'secret')}" if masked.secrets else "no secrets"
        )
    edited = {absolute(redaction.path) for redaction in redactions if redaction.masked.secrets}
    changed = [
        Location(str(path)) for path in dict.fromkeys(map(absolute, named)) if edited.intersection(with_included(path))
    ]
    if changed:
        yield "Rules now see the masks, so an expected file may need blessing again:"
        yield "    " + console.terminal.command(["isplay", "test", "--bless", *changed])
