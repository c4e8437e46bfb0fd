"""In a fresh process: whether others could work beside it, since it uses nothing that they would use too."""

import sys
import traceback
from itertools import takewhile
from pathlib import Path

from pytest_isplay.sandbox.access import Access, Connect, Write
from pytest_isplay.sandbox.addresses import Address
from pytest_isplay.sandbox.policy import lies_in
from pytest_isplay.sandbox.scope import witnesses

_MAKERS = ("tempfile", "django.db.backends.base.creation")
"""What these modules reach gets a name of its own."""


class Sharing:
    def __init__(self, worker: str, home: Path) -> None:
        """Start watching what this process reaches. `worker` is its id, as under xdist."""
        self._worker, self._own_paths, self._own_servers = worker, {str(home.resolve())}, set[Address]()
        self._shares = False
        witnesses.append(self._see)

    def is_apart(self) -> bool:
        """Whether this process is known to share nothing with the others.

        Only pytest-django is known to give each process a database. A library in C may share another unseen.
        """
        if self._shares or "pytest_isplay.web.django_database" not in sys.modules:
            return False
        from pytest_isplay.web.django_database import are_only_for

        return are_only_for(self._worker)

    def _see(self, access: Access) -> None:
        self._shares = self._shares or not self._is_own(access)

    def _is_own(self, access: Access) -> bool:
        if isinstance(access, Write):
            if self._worker in Path(access.path).name or any(lies_in(access.path, own) for own in self._own_paths):
                return True
            if _is_made_anew():
                self._own_paths.add(access.path)
                return True
        elif isinstance(access, Connect):
            if access.database is None:  # A driver in Python sends on its socket.
                return access.address in self._own_servers
            if self._worker in access.database.name or _is_made_anew():
                self._own_servers.add(access.address)
                return True
        return False


def _is_made_anew() -> bool:
    """Whether what is being reached gets a name of its own, as a temporary file or a new database does.

    Django's migrations run within its creation of the database, so only the innermost frames count.
    """
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(module in _MAKERS for module in takewhile(lambda module: module != "django.core.management", modules))
