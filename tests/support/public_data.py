"""Public data lives outside the repository; ISPLAY_TEST_DATA says where."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("ISPLAY_TEST_DATA") or "no public data").resolve()
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="ISPLAY_TEST_DATA doesn't name the public data")
