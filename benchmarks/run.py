"""Print every speed figure as a ratio to a baseline from the same run: `python benchmarks/run.py [PART...]`."""

import json
import os
import platform
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import logs
import model
import programs
import workload
from measure import (
    BOTH,
    HERE,
    Cost,
    bless_afresh,
    command,
    elsewhere,
    paired,
    program_project,
    pytest,
    refunds_project,
    replay,
    syrupy_suite,
    update_afresh,
    write_timeline,
)

Rows = Iterator[tuple[str, str, str]]


def against(work: str, ours: Cost, baseline: Cost) -> tuple[str, str, str]:
    return work, f"{ours.seconds / baseline.seconds:.2f}x", f"{ours.seconds:.2f} s against {baseline.seconds:.2f} s"


def tenfold(work: str, large: Cost, small: Cost) -> tuple[str, str, str]:
    ratios = f"{large.seconds / small.seconds:.1f}x time, {large.megabytes / small.megabytes:.1f}x memory"
    return f"ten times {work}", ratios, f"{large.seconds:.2f} s and {large.megabytes:.0f} MB at the larger size"


def engine(_: Path) -> Rows:
    ours = partial(replay, "refunds", 100_000)
    yield against(
        "100,000 observations, against clingo on the final head", *paired(15, ours, partial(replay, "clingo", 100_000))
    )
    yield tenfold("the observations", *paired(3, ours, partial(replay, "refunds", 10_000)))


def shapes(_: Path) -> Rows:
    names = {
        "group": "one growing aggregate group",
        "policy": "a changing policy row",
        "recursion": "recursion with deletions",
    }
    for name, work in names.items():
        yield tenfold(
            f"the observations: {work}", *paired(3, partial(replay, name, 100_000), partial(replay, name, 10_000))
        )


def tickets(scratch: Path) -> Rows:
    service, plugins = HERE.parent / "tests/services/tickets", (*BOTH, "django")
    project, leaky = (shutil.copytree(service, scratch / name) for name in ("tickets", "leaky"))
    start = leaky / "start/ada.jsonl"
    start.write_text(start.read_text("utf-8").replace("{{fake.ada}}", secrets.token_urlsafe(12)), "utf-8")
    suite = shutil.copytree(service / "tickets", scratch / "syrupy/tickets").parent
    shutil.copy(HERE / "suites/tickets.py", suite / "test_tickets.py")
    settings = (service / "pyproject.toml").read_text("utf-8")
    (suite / "pyproject.toml").write_text(settings.partition("[tool.isplay]")[0], "utf-8")
    update_afresh(suite, plugins)
    plain, syrupy = (partial(pytest, folder, plugins=plugins) for folder in (project, suite))
    blessed, refused = partial(bless_afresh, project, plugins), partial(bless_afresh, leaky, plugins, status=1)
    yield against("a first bless of tickets, against `pytest` on it", *paired(5, blessed, plain))
    yield against("refusing a password in its timelines, against `pytest` on it", *paired(5, refused, plain))
    yield against("`pytest` on tickets, against its requests under syrupy", *paired(31, plain, syrupy))


def marked(scratch: Path) -> Rows:
    def run(mark: str, *options: str) -> Cost:
        os.environ["BENCHMARK_MARK"] = mark
        return pytest(scratch / mark, *options, plugins=("isplay", "recording"))

    with model.serving() as os.environ["BENCHMARK_SERVER"]:
        for mark, record in {"isplay": "--isplay-record", "vcr": "--record-mode=once"}.items():
            (scratch / mark).mkdir()
            shutil.copy(HERE / "suites/agent.py", scratch / mark / "test_agent.py")
            run(mark, record)
    yield against(
        "100 marked agent tests, against pytest-recording", *paired(21, partial(run, "isplay"), partial(run, "vcr"))
    )


def thousand(scratch: Path) -> Rows:
    project = refunds_project(scratch / "thousand", 1000, 25)
    update_afresh(suite := syrupy_suite(scratch / "syrupy", project))
    runs = (partial(pytest, folder, plugins=BOTH) for folder in (project, suite))
    yield against("`pytest` on 1,000 fixtures, against a reducer under syrupy", *paired(9, *runs))


def growing(scratch: Path) -> Rows:
    settings = 'evaluator = "programs:NumberedLedger"\ngenerated_ids = ["uuid"]\n'
    projects = [program_project(scratch / str(size), settings, programs.deposits(size)) for size in (1500, 150)]
    work = "the lines, to 1,500, of a growing state with steps and generated ids"
    yield tenfold(f"{work}: a first bless", *paired(3, *(partial(bless_afresh, project) for project in projects)))
    yield tenfold(f"{work}: `pytest`", *paired(3, *(partial(pytest, project) for project in projects)))


def fixtures(scratch: Path) -> Rows:
    project = refunds_project(scratch / "thousand", 1000, 25)
    suite = syrupy_suite(scratch / "syrupy", project)
    yield against(
        "`--bless --all` on 1,000 fixtures, against `--snapshot-update`",
        *paired(3, partial(bless_afresh, project, BOTH), partial(update_afresh, suite)),
    )
    blessed, plain = paired(15, partial(pytest, project, "--bless"), partial(pytest, project))
    yield against("`--bless` on those with nothing to write, against `pytest`", blessed, plain)
    yield tenfold("the fixtures", pytest(refunds_project(scratch / "many", 10_000, 25)), plain)


def naming(scratch: Path) -> Rows:
    named = [f"fixtures/{seed:05}.jsonl" for seed in range(100)]
    runs = (partial(pytest, refunds_project(scratch / str(size), size, 25), *named) for size in (2000, 100))
    yield against("naming 100 timelines in a folder of 2,000, against a folder of 100", *paired(3, *runs))


def long_fixture(scratch: Path) -> Rows:
    large, small = (refunds_project(scratch / str(length), 1, length) for length in (100_000, 10_000))
    blessed, plain = paired(3, partial(bless_afresh, large), partial(pytest, large))
    yield against("blessing 100,000 observations, against `pytest` on them", blessed, plain)
    yield tenfold("the observations, under `--bless`", blessed, bless_afresh(small))
    yield "peak memory of `pytest` at 100,000 observations", f"{plain.megabytes:.0f} MB", f"{plain.seconds:.2f} s"
    branch = {"name": "b", "interventions": [{"head": 2, "drop": True}]}
    (large / "fixtures" / "00000.branches.json").write_text(json.dumps({"branches": [branch]}), encoding="utf-8")
    branched = command(large, "replay", "metrics", "fixtures/00000.jsonl::b")
    yield against("a branch of 100,000 observations, against `pytest` on its base", branched, plain)


def mismatch(_: Path) -> Rows:
    for name, work in {"shifted": "a few differ", "shuffled": "half differ"}.items():
        costs = paired(3, partial(replay, name, 100_000), partial(replay, name, 10_000))
        yield tenfold(f"the items: a mismatch in a list of repeated values, of which {work}", *costs)


def evaluator(scratch: Path) -> Rows:
    cases = {
        "10% rejections and steps": ("", 50_000),
        "no steps": ("steps = false", 50_000),
        "no steps, and a shadow": ('steps = false\nshadow = "programs:SecondLedger"', 50_000),
        "no steps, and an invariant": ('steps = false\ninvariants = ["programs:is_solvent"]', 2000),
    }
    for number, (work, (setting, length)) in enumerate(cases.items()):
        settings = f'evaluator = "programs:Ledger"\n{setting}\n'
        large, small = (
            bless_afresh(program_project(scratch / f"{number}-{size}", settings, programs.deposits(size)))
            for size in (length, length // 10)
        )
        yield tenfold(f"the lines, to {length:,}, blessing a growing Python state with {work}", large, small)


def agent(scratch: Path) -> Rows:
    projects = (
        program_project(scratch / str(size), 'agent = "programs:chat"\n', programs.turns(size))
        for size in (10_000, 1000)
    )
    runs = (partial(pytest, project, status=1) for project in projects)
    yield tenfold("the turns, to 10,000, of an agent whose every output differs", *paired(3, *runs))


def promotion(scratch: Path) -> Rows:
    project, log = refunds_project(scratch / "promotion", 1, 20_000), workload.timeline(20_000)
    order = {"order": "o-planted", "cents": 100}
    planted = [
        ("shop.order", {"id": "o-planted", "customer": "c", "cents": 100}),
        ("vision.receipt", order),
        ("llm.refund", {"request": "r-planted", **order}),
    ]
    for position, (kind, payload) in zip((2000, 9000, 19_000), planted, strict=True):
        log.insert(position, {"kind": kind, "payload": payload})
    write_timeline(project / "log.jsonl", log)
    promoted = command(
        project, "promote", "log.jsonl", "--fact", 'intent.pay_refund(_, "o-planted", _)', "-o", "fixtures/new.jsonl"
    )
    yield against(
        "promoting from 20,000 lines, against `pytest` on as many",
        promoted,
        pytest(project, "fixtures/00000.jsonl"),
    )


def mutation(scratch: Path) -> Rows:
    example = shutil.copytree(HERE.parent / "example_project", scratch / "example")
    score = partial(command, example, "mutate", "--scenarios", "0", plugins=BOTH)
    plain = partial(pytest, example, plugins=BOTH)
    yield against("the example's mutation score, against its `pytest`", *paired(5, score, plain))


def importing(scratch: Path) -> Rows:
    for name in logs.KINDS:
        yield tenfold(
            f"the log, in `isplay import`: {name}", *(logs.imported(scratch, name, runs) for runs in (2000, 200))
        )


def service(scratch: Path) -> Rows:
    webhooks = shutil.copytree(HERE.parent / "tests/services/webhooks", scratch / "webhooks")
    os.environ["FULFIL_URL"] = "http://fulfilment.invalid/ship"
    runs = partial(bless_afresh, webhooks), partial(pytest, webhooks)
    yield against("a first bless of a FastAPI service, against its `pytest`", *paired(5, *runs))


def bystander(scratch: Path) -> Rows:
    for number in range(20):
        tests = "".join(f"def test_{case}(): pass\n" for case in range(25))
        (scratch / f"test_{number}.py").write_text(tests, encoding="utf-8")
    ours, without = paired(151, partial(pytest, scratch), partial(pytest, scratch, plugins=()))
    _, _, times = against("", ours, without)
    yield "500 empty tests with no project, against no plugin", f"{ours.seconds / without.seconds - 1:+.1%}", times


PARTS: dict[str, Callable[[Path], Rows]] = {
    part.__name__: part
    for part in (
        tickets,
        marked,
        thousand,
        growing,
        engine,
        shapes,
        fixtures,
        naming,
        long_fixture,
        mismatch,
        evaluator,
        agent,
        promotion,
        mutation,
        importing,
        service,
        bystander,
    )
}


def print_part(name: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for row in PARTS[name](Path(scratch)):
            print(f"| {' | '.join(row)} |", flush=True)


def main(names: list[str]) -> None:
    if unknown := set(names) - PARTS.keys():
        raise SystemExit(f"no part is named {min(unknown)}. Choose from: {', '.join(PARTS)}")
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}\n")
    print("| work | result | measured |\n|---|---|---|", flush=True)
    for name in names or PARTS:
        elsewhere(print_part, name)


if __name__ == "__main__":
    main(sys.argv[1:])
