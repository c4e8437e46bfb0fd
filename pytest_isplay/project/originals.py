"""What files held when a command began work on them, so that the writer can keep what someone saved meanwhile."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

_ABSENT, _UNREADABLE = "absent", "unreadable"


class Originals:
    """Note a file before reading it. A file that was never noted counts as having been absent."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._versions: dict[str, str] = {}
        self.note(paths)

    def note(self, paths: Iterable[Path]) -> None:
        """Remember what the files hold now, unless they were noted before."""
        for path in paths:
            self.expect(path, version_of(path))

    def expect(self, path: Path, version: str) -> None:
        """Remember a version that was taken earlier, perhaps by another process."""
        self._versions.setdefault(os.path.realpath(path), version)

    def has_changed(self, path: Path) -> bool:
        return version_of(path) != self._versions.get(os.path.realpath(path), _ABSENT)


def version_of(path: Path) -> str:
    """Digest a file's content. Its time would miss a quick edit, and would count a mere `touch`."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (FileNotFoundError, NotADirectoryError):
        return _ABSENT
    except (OSError, ValueError):
        return _UNREADABLE
