"""A fixture's files: a timeline, and the sidecars named after it."""

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path

import msgspec

from pytest_isplay.project.discovery import (
    SIDECAR_SUFFIXES,
    STAGING_PREFIX,
    is_misnamed_sidecar,
    is_misnamed_timeline,
    is_sidecar,
    is_timeline,
)

_COPIES = (".bak", ".orig", ".rej", ".old", ".tmp", ".swp", ".gz", ".bz2", ".xz", ".zst", ".zip", ".dvc", ".in", ".j2")


def staging_prefix(name: str) -> str:
    """Give the start of the temporary name under which a file is written, so that its leftovers can be told."""
    return f"{STAGING_PREFIX}{zlib.crc32(os.fsencode(name)):08x}-"


class Folder:
    """One listing of a fixture folder, so that pairing its files costs no further reads."""

    def __init__(self, path: Path, prefix: str) -> None:
        self.path, self.prefix = path, prefix
        self.timelines: dict[str, list[str]] = {}
        """File names by stem. More than one for a stem is a mistake: they would share sidecars."""
        self._sidecars: dict[tuple[str, str], str] = {}
        self._misnamed: list[str] = []
        self._leftovers: list[str] = []
        self.lookalikes: list[str] = []
        """Named almost like timelines."""
        for name in sorted(os.listdir(path)) if path.is_dir() else ():  # noqa: PTH208 - names are enough
            if name.startswith("."):
                self._leftovers += [name] if name.startswith(STAGING_PREFIX) else []
            elif is_timeline(name):
                self.timelines.setdefault(name.rpartition(".")[0], []).append(name)
            elif is_sidecar(name):
                self._sidecars[_split(name)] = name
            elif is_misnamed_sidecar(name):
                self._misnamed.append(name)
            elif is_misnamed_timeline(name):
                self.lookalikes.append(name)

    def sidecar(self, stem: str, suffix: str) -> str | None:
        return self._sidecars.get((stem, suffix))

    def owner(self, sidecar: str) -> str | None:
        """The name of the timeline that a sidecar belongs to, if there is one."""
        stem, suffix = _split(sidecar)
        if stem not in self.timelines and suffix == ".expected.json":
            stem = stem.rpartition("@")[0]
        return self.timelines[stem][0] if stem in self.timelines else None

    @cached_property
    def branch_files(self) -> dict[str, list[str]]:
        """The branches that have an expected file, by their timeline's stem."""
        found: dict[str, list[str]] = {}
        for stem, suffix in self._sidecars:
            if suffix == ".expected.json" and "@" in stem and stem not in self.timelines:
                base, _, branch = stem.rpartition("@")
                found.setdefault(base, []).append(branch)
        return found

    @cached_property
    def orphans(self) -> list[str]:
        """Sidecars that no timeline would read, and timelines that a slip in their names would keep from running."""
        misnamed = [name for name in self._misnamed if name.rsplit(".", 2)[0] in self.timelines]
        misnamed += [
            name
            for name in self.lookalikes
            if not name.lower().endswith(_COPIES) and name.rpartition(".")[0] not in chain(*self.timelines.values())
        ]
        return [name for name in self._sidecars.values() if self.owner(name) is None] + misnamed

    def sweep(self, written: Iterable[str] | None = None) -> None:
        """Remove what a killed writer had staged before this listing: for the files `written` since, or for any."""
        prefixes = None if written is None else set(map(staging_prefix, written))
        while self._leftovers:
            name = self._leftovers.pop()
            if prefixes is None or name[: name.rindex("-") + 1] in prefixes:
                with suppress(OSError):
                    (self.path / name).unlink()


def _split(sidecar: str) -> tuple[str, str]:
    suffix = next(suffix for suffix in SIDECAR_SUFFIXES if sidecar.lower().endswith(suffix))
    return sidecar[: -len(suffix)], suffix


class File(msgspec.Struct, frozen=True):
    path: Path
    name: str
    """From the project's folder, as a Location takes it."""


class Fixture(File, frozen=True):
    folder: Folder

    @property
    def stem(self) -> str:
        return self.path.name.rpartition(".")[0]

    def beside(self, filename: str) -> File:
        return File(self.folder.path / filename, self.folder.prefix + filename)

    def expected(self, branch: str = "") -> File:
        """Where the expected file is, or would be."""
        stem = f"{self.stem}@{branch}" if branch else self.stem
        return self.beside(self.folder.sidecar(stem, ".expected.json") or f"{stem}.expected.json")

    @property
    def queries(self) -> File | None:
        return self._optional(".queries.json")

    @property
    def branches(self) -> File | None:
        return self._optional(".branches.json")

    def _optional(self, suffix: str) -> File | None:
        filename = self.folder.sidecar(self.stem, suffix)
        return self.beside(filename) if filename else None
