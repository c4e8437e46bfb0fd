from contextlib import asynccontextmanager

from pydantic import TypeAdapter
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.models import CompletedStreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

import pytest_isplay as isplay

RESPONSE = TypeAdapter(ModelResponse)


def question(model, messages, model_settings, model_request_parameters):
    dumped = ModelMessagesTypeAdapter.dump_python(messages, mode="json")
    parts = [part for message in dumped for part in message["parts"]]
    tools = [*model_request_parameters.function_tools, *model_request_parameters.output_tools]
    return {
        "instructions": dumped[-1].get("instructions"),
        "parts": [
            {key: part[key] for key in ("part_kind", "tool_name", "args", "content") if key in part} for part in parts
        ],
        "tools": {tool.name: [tool.description, tool.parameters_json_schema] for tool in tools},
        "model": model.model_name,
    }


class Recorded(WrapperModel):
    @isplay.tool(
        name="model",
        effect="model",
        key=question,
        encode=lambda response: RESPONSE.dump_python(response, mode="json"),
        decode=RESPONSE.validate_python,
    )
    async def request(self, messages, model_settings, model_request_parameters):
        return await super().request(messages, model_settings, model_request_parameters)

    @asynccontextmanager
    async def request_stream(self, messages, model_settings, model_request_parameters, run_context=None):
        response = await self.request(messages, model_settings, model_request_parameters)
        yield CompletedStreamedResponse(response, model_request_parameters=model_request_parameters, replay_events=True)
