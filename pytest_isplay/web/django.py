"""A Django project as the application."""

import mimetypes
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Final

from django.apps import apps
from django.conf import settings
from django.core import mail
from django.core.exceptions import SuspiciousFileOperation
from django.core.signals import got_request_exception
from django.http import HttpResponse
from django.test.client import ClientHandler

from pytest_isplay.model.values import JsonObject
from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.web.applications import Wsgi
from pytest_isplay.web.mail import mail_of

_QUIET_MAIL: Final = Patches(
    Patch("django.utils.log", "AdminEmailHandler.emit", lambda _: lambda *_: None),  # A traceback is no output.
    Patch("django.core.mail.utils", "CachedDnsName.get_fqdn", lambda _: lambda _: "testserver"),
)


class Django(Wsgi):
    """The Django project that pytest-django has set up.

    Its requests are handled as its test client's are, with no CSRF check.
    """

    def __init__(self) -> None:
        super().__init__(self._handle)
        self._handler = ClientHandler(enforce_csrf_checks=False)
        self._mail_seen = len(getattr(mail, "outbox", ()))

    @contextmanager
    def running(self) -> Iterator[None]:
        got_request_exception.connect(self._note)
        try:
            with _QUIET_MAIL:
                yield
        finally:
            got_request_exception.disconnect(self._note)

    def _handle(self, environ: Any, start_response: Callable[..., Any]) -> Iterable[bytes]:
        response = self._static_file(environ) or self._handler(environ)
        cookies = [("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values()]
        start_response(f"{response.status_code} {response.reason_phrase}", [*response.items(), *cookies])
        return list(response)

    def _static_file(self, environ: Any) -> Any:
        """Serve it as `runserver` would, so that a page looks right under `isplay serve`."""
        path, prefix = environ["PATH_INFO"], settings.STATIC_URL
        if prefix and prefix != "/" and path.startswith(prefix) and apps.is_installed("django.contrib.staticfiles"):
            from django.contrib.staticfiles import finders

            with suppress(SuspiciousFileOperation, OSError):
                if found := finders.find(path.removeprefix(prefix)):
                    return HttpResponse(Path(found).read_bytes(), content_type=mimetypes.guess_type(path)[0])
        return None

    def new_mail(self) -> list[JsonObject]:
        messages = getattr(mail, "outbox", [])[self._mail_seen :]
        self._mail_seen += len(messages)
        return [mail_of(message.message().as_bytes(), message.recipients()) for message in messages]
