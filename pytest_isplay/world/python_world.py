"""A world that a user's own evaluator decides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import LoadError, UsageError
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import FieldPath, Json, JsonObject, thaw
from pytest_isplay.sandbox.clock import standing_at
from pytest_isplay.sandbox.scope import begin_line, users_code, wait_for_background
from pytest_isplay.sandbox.user_code import UserCodeError
from pytest_isplay.world.awaiting import Awaiter
from pytest_isplay.world.base import FORMAT, QueryDenied, Rejected, Step, Violation, World, kind_of
from pytest_isplay.world.id_finder import IdSettings
from pytest_isplay.world.ids import Ids, Part
from pytest_isplay.world.placeholders import Placeholders
from pytest_isplay.world.precedent import Precedent
from pytest_isplay.world.script import Calls, Script
from pytest_isplay.world.state_settings import VOLATILE, StateSettings, settled, time_of
from pytest_isplay.world.steps import HEADS_PER_WEIGHING, Pace, edits

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_EVERY_LINE = "`snapshot` is called after every line. If only the last state can be read, set `steps = false`."


class BuiltIn(ABC):
    """An evaluator of ours. It has the last word on the order of its state."""

    hints: list[str]
    """What it has noticed that may explain a failure, or spoil what is blessed."""

    @abstractmethod
    def arranged(self, state: JsonObject) -> JsonObject: ...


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
        calls: Calls | None = None,
    ) -> None:
        super().__init__(kind_field, limits, cleanup)
        self._name, self._settings = name, settings
        self.now, self.script = settings.start, Script(kind_field, calls)
        self._follow(Precedent())
        self._expected: set[str] = set()
        self._tracked: JsonObject | None = None
        """`{"state": ...}` as it was last read. It is empty if the evaluator had none at head 0."""
        self._is_stale = False
        """Whether the state may have changed since."""
        self._steps: list[JsonObject] = []
        self.last_output: Json = None
        """That of the last step, as the snapshot has it."""
        self._outputs: list[Json] = []
        self._violations: list[JsonObject] = []
        with cleanup:
            self._awaiter = Awaiter(loop)
            cleanup.callback(self._awaiter.close)
            try:
                self.evaluator = self._enter(self._call("()", factory), cleanup)
            except UserCodeError as error:
                raise LoadError(*error.diagnostics) from error.__cause__
            for method in ("append", "snapshot"):
                if not callable(getattr(self.evaluator, method, None)):
                    cause = f"`{name}` gave a `{type(self.evaluator).__name__}`, which has no `{method}` method"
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
        with users_code(self._settings.culprit or f"`{self._name}{part}`"), self._clock():
            returned = self._awaiter.result(function(*args))
            if part in ("()", ".__enter__", ".__aenter__"):  # What starts with the evaluator is a server.
                wait_for_background(0)
            return returned

    def _clock(self) -> AbstractContextManager[object]:
        return standing_at(self.now, self._limits.hang_seconds) if self._settings.clock else nullcontext()

    def _ask(self, method: str, *args: Any) -> Json:
        """What a method returns, or the Rejected that it raises. Converting a value may run the user's code too."""
        with users_code(self._settings.culprit or f"`{self._name}.{method}`"), self._clock():
            try:
                returned = self.script.stored_part(self._awaiter.result(getattr(self.evaluator, method)(*args)))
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

    def _follow(self, precedent: Precedent, last_head: int | None = None) -> None:
        entries, self.script.as_written = self._settings.generated_ids, not precedent.is_branch
        self.script.must_save = not precedent.is_generated
        self.ids = Ids(IdSettings(entries, self._settings.redact), precedent) if entries else None
        self._pace = Pace(precedent, self._limits.reread_bytes, last_head)
        self._keeps_steps = self._settings.steps and not precedent.lacks_steps
        self._tracks = bool(self.ids or self._keeps_steps)
        """Whether the state is read at the heads that the pace says, so that nothing depends on who else looks."""

    def _foresee(self, observations: Iterable[JsonObject]) -> None:
        self.script.foresee(observations)

    def _advance(self, observation: JsonObject) -> Step:
        self._start_tracking()
        begin_line()
        given, head = self.script.begin(self._with_real_ids(observation)), self.head + 1
        self._set_clock(given)
        returned = self._ask("append", given)
        output, names = (None, [returned.name]) if isinstance(returned, Rejected) else (returned, [])
        place = ("outputs", str(len(self._outputs)))
        output = self.script.end(output, self._shown, self.ids.finder if self.ids else None)
        entry = {"head": head, "value": output}
        if output is not None:
            entry = self._settings.masked(entry, place)
        value = entry["value"] if isinstance(entry, dict) else entry
        if self.ids:
            self.ids.begin(head, kind_of(observation, self._kind_field))
        if self._tracks:
            value, names = self._track(head, [((*place, "value"), value), (("violations",), names)])
        self.head = head
        self._weigh()
        self.last_output = self._settled(value, self.ids)
        if output is not None:
            self._outputs.append({**entry, "value": self.last_output} if isinstance(entry, dict) else entry)
        violations = [Violation(name, {}) for name in self._settled(names, self.ids)]
        self._violations += [{"head": head, "name": violation.name, "row": {}} for violation in violations]
        if self.ids:
            (output,) = self.ids.finder.marked([((*place, "value"), output)])
        return Step(head, violations, [], thaw(self._settled(output, self.ids)))

    def _with_real_ids(self, observation: JsonObject) -> Json:
        if not self.ids:
            return thaw(observation)
        if not (self._pace.reads(self.head) or self.ids.knows_all_in(observation)):
            self.ids.number([(("state",), self._read_state())])  # It may be one that only the state holds.
        return self.ids.real(observation)

    def _weigh(self) -> None:
        """Weigh the state now and then, and refuse one that costs too much to read for `invariants`.

        It goes by head, and not by counting reads, so that every replay of a timeline decides at the same line.
        """
        reads_each = self._tracks and self._pace.thinned_after(self.head) is None
        if self.head % HEADS_PER_WEIGHING or not (reads_each or self._settings.has_invariants):
            return
        self._pace.weigh(self.head, len(canonical(self.state())))
        if self._settings.has_invariants and self._pace.read_bytes > self._limits.reread_bytes:
            advice = "If not, split the timeline, or have `snapshot` return less."
            raise self._limits.exceeded("reread_bytes", "reading the state after every line, for `invariants`,", advice)

    def _set_clock(self, observation: JsonObject) -> None:
        if self._settings.clock:
            self.now = time_of(observation, self._settings.clock) or self.now + self._settings.tick

    def _start_tracking(self) -> None:
        if self._tracks and self._tracked is None:
            self._tracked = {}
            with suppress(UserCodeError):  # Some evaluators have no state before their first observation.
                self._track(0, [])

    def _track(self, head: int, parts: list[Part]) -> list[Json]:
        """Name the ids in what a line gave, and note its step. Return the parts' values, ready to be settled."""
        self._is_stale = not self._pace.reads(head)
        if self._is_stale:
            return self._numbered(parts, self.ids, is_whole=False)
        try:
            *values, state = self._numbered([*parts, (("state",), self._read_state())], self.ids)
        except UserCodeError as error:
            if self.ids:
                raise
            problem = error.diagnostics[0]
            raise UserCodeError(replace(problem, remedy=f"{problem.remedy} {_EVERY_LINE}".strip())) from error.__cause__
        before, self._tracked = self._tracked, {"state": self._arranged(self._settled(state, self.ids))}
        if self._keeps_steps:
            self._steps += ({"head": head, **edit} for edit in edits(before, self._tracked))
        return values

    def _numbered(self, parts: list[Part], ids: Ids | None, *, is_whole: bool = True) -> list[Json]:
        return ids.number(parts, is_whole=is_whole) if ids else [value for _, value in parts]

    def _read_state(self) -> Json:
        if (state := self._ask("snapshot")) is None:
            cause = f"`{self._name}.snapshot` returned None, which would prove nothing"
            raise UserCodeError.of(cause, "Return the state, or {} if there is none.")
        return self._settings.masked(self.script.placeholders.unfaked(state), ("state",))

    def _settled(self, value: Json, ids: Ids | None) -> Json:
        return settled(value, ids.named if ids else str) if self._settings.reshapes else value

    def _arranged(self, state: Json) -> Json:
        """Let the built-in evaluator sort its rows by their keys, which it can't before they have their names."""
        return self.evaluator.arranged(state) if isinstance(self.evaluator, BuiltIn) else state

    def _state_now(self, fork: Ids | None) -> Json:
        return self._arranged(self._glimpse(("state",), self._read_state(), fork))

    def _glimpse(self, place: FieldPath, value: Json, fork: Ids | None) -> Json:
        """Number and settle a value that only some replays ask for."""
        return self._settled(self._numbered([(place, value)], fork)[0], fork)

    def _shown(self, value: Json) -> Json:
        """Give a real value as an output would have it."""
        return self._glimpse((), self.script.placeholders.unfaked(value), self.ids and self.ids.fork())

    def placeholders(self) -> Placeholders:
        """Return the values saved so far, as outputs show them."""
        return self.script.placeholders.shown(self._shown)

    @property
    def answers_queries(self) -> bool:
        return callable(getattr(self.evaluator, "query", None))

    def facts(self, relation: str) -> list[JsonObject]:
        raise UsageError.of(f"`{self._name}` has no relations", 'Read `world.snapshot()["state"]`.')

    def query(self, name: str, params: Mapping[str, Any] | None = None, *, caller: str | None = None) -> Json:
        if not self.answers_queries:
            raise QueryDenied("unknown_query", f"`{self._name}` has no `query(name, params, caller)` method")
        self._start_tracking()
        asked, ids = [to_json(params or {}, "params", self._limits), caller], self.ids and self.ids.fork()
        self._is_stale = True  # A query shouldn't change the state, but if it does, that must show.
        if ids and not self._pace.reads(self.head):
            ids.number([(("state",), self._read_state())])
        rows = self._ask("query", name, *self.script.filled(ids.real(asked) if ids else asked))
        rows = self.script.placeholders.unfaked(rows)
        return self._glimpse(("queries", name), self._settings.masked(rows, ("queries", name)), ids)

    def state(self) -> Json:
        """The snapshot's `state`, without the cost of its history."""
        self._start_tracking()
        if self._tracked and not self._is_stale:
            return thaw(self._tracked["state"])
        return self._state_now(self.ids and self.ids.fork())

    def state_before(self, observation: JsonObject) -> Json:
        """Return the state as the next observation will find it.

        The clock is at that observation's time, and the names are those that it would give.
        """
        self._start_tracking()
        now, is_named_next = self.now, self._pace.reads(self.head + 1) and not self._pace.reads(self.head)
        try:
            self._set_clock(self.script.filled(observation))
            if self.now == now and not is_named_next:
                return self.state()
            if fork := self.ids and self.ids.fork(guided=is_named_next):
                fork.begin(self.head + 1, kind_of(observation, self._kind_field))
            return self._state_now(fork)
        finally:
            self.now = now

    def snapshot(self) -> JsonObject:
        outputs = VOLATILE if self._settings.volatile.matches(("outputs",)) else thaw(self._outputs)
        history = {"outputs": outputs, "violations": thaw(self._violations)}
        snapshot = {"format": FORMAT, "observations": self.head, "state": self.state(), **history}
        if self._tracks and (after := self._pace.thinned_after(self.head)) is not None:
            snapshot["thinned_after"] = after
        if self._keeps_steps:
            unread = () if self._pace.reads(self.head) else edits(self._tracked, {"state": snapshot["state"]})
            snapshot["steps"] = thaw([*self._steps, *({"head": self.head, **edit} for edit in unread)])
        return snapshot
