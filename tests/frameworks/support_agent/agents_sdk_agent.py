"""The OpenAI Agents SDK: triage hands off to refunds, whose tools are functions or an MCP stdio server's."""

import sys
from pathlib import Path

from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_tracing_disabled
from agents.mcp import MCPServerStdio
from openai import AsyncOpenAI
from shop_tools import SYSTEM, TOOLS, URL

set_tracing_disabled(True)


def build(**tools):
    model = OpenAIResponsesModel("gpt-5", AsyncOpenAI(base_url=URL + "/v1", api_key="dummy"))
    return Agent(
        name="triage",
        instructions="Route the customer.",
        model=model,
        handoffs=[Agent(name="refunds", instructions=SYSTEM, model=model, **tools)],
    )


async def answer(text):
    return (await Runner.run(build(tools=[function_tool(f) for f in TOOLS.values()]), text)).final_output


async def answer_streaming(text):
    result = Runner.run_streamed(build(tools=[function_tool(f) for f in TOOLS.values()]), text)
    async for _ in result.stream_events():
        pass
    return result.final_output


async def answer_mcp(text):
    params = {
        "command": sys.executable,
        "args": [str(Path(__file__).with_name("mcp_shop.py"))],
        "env": {"MOCK_URL": URL},
    }
    async with MCPServerStdio(params, client_session_timeout_seconds=30) as server:
        return (await Runner.run(build(mcp_servers=[server]), text)).final_output
