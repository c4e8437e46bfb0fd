"""A WSGI or an ASGI application, running in this process behind httpx's transports."""

import asyncio
import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Final

import httpx

from pytest_isplay.model.diagnostics import IsplayError, LoadError
from pytest_isplay.project.modules import required_parameters
from pytest_isplay.world.awaiting import Awaiter

_TASKS_SECONDS: Final = 1


class Application(ABC):
    def __init__(self, app: Any) -> None:
        self.app = app
        self.raised: list[BaseException] = []
        """What it has left unhandled. Frameworks answer 500, and tell of the exception in their own ways."""

    def running(self) -> AbstractContextManager[object]:
        """Start it, and stop it afterwards."""
        return nullcontext()

    @abstractmethod
    def send(self, request: httpx.Request) -> httpx.Response:
        """Return the response, read to its end."""

    def run_job(self, job: Callable[[], Any]) -> Any:
        return job()


def application_of(app: Any, awaiter: Awaiter) -> Application:
    """Tell the two interfaces apart. A function that needs no arguments is a factory."""
    if inspect.isfunction(app) and not required_parameters(app) and not _takes_any_number(app):
        app = awaiter.result(app())
    if not callable(app):
        cause = f"`app` gives a `{type(app).__name__}`, which is no WSGI or ASGI application"
        raise LoadError.of(cause, "Name the application itself, or a function that makes it, and not a test client.")
    is_async = inspect.iscoroutinefunction(app) or inspect.iscoroutinefunction(app.__call__)
    return Asgi(app, awaiter) if is_async or len(required_parameters(app)) == 3 else Wsgi(app)


def _takes_any_number(function: Callable[..., Any]) -> bool:
    return bool(function.__code__.co_flags & inspect.CO_VARARGS)


class Wsgi(Application):
    @contextmanager
    def running(self) -> Iterator[None]:
        flask = sys.modules.get("flask")
        with flask.got_request_exception.connected_to(self._note) if flask else nullcontext():
            yield

    def _note(self, *_: object, **__: object) -> None:
        """Receive a framework's signal, which is sent while the exception is being handled."""
        self.raised += filter(None, [sys.exception()])

    def send(self, request: httpx.Request) -> httpx.Response:
        try:
            response = httpx.WSGITransport(self.app).handle_request(request)
            response.read()
        except IsplayError:
            raise
        except Exception as error:
            self.raised.append(error)
            return httpx.Response(500)
        return response

    def run_job(self, job: Callable[[], Any]) -> Any:
        with getattr(self.app, "app_context", nullcontext)():  # Flask's.
            return job()


class Asgi(Application):
    def __init__(self, app: Any, awaiter: Awaiter) -> None:
        super().__init__(app)
        self._awaiter = awaiter
        self._state: dict[str, Any] = {}
        """What its lifespan hands to each request."""

    @contextmanager
    def running(self) -> Iterator[None]:
        lifespan = _Lifespan(self.app, self._state)
        self._awaiter.result(lifespan.reach("startup"))
        try:
            yield
        finally:
            self._awaiter.result(lifespan.reach("shutdown"))

    def send(self, request: httpx.Request) -> httpx.Response:
        response: httpx.Response = self._awaiter.result(self._send(request))
        return response

    async def _send(self, request: httpx.Request) -> httpx.Response:
        earlier = asyncio.all_tasks()
        try:
            response = await httpx.ASGITransport(self._with_state).handle_async_request(request)
            await response.aread()
        except IsplayError:
            raise
        except Exception as error:
            self.raised.append(error)
            response = httpx.Response(500)
        if started := asyncio.all_tasks() - earlier:  # They belong to this line. One that goes on is a server.
            await asyncio.wait(started, timeout=_TASKS_SECONDS)
        return response

    async def _with_state(self, scope: Any, receive: Any, send: Any) -> None:
        await self.app({**scope, "state": dict(self._state)}, receive, send)


class _Lifespan:
    """The server's side of ASGI's lifespan protocol."""

    def __init__(self, app: Any, state: dict[str, Any]) -> None:
        self._app, self._scope = app, {"type": "lifespan", "asgi": {"version": "3.0"}, "state": state}
        self._events: asyncio.Queue[dict[str, str]] = asyncio.Queue()
        self._replies: asyncio.Queue[dict[str, str]] = asyncio.Queue()
        self._task: asyncio.Task[None] | None = None

    async def reach(self, phase: str) -> None:
        """Announce `startup` or `shutdown`, and wait until that is complete."""
        task = self._task = self._task or asyncio.ensure_future(self._run())
        await self._events.put({"type": f"lifespan.{phase}"})
        reply = asyncio.ensure_future(self._replies.get())
        await asyncio.wait([task, reply], return_when=asyncio.FIRST_COMPLETED)
        if reply.cancel():
            await task
        elif reply.result()["type"].endswith(".failed"):
            if task.done():
                await task  # Its own exception says more.
            raise RuntimeError(f"the {phase} failed: {reply.result().get('message', '')}")

    async def _run(self) -> None:
        try:
            await self._app(self._scope, self._events.get, self._replies.put)
        except Exception:
            if self._events.empty():  # One that raises before it has taken an event doesn't know the protocol.
                raise
