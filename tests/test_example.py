import pytest


@pytest.mark.slow
@pytest.mark.fresh_processes
def test_the_example_verifies_with_full_coverage_and_is_blessed(box):
    box.copy("example_project")
    box.pytest("--isplay-verify", "--isplay-cov-fail-under=100", "--bless", "--all", says="0 files written")


@pytest.mark.slow
def test_the_examples_fixtures_notice_every_edit_of_its_rules(box):
    box.copy("example_project").isplay("mutate", "--scenarios", 0, "--fail-under", 100, says="1 excused")
