"""Which of the shell's variables a fresh process may be given another value for.

One that says where to connect, or that switches something on, may be all that keeps a replay from the real world.
"""

import re

_NOT_THE_PROJECTS = re.compile(r"PYTHON|PYTEST|COV_CORE|(TZ|PWD|OLDPWD|SHLVL|_)$")
_GUARDING_NAME = re.compile(
    r"URL|URI\b|DSN|HOST|PORT\b|ADDR|ENDPOINT|SERVER|PROXY|SOCK|PATH|DIR\b|FILE\b|ROOT|HOME|^PG|DATABASE|\bDB|BROKER"
    r"|KEY|TOKEN|SECRET|PASS|CRED|CERT|AUTH|TEST|DRY|MOCK|FAKE|\bMODE\b|ENV|STAGE|PROFILE|BACKEND|SETTINGS|CONFIG"
)
_SWITCH = re.compile(
    r"[01]?|true|false|yes|no|on|off|none|test\w*|dev|development|local|ci|staging|prod\w*|live|sandbox|mock|fake|dummy",
    re.IGNORECASE,
)


def is_ordinary(name: str) -> bool:
    return not _NOT_THE_PROJECTS.match(name)


def is_switch(value: str) -> bool:
    return bool(_SWITCH.fullmatch(value))


def may_vary(name: str, value: str) -> bool:
    guards = (
        _GUARDING_NAME.search(name.upper().replace("_", " ")) or is_switch(value) or re.search(r"^[/~.]|://", value)
    )
    return is_ordinary(name) and not guards


def other_value(value: str) -> str:
    """Of the same form, so that it still parses."""
    if re.fullmatch(r"UTC|(Africa|America|Asia|Australia|Etc|Europe|Pacific|US)/[\w/+-]+", value):
        return "Asia/Kathmandu" if value == "Pacific/Chatham" else "Pacific/Chatham"
    if digits := re.search(r"\d(?=\D*$)", value):
        return f"{value[: digits.start()]}{int(digits[0]) % 9 + 1}{value[digits.end() :]}"
    return value[:-1] + ("yx" if value[-1].islower() else "YX")[value[-1] in "yY"]
