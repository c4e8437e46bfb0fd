"""What differs in a fresh process."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import BuiltinFunctionType

_DAY = 24 * 60 * 60


@dataclass(frozen=True)
class Perturbation:
    hash_seed: int
    utc_offset: str
    days_ahead: float
    forgets: bool = False
    """Whether it undoes what each replay leaves in users' modules."""
    elsewhere: tuple[str, ...] = ()
    """The aspects of the machine that differ too."""

    def __str__(self) -> str:
        return (
            f"a fresh process with hash seed {self.hash_seed}, time zone UTC{self.utc_offset}, the clock"
            f" {self.days_ahead:.0f} days ahead, and another working folder, process id and random state"
        )

    def environment(self, usual: dict[str, str]) -> dict[str, str]:
        zone = "ISP" + self.utc_offset.translate(str.maketrans("+-", "-+"))  # POSIX counts westwards.
        return usual | {"PYTHONHASHSEED": str(self.hash_seed), "TZ": zone}

    @contextmanager
    def shifted(self, folder: Path, usual_folder: Path) -> Iterator[None]:
        """Only around users' code, or TLS and containers would break. What a fixture has set stays as it is."""
        import time_machine  # It is a pytest plugin too, and pytest wants to import those itself.

        with ExitStack() as stack:
            if isinstance(time.time, BuiltinFunctionType) and not time_machine.escape_hatch.is_travelling():
                stack.enter_context(time_machine.travel(time.time() + self.days_ahead * _DAY))
            if Path.cwd() == usual_folder:
                stack.enter_context(chdir(folder))
                stack.callback(os.environ.__setitem__, "PWD", str(usual_folder))
                os.environ["PWD"] = str(folder)
            yield


# The shifts fall on different months, weekdays and hours.
PERTURBATIONS = (
    Perturbation(101, "+14", 400.3),
    Perturbation(2002, "-11", 866.55, forgets=True),
    Perturbation(30003, "+5:45", 1308.8),
    Perturbation(400004, "-3:30", 1711.1),
    Perturbation(5000005, "+9", 2127.42),
)
FORGETFUL, PRIMED = PERTURBATIONS[1:3]
"""One replays each timeline as if it were the first, and one has replayed others before."""
