"""The comments of a timeline that say something to us: `#@include` and `#@mark`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.project.discovery import is_timeline
from pytest_isplay.project.text import decode, read_bytes

DIRECTIVES = ("include", "mark")
_DIRECTIVE = re.compile(r"[\s\ufeff]*#@(\w+)(?:\s+(.*))?")
_ATTEMPT = re.compile(r"[\s\ufeff]*(#|//)(\s*@\s*)?(\w+)[\s:=]*(.*)")


class Directive(NamedTuple):
    word: str
    argument: str


def directive(line: str) -> Directive | None:
    found = _DIRECTIVE.fullmatch(line.rstrip(" \t\r\x1a"))
    return Directive(found[1], (found[2] or "").strip()) if found else None


def refuse_misspelt(line: str) -> None:
    """Refuse a comment that was surely meant as a directive, since its timeline would quietly test something else."""
    if not (found := _ATTEMPT.fullmatch(line.rstrip(" \t\r\x1a"))):
        return
    opening, at, word, rest = found.groups()
    meant = "include" if is_timeline(rest.strip("'\"<>()")) and len(rest.split()) == 1 else ""
    if (opening, at) == ("#", "@"):
        from rapidfuzz.distance import OSA

        meant = next((name for name in DIRECTIVES if OSA.distance(word.lower(), name) <= len(name) // 3), meant)
    elif word.lower() != "include":
        return
    if meant:
        remedy = f"Write `#@{meant}`, a space and its argument. To keep it as a comment, start it with `# #`."
        raise InputError.of(f"this is nearly `#@{meant}`, but would do nothing", remedy)


def included_path(includer: Path, argument: str) -> Path:
    """Return an included file's path, from the folder of the file that includes it. Links aren't followed."""
    written = argument[1:-1] if argument[:1] in ("'", '"') and argument.endswith(argument[0]) else argument
    return Path(os.path.normpath(includer.parent / written.replace("\\", "/")))


def marks_in(path: Path) -> list[tuple[str, str, int]]:
    """The name, the rest and the line of each `#@mark` in the file itself. Reading the timeline reports any fault."""
    stated = ((found.argument.split(maxsplit=1), number) for found, number in _in_file(path) if found.word == "mark")
    return [(words[0], "".join(words[1:]), number) for words, number in stated if words]


def with_included(path: Path) -> list[Path]:
    """A timeline and every file that it leads to, as far as they can be read."""
    paths = [path]
    for includer in paths:
        for found, _ in _in_file(includer):
            target = included_path(includer, found.argument)
            if found.word == "include" and os.path.isfile(target) and not any(map(target.samefile, paths)):  # noqa: PTH113
                paths.append(target)
    return paths


def _in_file(path: Path) -> Iterator[tuple[Directive, int]]:
    with suppress(InputError, ValueError, MemoryError):
        if "#@" in (text := decode(read_bytes(path, ""), "")):
            for number, line in enumerate(text.split("\n" if "\n" in text else "\r"), 1):
                if "#@" in line and (found := directive(line)):
                    yield found, number
