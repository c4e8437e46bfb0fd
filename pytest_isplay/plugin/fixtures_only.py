"""For the `isplay` command, which runs a project's fixtures and none of the other tests around them."""

from pathlib import Path

import pytest

from pytest_isplay.plugin.items import CaseItem


class FixturesOnly:
    def __init__(self, config: pytest.Config, default: str) -> None:
        if config.args_source is not pytest.Config.ArgsSource.ARGS:  # `testpaths` needn't include the fixtures.
            config.args[:] = [default]

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return True if collection_path.suffix == ".py" else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if isinstance(item, CaseItem)]
