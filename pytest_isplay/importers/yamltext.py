"""YAML, in which vcrpy writes its cassettes."""

from pytest_isplay.model.diagnostics import InputError, Location
from pytest_isplay.model.values import Json


def parse_yaml(text: str, name: str) -> Json:
    """It may hold bytes and dates. A Python object in it is never built."""
    import yaml

    loader = type("Loader", (yaml.SafeLoader,), {})
    yaml.add_multi_constructor(
        "tag:yaml.org,2002:python/", lambda _, __, node: node.value if isinstance(node.value, str) else None, loader
    )
    try:
        return yaml.load(text, loader)
    except (yaml.YAMLError, ValueError) as error:
        # The error's own text quotes the file, and half of a secret wouldn't be masked.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "it can't be read"
        is_cut_off = mark and not text[mark.index :].strip()
        cause = "this cassette is cut off" if is_cut_off else f"this cassette isn't valid YAML: {problem}"
        raise InputError.of(
            cause, "Restore it, or record it again.", Location(name, mark.line + 1 if mark else 1)
        ) from None
