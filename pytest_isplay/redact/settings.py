"""The `[redact]` table of a project file."""

import re

import msgspec


class RedactSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    fields: tuple[str, ...] = ()
    patterns: dict[str, str] = {}
    allow: tuple[str, ...] = ()
    allow_fields: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for field in (*self.fields, *self.allow_fields):
            if "" in field.split("."):
                raise ValueError(f'the field "{field}" has an empty segment; write it like "payload.card.number"')
        for field in self.allow_fields:
            if not field.removeprefix("payload").strip("*?."):
                raise ValueError(
                    f'"{field}" in `allow_fields` covers every field; name one, like "payload.game.secret"'
                )
            if field in self.fields:
                raise ValueError(f'"{field}" is in both `fields` and `allow_fields`; take it out of one')
        for name, expression in self.patterns.items():
            _check_pattern(name, expression)
        for number, entry in enumerate(self.allow, 1):
            # The entry isn't quoted, since the likeliest mistake is to paste the secret itself.
            if not re.fullmatch("sha256:[0-9a-f]{64}", entry):
                raise ValueError(
                    f"entry {number} of `allow` isn't a digest; write `sha256:` and 64 lower-case hex digits,"
                    " as a finding prints it"
                )


def _check_pattern(name: str, expression: str) -> None:
    try:
        pattern = re.compile(expression)
    except (re.error, OverflowError, RecursionError, FutureWarning) as error:
        raise ValueError(f"the pattern `{name}` isn't a regular expression: {error}") from None
    if pattern.search(""):
        raise ValueError(f"the pattern `{name}` matches empty text; make it require at least one character")
