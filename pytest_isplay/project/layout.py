"""Where a project's fixtures lie, and what its files are called."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from pytest_isplay.project.config import Config
from pytest_isplay.project.discovery import RECORDINGS, project_file_above, project_file_in, recordings_below
from pytest_isplay.project.fixtures import Fixture, Folder


def absolute(path: str | os.PathLike[str]) -> Path:
    """Make a path absolute without following links, as pytest does."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def real(path: Path) -> Path:
    """Follow links as far as they lead. Before Python 3.13, `Path.resolve` raises on a loop."""
    return Path(os.path.realpath(path))


def leads_back(path: Path) -> bool:
    """Whether this is a link to a folder that its own path passes through, so that following it would never end."""
    return os.path.islink(path) and any(real(parent).is_relative_to(real(path)) for parent in path.parents)  # noqa: PTH114


def _is_of_a_test(folder: Path) -> bool:
    """Whether it holds the recordings of a module's marked tests, which are no fixtures wherever they lie."""
    return folder.parent.name == RECORDINGS and folder.parent.with_name(f"{folder.name}.py").is_file()


class Layout:
    """The part of a project that needs nothing loaded but its settings."""

    def __init__(self, file: Path, config: Config) -> None:
        self.file, self.root, self.config = file, file.parent, config
        self._folders: dict[Path, Folder] = {}

    @cached_property
    def checkout(self) -> Path:
        """The top folder of its git repository, or else its own."""
        return next((folder for folder in (self.root, *self.root.parents) if (folder / ".git").exists()), self.root)

    def name_of(self, path: Path) -> str:
        """A file as a Location names it."""
        path = path if path.is_absolute() else absolute(path)
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    @cached_property
    def fixture_roots(self) -> list[Path]:
        return [self.root / folder.replace("\\", "/") for folder in self.config.fixtures]

    def holds_fixtures(self, folder: Path) -> bool:
        return any(map(folder.is_relative_to, self.fixture_roots)) and not _is_of_a_test(folder)

    def recordings(self) -> Iterator[Path]:
        """Yield those of marked tests."""
        return recordings_below(self.root)

    def folder(self, path: Path) -> Folder:
        if path not in self._folders:
            self._folders[path] = Folder(path, "" if path == self.root else self.name_of(path) + "/")
        return self._folders[path]

    def fixture(self, path: Path) -> Fixture:
        return Fixture(path, (folder := self.folder(path.parent)).prefix + path.name, folder)

    def fixtures(self, *, linked: bool = False) -> Iterator[Fixture]:
        """Every timeline in the fixture folders, but not those of a project nested there.

        With `linked`, those in linked folders too, as pytest collects them.
        """
        seen: set[Path] = set()
        for root in self.fixture_roots:
            for parent, children, _ in os.walk(root, followlinks=linked):
                path = Path(parent)
                children[:] = [child for child in children if not leads_back(path / child)]
                children[:] = sorted(c for c in children if not c.startswith(".") and not project_file_in(path / c))
                if path not in seen and not _is_of_a_test(path):
                    seen.add(path)
                    yield from (
                        self.fixture(path / name) for names in self.folder(path).timelines.values() for name in names
                    )

    @cached_property
    def corpus_size(self) -> int:
        return sum(1 for _ in self.fixtures())

    @cached_property
    def orphans(self) -> list[Path]:
        """Every sidecar that no timeline would read."""
        found: set[Path] = set()
        for root in self.fixture_roots:
            for folder in {path.parent for path in root.rglob("*")}:
                hidden = any(part.startswith(".") for part in folder.relative_to(root).parts)
                if not hidden and project_file_above(folder) == self.file:
                    found.update(folder / name for name in self.folder(folder).orphans)
        return sorted(found)
