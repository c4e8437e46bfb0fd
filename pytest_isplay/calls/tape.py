"""A timeline that grows a masked line at a time, and can be read whenever its process is killed."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Final

from pytest_isplay.calls.http.masking import masked_line
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.originals import Originals
from pytest_isplay.project.repeats import Shortener
from pytest_isplay.project.writer import WriteError, write_files
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.redact.redactor import Redactor

_LONG_LINE: Final = 16 * 2**10


class Tape:
    """A recording's file, which is masked and written line by line.

    It is for one thread at a time. It holds no file open, so a call that outlives its block still gets its result in.
    """

    def __init__(self, path: Path, redactor: Redactor, limits: Limits, overwrite: bool) -> None:
        self._path, self._redactor, self._limits = path, redactor, limits
        self._masker, self._shortener = NumberedMasker(redactor), Shortener()
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.open("wb" if overwrite else "xb").close()
        except FileExistsError:
            remedy = "Choose another name, or pass overwrite=True."
            raise WriteError.of("exists already", remedy, Location(os.fspath(path))) from None

    def append(self, observation: JsonObject, *, of_model: bool = False, shorten: bool = False) -> None:
        """Mask an observation, and write it as the next line.

        If this raises, the file is as it was. `shorten` is for a model's calls and results.
        """
        observation = self._shortener.shortened(observation) if shorten else observation
        count = self._masker.count
        masked = masked_line(observation, self._masker, of_model=of_model)
        if self._holds_any(self._masker.secrets_after(count)):  # Now, since the process may be killed before the end.
            self.finish()
        line = f"{one_line(masked)}\n".encode(errors="replace")
        # A kill can cut a long write short. Such a line is a comment until it is whole, and has no character to halve.
        if is_long := len(line) > _LONG_LINE:
            line = f"#{json.dumps(masked)[1:]}\n".encode()
        if len(line) > self._limits.line_bytes:
            raise self._limits.exceeded("line_bytes", "the length of a line")
        with self._path.open("r+b", buffering=0) as file:
            start = file.seek(0, os.SEEK_END)
            try:
                while line:  # Once, unless the disk fills up, which the second write then reports.
                    line = line[file.write(line) :]
                if is_long:
                    file.seek(start)
                    file.write(b"{")
            except BaseException:
                with suppress(OSError):
                    file.truncate(start)
                raise

    def _holds_any(self, secrets: list[str]) -> bool:
        written = self._path.read_bytes() if secrets else b""
        return any(one_line(secret)[1:-1].encode(errors="replace") in written for secret in secrets)

    def finish(self) -> None:
        """Mask the secrets that were written before anything showed them to be secrets, as a password in prose is."""
        if not self._masker.count:
            return
        originals = Originals([self._path])
        lines = self._path.read_bytes().decode().split("\n")[:-1]
        masked = [
            line if (new := masked_line(old := json.loads(line), self._masker)) is old else one_line(new)
            for line in lines
        ]
        if masked != lines:
            write_files({self._path: "\n".join([*masked, ""])}, self._path.parent, self._redactor, originals=originals)
