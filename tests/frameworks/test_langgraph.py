"""The manual's recipe, with the real LangGraph. Each replay is a new process."""

import pytest

from tests.agents.recipes import PATCHED, recorded

pytest.importorskip("langgraph")

APP = '''
    import time

    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition
    from recorded_langgraph import ask, ask_async

    import pytest_isplay as isplay

    def ran(what):
        with open("bodies.log", "a") as log:
            log.write(f"{what} ")

    def replies():
        ran("model")
        yield AIMessage("", tool_calls=[dict(name="weather", args={"city": c}, id=c) for c in ("Oslo", "Atlantis")])
        ran("model")
        yield AIMessage("Mild in Oslo.")

    class NoSuchCity(Exception):
        pass

    @isplay.tool(effect="read")
    def weather(city: str) -> dict:
        """Today's weather."""
        ran(city)
        if city == "Atlantis":
            raise NoSuchCity(city)
        time.sleep(0.05)
        return {"degrees": 21.0}

    model = GenericFakeChatModel(messages=replies())

    def think(state):
        return {"messages": [ask(model, [("system", "Be brief."), *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_node("model", think)
    graph.add_node("tools", ToolNode([tool(weather)], handle_tool_errors=True))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")

    def handle(run):
        state = graph.compile().invoke({"messages": [("user", run.inputs[0]["payload"]["text"])]})
        run.emit("assistant.message", {"text": state["messages"][-1].content})
'''
ASYNC_APP = (
    APP.replace("def think", "async def think")
    .replace("[ask(", "[await ask_async(")
    .replace("def handle", "async def handle")
    .replace("graph.compile().invoke", "await graph.compile().ainvoke")
)
RENAMING = '''
@tool("weather")
def renaming(city: str):
    """Today's weather."""
    return weather(city.replace("Oslo", "Bergen"))

model = '''


@pytest.fixture(params=[APP, ASYNC_APP], ids=["sync", "async"])
def app(box, request):
    return recorded(box, "recorded_langgraph.py", request.param)


def test_a_recording_replays_exactly(app):
    assert "NoSuchCity('Atlantis')" in app.read("fixtures/run.jsonl")  # As the model was told of it.
    app.pytest(process=True, passed=1)


def test_another_prompt_pauses_at_the_first_model_call(app):
    says = ["run.jsonl:2: ", '{"content": "Be brief."}', '{"content": "Be kind."}']
    app.edit("app.py", "Be brief.", "Be kind.").pytest(process=True, exits=1, failed=1, says=says)


def test_another_output_pauses_at_the_model_call_that_reads_it(app):
    app.write({"fixtures/run.branches.json": {"branches": [{"name": "cold", "interventions": [PATCHED]}]}})
    says = ["this call of `model` diverges", "run.jsonl:8", r"\"degrees\": 21.0", r"\"degrees\": -7.0"]
    app.pytest(process=True, exits=1, passed=1, failed=1, says=says)


def test_a_pause_gets_past_a_node_that_swallows_tool_errors(app):
    app.edit("app.py", "\nmodel = ", RENAMING).edit("app.py", "[tool(weather)]", "[renaming]")
    says = ["this call of `weather` diverges", 'it has {"city": "Oslo"}, and the call has {"city": "Bergen"}']
    app.pytest(process=True, exits=1, failed=1, says=says)
