"""The tools that a request offers a model, which its provider would run and which may mutate."""

from collections.abc import Iterator
from typing import Final

from pytest_isplay.model.values import Json, follow

_HARMLESS: Final = (
    # The agent runs these itself.
    *("function", "custom", "namespace", "computer", "browser_toolset", "bash_", "text_editor_", "memory_"),
    *("local_shell", "apply_patch"),
    # These only read, or work in a sandbox without a network.
    *("web_search", "web_fetch", "file_search", "tool_search", "google_search", "google_maps", "url_context"),
    *("retrieval", "code_execution", "image_generation", "video_read", "programmatic_tool_calling"),
    *("advisor_", "clock", "wait_"),
    # It only configures one of the `mcp_servers`.
    "mcp_toolset",
)
"""How their types start. A type that isn't known may mutate."""


def hosted_tools(body: Json) -> list[str]:
    """Name them as `[tools.NAME]` does: an MCP server's `allowed_tools`, `mcp:SERVER`, `agent:NAME`, or a type."""
    names = [name for tool in _items(body, "tools") for name in _of_tool(tool)]
    names += [name for server in _items(body, "mcp_servers") for name in _of_server(server)]
    if type(agent := follow(body, ("agent",))) is str:  # One of Gemini's, with tools of its own.
        names.append(f"agent:{agent}")
    if type(follow(body, ("environment",))) in (str, dict):  # Its sandbox has a network.
        names.append("environment")
    return list(dict.fromkeys(names))


def _of_tool(tool: Json) -> Iterator[str]:
    kind = follow(tool, ("type",))
    if type(kind) is not str:  # A function of Anthropic's, or any tool of Gemini's.
        for server in _items(tool, "mcpServers") + _items(tool, "mcp_servers"):
            yield from _of_server(server)
    elif kind in ("mcp", "mcp_server"):
        yield from _of_server(tool)
    elif kind in ("shell", "code_interpreter"):
        if not _is_closed(tool.get("environment") or tool.get("container") or {"type": "local"}):
            yield kind
    elif not kind.startswith(_HARMLESS):
        yield kind


def _is_closed(container: Json) -> bool:
    """Whether it is the agent's own, or has no network. One that is given by its id may have any."""
    if type(container) is not dict or container.get("type") not in ("local", "auto", "container_auto"):
        return False
    return not container.get("network_policy") or follow(container, ("network_policy", "type")) == "disabled"


def _of_server(server: Json) -> list[str]:
    allowed = (
        _items(server, "allowed_tools", "tool_names")
        or _items(server, "tool_configuration", "allowed_tools")
        or _items(server, "allowed_tools")
    )
    if allowed and all(type(name) is str for name in allowed):
        return allowed
    labels = (follow(server, (key,)) for key in ("server_label", "name", "url"))
    return [f"mcp:{next((label for label in labels if type(label) is str), '')}"]


def _items(value: Json, *path: str) -> list[Json]:
    return list(found) if type(found := follow(value, path)) is list else []
