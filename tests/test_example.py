import pytest


@pytest.mark.fresh_processes
def test_the_example_verifies_with_full_coverage_and_is_blessed(box):
    box.copy("example_project")
    box.pytest("--cross-engines", "--isplay-cov-fail-under=100", "--bless", "--all", says="0 files written")
