import os
from urllib.request import urlopen

import pytest


def fetched(path):
    with urlopen(os.environ["PAGES_URL"] + path) as response:
        return response.read()


@pytest.mark.isplay
def test_pages():
    assert fetched("/latin").decode("latin-1") == "caf\xe9"
    assert fetched("/image") == b"\x89PNG\0\xff"
    assert fetched("/events").count(b'"unit": "percent"') == 12
