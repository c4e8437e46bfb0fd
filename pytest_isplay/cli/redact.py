"""`isplay redact`."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option
from pytest_isplay.model.diagnostics import Location, counted
from pytest_isplay.project.masking import Masked, mask_timeline
from pytest_isplay.project.project import absolute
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

    Fakes under `[redact] allow` are masked too. If any timeline can't be read, none is changed.
    """
    redactions = []
    paths = list({path.resolve(): path for path in files}.values())
    with console.progress("Masking") as report:
        for path in paths:
            redactions.append(_redaction(path, console))
            report(len(redactions), len(paths))
    for path, masked, original in redactions:
        if masked.secrets:
            target = path.resolve()  # A link stays a link.
            place, content = console.surroundings(path), encoded_like(original, masked.text)
            write_files({target: content}, target.parent, place.redactor(), name_of=place.name_of)
    counts = [{"file": path.as_posix(), "masked": masked.secrets} for path, masked, _ in redactions]
    console.result({"ok": True, "files": counts}, _lines(redactions, console))


def _redaction(path: Path, console: Console) -> _Redaction:
    place = console.surroundings(path)
    # A line that doesn't parse can't be searched field by field, and mustn't be called clean.
    name = console.subject(place, path).timeline.name
    content = read_bytes(path, name)
    return _Redaction(path, mask_timeline(decode(content, name), place.redactor(), place.limits), content)


def _lines(redactions: list[_Redaction], console: Console) -> Iterator[str]:
    for path, masked, _ in redactions:
        yield f"{path.as_posix()}: " + (
            f"masked {counted(masked.secrets, 'secret')}" if masked.secrets else "no secrets"
        )
    changed = [Location(str(absolute(path))) for path, masked, _ in redactions if masked.secrets]
    if changed:
        yield "Rules now see the masks, so an expected file may need blessing again:"
        yield "    " + console.terminal.command(["isplay", "test", "--bless", *changed])
