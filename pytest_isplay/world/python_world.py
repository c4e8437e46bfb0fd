"""A world that a user's own evaluator decides."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from typing import TYPE_CHECKING, Any

from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import LoadError, UsageError
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json, JsonObject, thaw
from pytest_isplay.sandbox.clock import standing_at
from pytest_isplay.sandbox.scope import users_code, wait_for_background
from pytest_isplay.sandbox.user_code import UserCodeError
from pytest_isplay.world.awaiting import Awaiter
from pytest_isplay.world.base import FORMAT, QueryDenied, Rejected, Step, Violation, World
from pytest_isplay.world.ids import Ids
from pytest_isplay.world.state_settings import START, VOLATILE, StateSettings, settled, time_of
from pytest_isplay.world.steps import edits

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_HEADS_PER_WEIGHING = 50


class PythonWorld(World):
    def __init__(
        self,
        name: str,
        factory: Callable[..., Any],
        cleanup: ExitStack,
        loop: "AbstractEventLoop | None",
        settings: StateSettings,
        kind_field: str,
        limits: Limits,
    ) -> None:
        super().__init__(kind_field, limits, cleanup)
        self._name, self._settings = name, settings
        self._now = START
        self._ids = Ids(settings.generated_ids) if settings.generated_ids else None
        self._expected: set[str] = set()
        self._tracks = bool(self._ids or settings.steps)
        """Whether the state is read at every head, so that nothing depends on who else looks at it."""
        self._tracked: JsonObject | None = None
        """`{"state": ...}` as it was last read. It is empty if the evaluator had none at head 0."""
        self._queried, self._reread_bytes = False, 0
        self._steps: list[JsonObject] = []
        self.last_output: Json = None
        """That of the last step, as the snapshot has it."""
        self._outputs: list[Json] = []
        self._violations: list[JsonObject] = []
        with cleanup:
            self._awaiter = Awaiter(loop)
            cleanup.callback(self._awaiter.close)
            try:
                with self._clock():
                    self._evaluator = self._enter(self._call("()", factory), cleanup)
            except UserCodeError as error:
                raise LoadError(*error.diagnostics) from error.__cause__
            for method in ("append", "snapshot"):
                if not callable(getattr(self._evaluator, method, None)):
                    cause = f"`{name}` gave a `{type(self._evaluator).__name__}`, which has no `{method}` method"
                    remedy = (
                        "An evaluator has `append(observation)` and `snapshot()`. A generator needs @contextmanager."
                    )
                    raise LoadError.of(cause, remedy)
            kept = cleanup.pop_all()
        self._cleanup.push(kept)

    def _enter(self, made: Any, cleanup: ExitStack) -> Any:
        for enter, leave in (("__enter__", "__exit__"), ("__aenter__", "__aexit__")):
            if hasattr(made, enter):
                entered = self._call(f".{enter}", getattr(made, enter))
                cleanup.callback(self._call, f".{leave}", getattr(made, leave), None, None, None)
                return made if entered is None else entered
        return made

    def _call(self, part: str, function: Callable[..., Any], *args: Any) -> Any:
        with users_code(f"`{self._name}{part}`"):
            returned = self._awaiter.result(function(*args))
            if part in ("()", ".__enter__", ".__aenter__"):  # What starts with the evaluator is a server.
                wait_for_background(0)
            return returned

    def _clock(self) -> AbstractContextManager[object]:
        return standing_at(self._now) if self._settings.clock else nullcontext()

    def _ask(self, method: str, *args: Any) -> Json:
        """What a method returns, or the Rejected that it raises. Converting a value may run the user's code too."""
        with users_code(f"`{self._name}.{method}`"), self._clock():
            try:
                returned = self._awaiter.result(getattr(self._evaluator, method)(*args))
            except Exception as error:
                if method != "append" or (name := self._rejection(error)) is None:
                    raise
                return Rejected(name)
            finally:
                wait_for_background()
            what = f"what `{self._name}.{method}` returned"
            return to_json(returned, what, self._limits, bags=self._settings.reshapes)

    def _rejection(self, error: Exception) -> str | None:
        if isinstance(error, Rejected):
            return str(to_json(error.name, "the name of the rejection"))
        name = type(error).__name__
        return name if name in self._expected or isinstance(error, self._settings.rejections) else None

    def _expect(self, rejections: Iterable[str]) -> None:
        self._expected.update(rejections)

    def _advance(self, observation: JsonObject) -> Step:
        self._start_tracking()
        given = self._ids.real(observation) if self._ids else thaw(observation)
        self._set_clock(observation)
        returned = self._ask("append", given)
        output, names = (None, [returned.name]) if isinstance(returned, Rejected) else (returned, [])
        entry = {"head": self.head + 1, "value": output}
        if output is not None:
            entry = self._settings.masked(entry, ("outputs", str(len(self._outputs))))
        if self._tracks:
            self._track(self.head + 1, [entry, names])
        self.head += 1
        if self._settings.rereaders and self.head % _HEADS_PER_WEIGHING == 0:
            self._weigh_rereading()
        entry = self._settled(entry, self._ids)
        self._outputs += [] if output is None else [entry]
        self.last_output = entry["value"] if isinstance(entry, dict) else entry
        violations = [Violation(self._settled(name, self._ids), {}) for name in names]
        self._violations += [{"head": self.head, "name": violation.name, "row": {}} for violation in violations]
        return Step(self.head, violations, [], thaw(self._settled(output, self._ids)))

    def _weigh_rereading(self) -> None:
        """By head, and not by counting reads, so that every replay of a timeline stops at the same line."""
        self._reread_bytes += _HEADS_PER_WEIGHING * len(canonical(self.state()))
        if self._reread_bytes > self._limits.reread_bytes:
            keys = " and ".join(f"`{key}`" for key in self._settings.rereaders)
            advice = "If not, split the timeline, or have `snapshot` return less."
            raise self._limits.exceeded("reread_bytes", f"reading the state after every line, for {keys},", advice)

    def _set_clock(self, observation: JsonObject) -> None:
        if self._settings.clock:
            self._now = time_of(observation, self._settings.clock) or self._now

    def _start_tracking(self) -> None:
        if self._tracks and self._tracked is None:
            self._tracked = {}
            with suppress(UserCodeError):  # Some evaluators have no state before their first observation.
                self._track(0, None)

    def _track(self, head: int, output: Json) -> None:
        state = self._read_state()
        if self._ids:
            self._ids.number([output, state])
        before, self._tracked, self._queried = self._tracked, {"state": self._settled(state, self._ids)}, False
        if self._settings.steps:
            self._steps += ({"head": head, **edit} for edit in edits(before, self._tracked))

    def _read_state(self) -> Json:
        if (state := self._ask("snapshot")) is None:
            cause = f"`{self._name}.snapshot` returned None, which would prove nothing"
            raise UserCodeError.of(cause, "Return the state, or {} if there is none.")
        return self._settings.masked(state, ("state",))

    def _settled(self, value: Json, ids: Ids | None) -> Json:
        return settled(value, ids.named if ids else str) if self._settings.reshapes else value

    def _glimpse(self, value: Json, fork: Ids | None) -> Json:
        """For a value that only some replays ask for."""
        if fork:
            fork.number(value)
        return self._settled(value, fork)

    @property
    def answers_queries(self) -> bool:
        return callable(getattr(self._evaluator, "query", None))

    def facts(self, relation: str) -> list[JsonObject]:
        raise UsageError.of(f"`{self._name}` has no relations", 'Read `world.snapshot()["state"]`.')

    def query(self, name: str, params: Mapping[str, Any] | None = None, *, caller: str | None = None) -> Json:
        if not self.answers_queries:
            raise QueryDenied("unknown_query", f"`{self._name}` has no `query(name, params, caller)` method")
        self._start_tracking()
        asked, ids = [to_json(params or {}, "params", self._limits), caller], self._ids and self._ids.fork()
        self._queried = True
        rows = self._ask("query", name, *(ids.real(asked) if ids else asked))
        return self._glimpse(self._settings.masked(rows, ("queries", name)), ids)

    def state(self) -> Json:
        """The snapshot's `state`, without the cost of its history."""
        self._start_tracking()
        if self._tracked and not self._queried:  # A query shouldn't change the state, but if it does, that must show.
            return thaw(self._tracked["state"])
        return self._glimpse(self._read_state(), self._ids and self._ids.fork())

    def state_before(self, observation: JsonObject) -> Json:
        """As the next observation will find it, with the clock at that one's time."""
        state, now = self.state(), self._now
        try:
            self._set_clock(observation)
            return state if self._now == now else self._glimpse(self._read_state(), self._ids and self._ids.fork())
        finally:
            self._now = now

    def snapshot(self) -> JsonObject:
        outputs = VOLATILE if self._settings.volatile.matches(("outputs",)) else thaw(self._outputs)
        history = {"outputs": outputs, "violations": thaw(self._violations)}
        snapshot = {"format": FORMAT, "observations": self.head, "state": self.state(), **history}
        return {**snapshot, "steps": thaw(self._steps)} if self._settings.steps else snapshot
