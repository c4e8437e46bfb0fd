"""Messages without what belongs to one checkout or one process: folders, and objects' addresses."""

import os
import re
import sys
from pathlib import Path, PurePath

from pytest_isplay.model.values import Json

_FRAME = re.compile(r'File "([^"<]+)", line')
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}(?=[>;,])")


def portable(messages: Json, root: Path) -> Json:
    """Take this machine's folders out of a value.

    For text at any depth. Paths in the project start at its folder, and those of libraries at their package.
    """
    if isinstance(messages, dict):
        return {key: portable(value, root) for key, value in messages.items()}
    if isinstance(messages, list):
        return [portable(item, root) for item in messages]
    if not isinstance(messages, str) or not messages:
        return messages
    text = _FRAME.sub(lambda frame: f'File "{_from_nearest(frame[1], root)}", line', messages)
    for folder in _spellings(root):
        text = re.sub(rf"(?<![\w.]){re.escape(folder)}(?:([/\\]+)|(?![\w.-]))", lambda m: "" if m[1] else ".", text)
    return _ADDRESS.sub("", text)


def _spellings(root: Path) -> list[str]:
    folders = [folder for folder in (root, root.resolve()) if folder != folder.parent]
    spellings = {text for folder in folders for text in (str(folder), repr(str(folder))[1:-1], folder.as_posix())}
    return sorted(spellings, key=len, reverse=True)


def _from_nearest(file: str, root: Path) -> str:
    path = PurePath(file)
    libraries = [PurePath(os.path.abspath(entry)) for entry in sys.path]  # noqa: PTH100
    homes = [home for home in (root, root.resolve(), *libraries) if path.is_relative_to(home)]
    installed = [home for home in homes if home.name in ("site-packages", "dist-packages")]
    own = [home for home in homes if home in (root, root.resolve())]
    nearest = max(installed or own or homes, key=lambda home: len(home.parts), default=None)
    return path.relative_to(nearest).as_posix() if nearest else path.name if path.is_absolute() else file
