"""Which projects a run is about, however few of their items it selects."""

import os
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

import pytest

from pytest_isplay.project.discovery import project_file_above, project_files_below, split_argument
from pytest_isplay.project.layout import absolute


def corpus_files(config: pytest.Config, *more: Path) -> set[Path]:
    """The project files of the arguments and of the working folder around them, and all that lie below those."""
    here = config.invocation_params.dir
    places = {absolute(here / split_argument(argument)[0]) for argument in config.args} | set(more)
    folders = {place if place.is_dir() else place.parent for place in places}
    own = set(filter(None, map(project_file_above, folders)))
    if (around := project_file_above(here)) and any(place.is_relative_to(around.parent) for place in places):
        own.add(around)
    tops = {*(file.parent for file in own), *(places & folders)}
    unwanted = config.getini("norecursedirs")
    return own | {
        file
        for top in tops
        for file in project_files_below(top)
        if not any(fnmatch(part, pattern) for part in file.parent.relative_to(top).parts for pattern in unwanted)
    }


def corpus_paths(files: Iterable[Path]) -> dict[Path, str]:
    """What the bundle calls each project. That depends neither on the checkout's folder nor on pytest's rootdir."""
    roots = {file: file.parent for file in files}
    top = corpus_top(roots) if roots else ""
    return {file: root.relative_to(top).as_posix() for file, root in roots.items()}


def corpus_top(files: Iterable[Path]) -> Path:
    """The deepest folder that holds all of these project files."""
    return Path(os.path.commonpath([file.parent for file in files]))
