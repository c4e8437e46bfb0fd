"""Masking a timeline so that it still replays: equal secrets stay equal, and different ones differ."""

from itertools import islice

from pytest_isplay.model.values import FieldPath, Json
from pytest_isplay.redact.encodings import fully_decoded
from pytest_isplay.redact.known import KnownSecrets
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.redact.rewriter import Rewriter
from pytest_isplay.redact.scanner import Scanner
from pytest_isplay.redact.spans import MASK, REDACTED, Occurrence

__all__ = ["MASK", "NumberedMasker"]


class NumberedMasker:
    """Writes `[REDACTED:n]`, numbering past the masks in `existing_text`. Allowed fakes are masked too."""

    def __init__(self, redactor: Redactor, existing_text: str = "") -> None:
        known = KnownSecrets()
        scanner = Scanner(redactor.settings, [known, redactor.known])
        self._learner = Rewriter(scanner, lambda span, _: known.add(span.secret, span.rule))
        self._masker = Rewriter(scanner, self._numbered)
        self._previewer = Rewriter(scanner, lambda *_: REDACTED)
        numbers = MASK.findall(existing_text) + MASK.findall(fully_decoded(existing_text))
        self._taken = max((int(digits) for digits in numbers if 0 < len(digits) < 100), default=0)
        self._masks: dict[str, str] = {}
        self.adds_masks = True
        """If not, a secret that has no mask yet is left as it is."""
        self.lately: set[str] = set()
        """The secrets that were masked since this was last cleared."""

    @property
    def count(self) -> int:
        """How many distinct secrets have been masked."""
        return len(self._masks)

    def secrets_after(self, count: int) -> list[str]:
        """List the secrets that have been masked since there were that many."""
        return list(islice(reversed(self._masks), self.count - count))

    def learn(self, value: Json) -> None:
        """A first pass, for secrets that turn up out of context before they do in it."""
        self._learner.value(value)

    def mask(self, value: Json) -> Json:
        """The masked value: the very same object if it holds no secret."""
        self.learn(value)
        return self._masker.value(value)

    def mask_text(self, text: str) -> str:
        self._learner.text(text)
        return self._masker.text(text)

    def preview(self, text: str) -> str:
        """The text with unnumbered masks. Nothing is learnt from it."""
        return self._previewer.text(self._previewer.value(text))

    def _numbered(self, span: Occurrence, path: FieldPath) -> str | None:
        if not (self.adds_masks or span.secret in self._masks):
            return None
        self.lately.add(span.secret)
        return self._masks.setdefault(span.secret, f"[REDACTED:{self._taken + self.count + 1}]")
