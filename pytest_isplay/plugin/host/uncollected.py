"""Items for timelines that the run didn't select, so that their conftest files and marks can still apply."""

from pathlib import Path

import pytest


def item_for(timeline: Path, beside: pytest.Item) -> pytest.Item | None:
    """Collect down to a timeline from the nearest folder that it shares with an item. It never runs."""
    folders = (node for node in reversed(beside.listchain()) if isinstance(node, pytest.Directory))
    parent: pytest.Collector | None = next((node for node in folders if timeline.is_relative_to(node.path)), None)
    while parent and parent.path != timeline.parent:
        path = parent.path / timeline.relative_to(parent.path).parts[0]
        known = (node for node in _children(parent) if isinstance(node, pytest.Directory) and node.path == path)
        parent = next(known, None) or parent.ihook.pytest_collect_directory(path=path, parent=parent)
    if parent is None:
        return None
    _children(parent)
    files = parent.ihook.pytest_collect_file(file_path=timeline, parent=parent)
    return next((item for file in files for item in file.collect() if isinstance(item, pytest.Item)), None)


def _children(folder: pytest.Collector) -> list[pytest.Item | pytest.Collector]:
    """Collecting a folder loads its conftest.py. pytest remembers the result, and ties fixtures to those very nodes."""
    return list(folder.session._collect_one_node(folder, handle_dupes=True)[0].result or ())
