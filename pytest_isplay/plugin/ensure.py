"""What the `isplay` command gives pytest with `-p`: it loads the plugin once, even where autoloading is off."""

import pytest

_BY_MODULE = f"{__package__}.entry"


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    """A project may name the plugin by its module, and pytest refuses to register it under both names."""
    if not pluginmanager.has_plugin(_BY_MODULE):
        pluginmanager.consider_pluginarg("isplay")
        pluginmanager.set_blocked(_BY_MODULE)
