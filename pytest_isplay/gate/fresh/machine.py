"""In a fresh process: noting what users' code asks of the machine, and giving it another machine's answers."""

import functools
import getpass
import glob
import locale
import os
import platform
import socket
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pytest_isplay.gate.fresh.variables import other_value
from pytest_isplay.world.user_code import owner_of

HOME, USER, HOST, LOCALE = "the home folder", "the user's name", "the host's name", "the locale"
LISTING = "the order of a folder's listing"

_VARIABLES = {
    HOME: ("HOME", "USERPROFILE"),
    USER: ("USER", "LOGNAME", "USERNAME"),
    HOST: ("HOSTNAME", "COMPUTERNAME"),
    LOCALE: ("LC_ALL", "LANG", "LANGUAGE", "LC_CTYPE"),
}
_ASPECT_OF = {name: aspect for aspect, names in _VARIABLES.items() for name in names}
_OTHER_USER = "someone-else"
_LOCALES = ("de_DE.UTF-8", "fr_FR.UTF-8", "en_US.UTF-8", "C", "C.UTF-8")


class Machine:
    """An aspect of it is one of the five above, or a variable as `$NAME`."""

    def __init__(self, elsewhere: Collection[str], scratch: Path) -> None:
        """Before any of users' code is imported. `elsewhere` lists the aspects that are to differ."""
        self._elsewhere = elsewhere
        self.touched: dict[str, bool] = {}
        """Each with whether users' code asked for it itself, and not a library on its behalf."""
        host = "127.0.0.1" if socket.gethostname() == "localhost" else "localhost"  # Looking these up is no traffic.
        self._set_variables({HOME: str(scratch), USER: _OTHER_USER, HOST: host})
        self._watch_variables()
        self._watch(USER, lambda _: _OTHER_USER, (getpass, "getuser"), (os, "getlogin"))
        self._watch(USER, lambda entry: type(entry)((_OTHER_USER, *entry[1:])), (sys.modules.get("pwd"), "getpwuid"))
        self._watch(HOST, lambda _: host, (socket, "gethostname"), (platform, "node"))
        self._watch(HOST, lambda names: type(names)((names[0], host, *names[2:])), (os, "uname"))
        asks = ("setlocale", "getlocale", "getdefaultlocale", "getpreferredencoding", "getencoding")
        self._watch(LOCALE, lambda answer: answer, *((locale, name) for name in asks))
        self._watch(LISTING, lambda names: names[::-1], (os, "listdir"))
        self._watch(LISTING, _Backwards, (os, "scandir"), (getattr(glob, "_StringGlobber", None), "scandir"))

    def _set_variables(self, values: dict[str, str]) -> None:
        for aspect in self._elsewhere:
            if aspect.startswith("$"):
                os.environ[aspect[1:]] = other_value(os.environ[aspect[1:]])
            elif aspect in _VARIABLES:
                os.environ.update(dict.fromkeys(_VARIABLES[aspect], values.get(aspect) or _other_locale()))

    def _watch_variables(self) -> None:
        read, given = type(os.environ).__getitem__, set(os.environ)

        def watched(environment: Any, name: Any) -> Any:
            if name in _ASPECT_OF or name in given:
                self._note(_ASPECT_OF.get(name, f"${name}"))
            return read(environment, name)

        type(os.environ).__getitem__ = watched  # type: ignore[method-assign]

    def _watch(self, aspect: str, varied: Callable[[Any], Any], *functions: tuple[object, str]) -> None:
        def watched(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            answer = function(*args, **kwargs)
            return varied(answer) if self._note(aspect) and aspect in self._elsewhere else answer

        for owner, name in functions:
            if function := getattr(owner, name, None):  # Not on every platform.
                patch = functools.update_wrapper(functools.partial(watched, function), function)
                setattr(owner, name, staticmethod(patch) if isinstance(owner, type) else patch)
                if function in os.supports_fd:
                    os.supports_fd.add(patch)

    def _note(self, aspect: str) -> bool:
        """Whether it is users' code that wants to know."""
        itself = True
        for frame, _ in traceback.walk_stack(sys._getframe(2)):
            file = frame.f_code.co_filename
            if (owner := owner_of(file)) == "user":
                self.touched[aspect] = itself or self.touched.get(aspect, False)
                return True
            if (owner == "runner" and file != __file__) or file.startswith("<frozen importlib"):
                break
            itself = itself and owner != "library"
        return False


def _other_locale() -> str:
    """It takes effect too. Few machines have all of these."""
    usual = locale.setlocale(locale.LC_CTYPE)
    for name in _LOCALES:
        with suppress(locale.Error):
            if name.lower().replace("-", "") != usual.lower().replace("-", ""):
                return locale.setlocale(locale.LC_CTYPE, name)
    return usual


class _Backwards:
    """In place of what `os.scandir` returns."""

    def __init__(self, entries: Iterable[os.DirEntry[str]]) -> None:
        self._entries = list(entries)

    def __iter__(self) -> Iterator[os.DirEntry[str]]:
        return self

    def __next__(self) -> os.DirEntry[str]:
        if not self._entries:
            raise StopIteration
        return self._entries.pop()

    def __enter__(self) -> Self:
        return self

    def close(self, *_: object) -> None:
        self._entries.clear()

    __exit__ = close
