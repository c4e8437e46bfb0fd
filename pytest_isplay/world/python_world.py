"""A world that a user's own evaluator decides."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any

from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import LoadError, UsageError
from pytest_isplay.model.globs import PathGlobs
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json, JsonObject, thaw
from pytest_isplay.world.awaiting import Awaiter
from pytest_isplay.world.base import FORMAT, QueryDenied, Rejected, Step, Violation, World
from pytest_isplay.world.scene import Scene
from pytest_isplay.world.user_code import UserCodeError, users_code

VOLATILE = "[VOLATILE]"


class PythonWorld(World):
    def __init__(
        self,
        name: str,
        factory: Callable[..., Any],
        staged: AbstractContextManager[Scene],
        volatile: PathGlobs,
        kind_field: str,
        limits: Limits,
    ) -> None:
        super().__init__(kind_field, limits)
        self._name, self._volatile = name, volatile
        self._outputs: list[JsonObject] = []
        self._violations: list[JsonObject] = []
        with ExitStack() as cleanup:
            scene = cleanup.enter_context(staged)
            self._awaiter = Awaiter(scene.loop)
            cleanup.callback(self._awaiter.close)
            try:
                self._evaluator = self._enter(self._call("()", partial(factory, **scene.arguments)), cleanup)
            except UserCodeError as error:
                raise LoadError(*error.diagnostics) from error.__cause__
            for method in ("append", "snapshot"):
                if not callable(getattr(self._evaluator, method, None)):
                    cause = f"`{name}` gave a `{type(self._evaluator).__name__}`, which has no `{method}` method"
                    remedy = (
                        "An evaluator has `append(observation)` and `snapshot()`. A generator needs @contextmanager."
                    )
                    raise LoadError.of(cause, remedy)
            self._cleanup = cleanup.pop_all()

    def _enter(self, made: Any, cleanup: ExitStack) -> Any:
        for enter, leave in (("__enter__", "__exit__"), ("__aenter__", "__aexit__")):
            if hasattr(made, enter):
                entered = self._call(f".{enter}", getattr(made, enter))
                cleanup.callback(self._call, f".{leave}", getattr(made, leave), None, None, None)
                return made if entered is None else entered
        return made

    def _call(self, part: str, function: Callable[..., Any], *args: Any) -> Any:
        with users_code(f"`{self._name}{part}`"):
            return self._awaiter.result(function(*args))

    def _ask(self, method: str, *args: Any) -> Json:
        """What a method returns, or the Rejected that it raises. Converting a value may run the user's code too."""
        with users_code(f"`{self._name}.{method}`"):
            try:
                returned = self._awaiter.result(getattr(self._evaluator, method)(*args))
                return to_json(returned, f"what `{self._name}.{method}` returned", self._limits)
            except Rejected as rejection:
                if method != "append":
                    raise
                return Rejected(str(to_json(rejection.name, "the name of the rejection")))

    def _advance(self, observation: JsonObject) -> Step:
        output = self._ask("append", thaw(observation))
        self.head += 1
        if isinstance(output, Rejected):
            self._violations.append({"head": self.head, "name": output.name, "row": {}})
            return Step(self.head, [Violation(output.name, {})], [])
        if output is not None:
            self._outputs.append({"head": self.head, "value": thaw(output)})
        return Step(self.head, [], [], output)

    @property
    def answers_queries(self) -> bool:
        return callable(getattr(self._evaluator, "query", None))

    def facts(self, relation: str) -> list[JsonObject]:
        raise UsageError.of(f"`{self._name}` has no relations", 'Read `world.snapshot()["state"]`.')

    def query(self, name: str, params: Mapping[str, Any] | None = None, *, caller: str | None = None) -> Json:
        if not self.answers_queries:
            raise QueryDenied("unknown_query", f"`{self._name}` has no `query(name, params, caller)` method")
        return self._ask("query", name, to_json(params or {}, "params", self._limits), caller)

    def state(self) -> Json:
        """The snapshot's `state`, without the cost of its history."""
        if (state := self._ask("snapshot")) is None:
            cause = f"`{self._name}.snapshot` returned None, which would prove nothing"
            raise UserCodeError.of(cause, "Return the state, or {} if there is none.")
        return self._volatile.replace({"state": state}, VOLATILE)["state"]

    def snapshot(self) -> JsonObject:
        outputs = self._volatile.replace({"outputs": thaw(self._outputs)}, VOLATILE)["outputs"]
        history = {"outputs": outputs, "violations": thaw(self._violations)}
        return {"format": FORMAT, "observations": self.head, "state": self.state(), **history}

    def close(self) -> None:
        self._cleanup.close()
