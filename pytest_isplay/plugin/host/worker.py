"""A fresh process that is a pytest worker. It runs each request as the item that asked for it."""

import gc
import os
import pdb
import random
import sys
from collections.abc import Callable, Generator
from dataclasses import replace

import pytest

from pytest_isplay.gate.determinism.precautions import Precautions
from pytest_isplay.gate.determinism.protocol import Reply, Request
from pytest_isplay.gate.determinism.sharing import Sharing
from pytest_isplay.gate.determinism.worker import Worker
from pytest_isplay.harness.conditions import running, under
from pytest_isplay.model.diagnostics import IsplayError, LoadError
from pytest_isplay.plugin.host.unreported import Job, SilentRun
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.stack import with_room
from pytest_isplay.plugin.state import RunState


class PytestWorker:
    def __init__(self) -> None:
        self._worker = Worker()
        self._settings = self._worker.settings
        self._precautions = Precautions(self._worker.varied, self._settings["usual"])
        self._sharing = Sharing(self._settings["workerinput"]["workerid"], self._worker.home)
        self._silent = SilentRun(self._serve, with_tests=self._settings["with_tests"])

    def run(self) -> None:
        inputs = self._settings["workerinput"]
        os.environ["PYTEST_XDIST_WORKER"] = inputs["workerid"]
        os.environ["PYTEST_XDIST_WORKER_COUNT"] = str(inputs["workercount"])
        os.environ["PYTEST_XDIST_TESTRUNUID"] = inputs["testrunuid"]
        gc.disable()  # Starting makes next to no garbage, and looking for it takes a fifth of the time.
        with_room(lambda: pytest.main(self._settings["words"], plugins=[self._silent, self]))
        sys.stdout.flush()
        self._worker.leave()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        vars(config).update(workerinput=self._settings["workerinput"], workeroutput={})
        config.option.basetemp = self._worker.home / "tmp"
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        session.config.args[:] = self._settings["paths"]
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self) -> Generator[None]:
        with self._precautions.importing():  # Projects are loaded here.
            return (yield)

    def _serve(self) -> None:
        state, worker = RunState.of(self._silent.config), self._worker
        state.held.enter_context(under(replace(running(), clock=worker.clock, around=(worker.around_replay,))))
        sys.breakpointhook = pdb.set_trace = lambda *_, **__: None  # pytest's own process stops there.
        gc.freeze()
        gc.enable()
        if self._silent.items:  # If not, its log says why.
            worker.serve(state.project, self._handle, self._precautions)
        gc.freeze()

    def _handle(self, request: Request, answer: Callable[[Request], Reply]) -> Reply:
        def work() -> Reply:
            random.seed()  # A plugin may have seeded it as in every other process. A fixture still can.
            return answer(request)

        try:
            if (item := self._silent.items.get(request.host["item"])) is None:
                raise LoadError.of(f"`{request.host['item']}` isn't collected", "Give it the same id in every run.")
            if isinstance(item, CaseItem) and item.blocked:
                with self._precautions.importing():  # To fail as it did in collection.
                    item.file.project.load()
            if isinstance(item, pytest.Function):  # Its fixtures serve for one evaluator.
                request, work = replace(request, starts=False), lambda: answer(request)
            reply: Reply = self._silent.perform(item, Job(work, request.host.get("replay", 0)))
        except IsplayError as error:
            return Reply.failure(error)
        return replace(reply, is_apart=reply.output is not None and self._sharing.is_apart())


if __name__ == "__main__":
    PytestWorker().run()
