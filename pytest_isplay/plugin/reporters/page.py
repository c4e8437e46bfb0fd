"""The HTML report, from the bundle and from what else rode on the reports."""

import pytest

from pytest_isplay.plugin.bundling import BundleSender
from pytest_isplay.plugin.messages import Place, received
from pytest_isplay.report.bundle.shape import Bundle
from pytest_isplay.report.html.addenda import Addenda
from pytest_isplay.report.html.page import page_text


def page_of(config: pytest.Config, bundle_sender: BundleSender, bundle: Bundle) -> str:
    messages = received(config)
    walkthroughs: dict[Place, str] = {}
    for report, message in messages:
        if message.place and message.walkthrough and (report.failed or message.place not in walkthroughs):
            walkthroughs[message.place] = message.walkthrough
    failures = {
        (*message.place, message.check.name): message.addendum
        for _, message in messages
        if message.place and message.check and message.addendum
    }
    ours = {report.nodeid for report, message in messages if message.place}
    others = {report.nodeid for report, _ in messages if report.failed} - ours
    top = min((message.top for _, message in messages if message.top), default=bundle_sender.top)
    return page_text(bundle, Addenda(top, walkthroughs, failures, len(others)))
