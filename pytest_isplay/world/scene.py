"""What surrounds one replay of users' code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


@dataclass(frozen=True)
class Scene:
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """For the factory or the agent: pytest fixtures, by name."""
    loop: "AbstractEventLoop | None" = None
    """That of its async fixtures, to which their connections belong."""
