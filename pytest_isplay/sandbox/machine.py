"""In a fresh process: noting what users' code asks of the machine, and giving it another machine's answers."""

import functools
import locale
import os
import re
import socket
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.sandbox.user_code import owner_of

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


class VariedMachine:
    """The machine as users' code sees it. An aspect of it is one of the five above, or a variable as `$NAME`."""

    def __init__(self, elsewhere: Collection[str], scratch: Path) -> None:
        """Prepare the changes to the machine, before any of users' code is imported.

        `elsewhere` lists the aspects that are to differ.
        """
        self._elsewhere = elsewhere
        self.touched: dict[str, bool] = {}
        """Each with whether users' code asked for it itself, and not a library on its behalf."""
        host = "127.0.0.1" if socket.gethostname() == "localhost" else "localhost"  # Looking these up is no traffic.
        self._set_variables({HOME: str(scratch), USER: _OTHER_USER, HOST: host})
        self._given = set(os.environ)
        asks = ("setlocale", "getlocale", "getdefaultlocale", "getpreferredencoding", "getencoding")
        self.patches = Patches(
            Patch("os", "_Environ.__getitem__", self._watching_variables),
            *self._watching(USER, lambda _: _OTHER_USER, "getpass:getuser", "os:getlogin"),
            *self._watching(USER, lambda entry: type(entry)((_OTHER_USER, *entry[1:])), "pwd:getpwuid"),
            *self._watching(HOST, lambda _: host, "socket:gethostname", "platform:node"),
            *self._watching(HOST, lambda names: type(names)((names[0], host, *names[2:])), "os:uname"),
            *self._watching(LOCALE, lambda answer: answer, *(f"locale:{name}" for name in asks)),
            *self._watching(LISTING, lambda names: names[::-1], "os:listdir"),
            *self._watching(LISTING, _Backwards, "os:scandir", "glob:_StringGlobber.scandir"),
        )

    def _set_variables(self, values: dict[str, str]) -> None:
        for aspect in self._elsewhere:
            if aspect.startswith("$"):
                os.environ[aspect[1:]] = other_value(os.environ[aspect[1:]])
            elif aspect in _VARIABLES:
                os.environ.update(dict.fromkeys(_VARIABLES[aspect], values.get(aspect) or _other_locale()))

    def _watching_variables(self, read: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        def watched(environment: Any, name: Any) -> Any:
            if name in _ASPECT_OF or name in self._given:
                self._note(_ASPECT_OF.get(name, f"${name}"))
            return read(environment, name)

        return watched

    def _watching(self, aspect: str, varied: Callable[[Any], Any], *functions: str) -> list[Patch]:
        def watched(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            answer = function(*args, **kwargs)
            return varied(answer) if self._note(aspect) and aspect in self._elsewhere else answer

        def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
            patched = functools.partial(watched, function)
            if function in os.supports_fd:
                os.supports_fd.add(patched)
            return patched

        return [Patch(module, name, wrap) for module, _, name in (each.partition(":") for each in functions)]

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
    """Switch to another locale if there is one, and return the name of that in effect.

    Few machines have all of those that are tried.
    """
    usual = locale.setlocale(locale.LC_CTYPE)
    for name in _LOCALES:
        with suppress(locale.Error):
            if name.lower().replace("-", "") != usual.lower().replace("-", ""):
                return locale.setlocale(locale.LC_CTYPE, name)
    return usual


class _Backwards:
    """A stand-in for what `os.scandir` returns, which gives the entries in reverse."""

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


# A variable that says where to connect, or switches something on, may be a program's own protection. It never varies.
_NOT_THE_PROJECTS = re.compile(r"PYTHON|PYTEST|COV_CORE|(TZ|PWD|OLDPWD|SHLVL|_)$")
_GUARDING_NAME = re.compile(
    r"URL|URI\b|DSN|HOST|PORT\b|ADDR|ENDPOINT|SERVER|PROXY|SOCK|PATH|DIR\b|FILE\b|ROOT|HOME|^PG|DATABASE|\bDB|BROKER"
    r"|KEY|TOKEN|SECRET|PASS|CRED|CERT|AUTH|TEST|DRY|MOCK|FAKE|\bMODE\b|ENV|STAGE|PROFILE|BACKEND|SETTINGS|CONFIG"
)
_SWITCH = re.compile(
    r"[01]?|true|false|yes|no|on|off|none|test\w*|dev|development|local|ci|staging|prod\w*|live|sandbox|mock|fake|dummy",
    re.IGNORECASE,
)


def is_ordinary(name: str) -> bool:
    return not _NOT_THE_PROJECTS.match(name)


def is_switch(value: str) -> bool:
    return bool(_SWITCH.fullmatch(value))


def may_vary(name: str, value: str) -> bool:
    guards = (
        _GUARDING_NAME.search(name.upper().replace("_", " ")) or is_switch(value) or re.search(r"^[/~.]|://", value)
    )
    return is_ordinary(name) and not guards


def other_value(value: str) -> str:
    """Return another value of the same form, so that it still parses."""
    if re.fullmatch(r"UTC|(Africa|America|Asia|Australia|Etc|Europe|Pacific|US)/[\w/+-]+", value):
        return "Asia/Kathmandu" if value == "Pacific/Chatham" else "Pacific/Chatham"
    if digits := re.search(r"\d(?=\D*$)", value):
        return f"{value[: digits.start()]}{int(digits[0]) % 9 + 1}{value[digits.end() :]}"
    return value[:-1] + ("yx" if value[-1].islower() else "YX")[value[-1] in "yY"]
