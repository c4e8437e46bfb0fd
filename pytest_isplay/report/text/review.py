"""What a review did, and what it left."""

from collections.abc import Iterator, Sequence

from pytest_isplay.corpus.review.ledger import Done, Review
from pytest_isplay.model.diagnostics import and_more, counted

_MOST_FILES = 10
_MOST_REPORTS = 3


def done_lines(done: Done) -> Iterator[str]:
    yield from (f"moved {source} to {target}" for source, target in done.moved.items())
    yield from (f"deleted {file}" for file in done.deleted)
    if len(done.written) > _MOST_FILES:
        yield f"wrote {counted(len(done.written), 'file')}"
    else:
        yield from (f"wrote {file}" for file in done.written)
    yield from _reports([(f"left {file} as it was", report) for file, report in done.refused.items()])


def closing_lines(review: Review) -> Iterator[str]:
    if review.failures:
        yield f"{counted(len(review.failures), 'failure')} that no review can settle:"
        yield from _reports([(failure.item, failure.text) for failure in review.failures])
    waiting, done = review.waiting(), review.done
    yield from (f"left {file} as it was: not all of its changes were accepted" for file in waiting[:_MOST_FILES])
    yield from and_more(len(waiting) - _MOST_FILES)
    counts = {"moved": done.moved, "deleted": done.deleted, "refused": done.refused, "left": review.sheets}
    told = [f"{len(files):,} {what}" for what, files in counts.items() if files]
    if done.written or told or review.failures:
        yield f"review: {', '.join([counted(len(done.written), 'file') + ' written', *told])}"
    else:
        yield "review: nothing has changed"


def _reports(reports: Sequence[tuple[str, str]]) -> Iterator[str]:
    """The first few whole, and then a line each."""
    for number, (heading, report) in enumerate(reports[:_MOST_FILES]):
        lines = report.split("\n")
        if number < _MOST_REPORTS:
            yield from (f"{heading}:", *(f"  {line}".rstrip() for line in lines))
        else:
            yield f"{heading}: {lines[0]}"
    yield from and_more(len(reports) - _MOST_FILES)
