"""`python -m pytest_isplay` is the `isplay` command."""

from pytest_isplay.cli.main import main

main(prog_name="isplay")
