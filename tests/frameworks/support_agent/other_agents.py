"""The same agent on Gemini, pydantic-ai and LangGraph, as their manuals would have it."""

from shop_tools import SYSTEM, TOOLS, URL


def gemini(text, stream=False):
    from google import genai

    with genai.Client(api_key="dummy", http_options={"base_url": URL}) as client:
        config = {"system_instruction": SYSTEM, "tools": list(TOOLS.values())}
        request = {"model": "gemini-mock", "contents": text, "config": config}
        if stream:
            return list(client.models.generate_content_stream(**request))[-1].text
        return client.models.generate_content(**request).text


def gemini_streaming(text):
    return gemini(text, stream=True)


async def pydantic_ai(text):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("gpt-mock", provider=OpenAIProvider(base_url=URL + "/v1", api_key="dummy"))
    async with Agent(model, instructions=SYSTEM, tools=list(TOOLS.values())) as agent:
        return (await agent.run(text)).output


def langgraph(text):
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    model = ChatOpenAI(model="gpt-5", base_url=URL + "/v1", api_key="dummy").bind_tools(list(TOOLS.values()))
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(list(TOOLS.values())))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile().invoke({"messages": [("system", SYSTEM), ("user", text)]})["messages"][-1].content
