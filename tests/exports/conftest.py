import shutil
from contextlib import chdir, contextmanager

import pytest

from tests.support.proofs import mixed_corpus


@pytest.fixture
def mixed(box):
    return mixed_corpus(box)


@pytest.fixture
def checkout(box, tmp_path):
    """`checkout(name)` copies the box as it is now to a folder outside it."""

    def copy(name):
        ignored = shutil.ignore_patterns("__pycache__", ".pytest_cache", "runpytest-*")
        return shutil.copytree(box.path, tmp_path / name, ignore=ignored)

    return copy


@pytest.fixture
def elsewhere(checkout):
    """A context in which commands run in another checkout, one with CRLF line endings."""

    @contextmanager
    def enter():
        folder = checkout("deeper/another name é")
        for file in filter(lambda path: path.is_file(), folder.rglob("*")):
            file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
        with chdir(folder):
            yield folder

    return enter
