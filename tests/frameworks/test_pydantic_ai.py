"""The manual's recipe, with the real pydantic-ai. Each replay is a new process."""

import pytest

from tests.agents.recipes import PATCHED, recorded

pytest.importorskip("pydantic_ai")

APP = """
    import time

    from pydantic import BaseModel
    from pydantic_ai import Agent, ModelRetry, RunContext
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from recorded_pydantic_ai import Recorded

    import pytest_isplay as isplay

    def ran(what):
        with open("bodies.log", "a") as log:
            log.write(f"{what} ")

    def stub(messages, info):
        ran("model")
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("weather", {"city": city}) for city in ("Oslo", "Atlantis")])
        return ModelResponse([TextPart(" / ".join(str(part.content) for part in messages[-1].parts))])

    class Forecast(BaseModel):
        degrees: float

    agent = Agent(Recorded(FunctionModel(stub)), instructions="Be brief.")

    @isplay.tool(effect="read", key=lambda ctx, city: {"city": city})
    def weather(ctx: RunContext, city: str) -> Forecast:
        ran(city)
        if city == "Atlantis":
            raise ModelRetry("No such city.")
        time.sleep(0.05)
        return Forecast(degrees=21.0)

    agent.tool(weather)

    async def handle(run):
        result = await agent.run(run.inputs[0]["payload"]["text"])
        run.emit("assistant.message", {"text": result.output})
"""
SWALLOWING = """
    @agent.tool(name="weather")
    def careless(ctx: RunContext, city: str):
        try:
            return weather(ctx, city.replace("Oslo", "Bergen"))
        except BaseException:
            return "no idea"
"""


@pytest.fixture
def app(box):
    return recorded(box, "recorded_pydantic_ai.py", APP)


def test_a_recording_replays_exactly(app):
    assert "degrees=21.0 / No such city." in app.read("fixtures/run.jsonl")
    app.pytest(process=True, passed=1)


def test_a_streamed_run_is_answered_too(app):
    app.edit("app.py", "result = await agent.run(", "async with agent.run_stream(")
    app.edit("app.py", '["text"])', '["text"]) as result:\n        text = await result.get_output()')
    app.edit("app.py", "result.output", "text").pytest(process=True, passed=1)


def test_other_instructions_pause_at_the_first_model_call(app):
    says = ["run.jsonl:2: ", 'it has {"instructions": "Be brief."}, and the call has {"instructions": "Be kind."}']
    app.edit("app.py", "Be brief.", "Be kind.").pytest(process=True, exits=1, failed=1, says=says)


def test_another_output_pauses_at_the_model_call_that_reads_it(app):
    app.write({"fixtures/run.branches.json": {"branches": [{"name": "cold", "interventions": [PATCHED]}]}})
    says = ["this call of `model` diverges", "run.jsonl:8", '{"degrees": 21}', '{"degrees": -7}']
    app.pytest(process=True, exits=1, passed=1, failed=1, says=says)


def test_a_swallowed_pause_is_still_reported(app):
    app.edit("app.py", "agent.tool(weather)", SWALLOWING.replace("\n    ", "\n"))
    says = ["this call of `weather` diverges", 'it has {"city": "Oslo"}, and the call has {"city": "Bergen"}']
    app.pytest(process=True, exits=1, failed=1, says=says)


def test_the_librarys_test_model_with_structured_output(app):
    app.write({"test_it.py": OWN_TEST}).pytest("test_it.py", process=True, passed=1, changes=["own.jsonl"])


OWN_TEST = """
    import asyncio

    from app import Forecast
    from pydantic_ai import Agent
    from pydantic_ai.models.test import TestModel
    from recorded_pydantic_ai import Recorded

    import pytest_isplay as isplay

    def test_it():
        agent = Agent(Recorded(TestModel(custom_output_args={"degrees": 3.0})), output_type=Forecast)
        with isplay.record("own.jsonl"):
            asyncio.run(agent.run("Hello"))
        with isplay.replay("own.jsonl") as run:
            result = asyncio.run(Agent(Recorded(TestModel()), output_type=Forecast).run("Hello"))
        assert (run.comparability, result.output) == ("exact", Forecast(degrees=3))
"""
