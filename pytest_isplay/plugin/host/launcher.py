"""Starting a fresh process as a pytest worker, with this run's options and an id as under xdist."""

import os
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest

from pytest_isplay.gate.determinism.processes import Launcher
from pytest_isplay.gate.determinism.protocol import PERTURBATIONS
from pytest_isplay.model.values import JsonObject
from pytest_isplay.plugin.options import SHELL, updates_snapshots

_NOT_FOR_THESE = ("_cov", "isplay-remote-bless")


class PytestLauncher(Launcher):
    module = f"{__package__}.worker"

    def __init__(self, config: pytest.Config) -> None:
        super().__init__()
        self._config, self.folder = config, config.invocation_params.dir
        self.shell = getattr(config, "workerinput", {}).get("isplay_shell") or config.stash.get(SHELL, ())
        self._nodes: dict[int, SimpleNamespace] = {}
        self._run_id = os.urandom(16).hex()
        self.test: JsonObject = {}
        """The item that is running and, in an ordinary test, which of its replays is meant."""

    def host(self) -> JsonObject:
        return self.test

    def settings(self, number: int) -> JsonObject:
        config = self._config
        own = getattr(config, "workerinput", {})
        count, index = own.get("workercount", 1), int("".join(filter(str.isdigit, own.get("workerid", "0"))) or 0)
        name = f"gw{count * (number + 1) + index}"  # No two in a run are alike, under xdist too.
        seed = {"randomly_seed": config.getoption("randomly_seed", None)}
        inputs = {"testrunuid": self._run_id, "mainargv": sys.argv, **seed, **own}
        inputs |= {"workerid": name, "workercount": count * (len(PERTURBATIONS) + 2)}
        if not own:  # Plugins and conftest files hand things to their workers through this hook.
            gateway = SimpleNamespace(id=name, spec=SimpleNamespace(id=name, popen=True, chdir=None))
            self._nodes[number] = SimpleNamespace(config=config, workerinput=inputs, workeroutput={}, gateway=gateway)
            self._tell("pytest_configure_node", node=self._nodes[number])
        named = [f"-p{plugin}" for plugin in config.invocation_params.plugins or () if isinstance(plugin, str)]
        words = [*named, *map(str, config.invocation_params.args)]
        return {"words": words, "paths": config.args, "workerinput": inputs, "with_tests": updates_snapshots(config)}

    def ended(self, number: int) -> None:
        if node := self._nodes.pop(number, None):
            self._tell("pytest_testnodedown", node=node, error=None)

    def _tell(self, hook: str, **arguments: object) -> None:
        caller = getattr(self._config.hook, hook, None)
        for each in caller.get_hookimpls() if caller else ():
            if each.plugin_name not in _NOT_FOR_THESE:
                with suppress(Exception):  # It wanted more of a node than this is. The worker will say if that matters.
                    each.function(*(arguments[name] for name in each.argnames))
