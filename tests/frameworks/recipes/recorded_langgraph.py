from langchain_core.messages import convert_to_messages, message_to_dict, messages_from_dict

import pytest_isplay as isplay


def question(model, messages):
    return {
        "messages": [
            {
                "role": message.type,
                "content": message.content,
                "calls": [[call["name"], call["args"]] for call in getattr(message, "tool_calls", ())],
            }
            for message in convert_to_messages(messages)
        ],
        "bound": getattr(model, "kwargs", {}),  # What `bind_tools` added.
    }


recorded = isplay.tool(
    name="model",
    effect="model",
    key=question,
    encode=message_to_dict,
    decode=lambda message: messages_from_dict([message])[0],
)


@recorded
def ask(model, messages):
    return model.invoke(messages)


@recorded
async def ask_async(model, messages):
    return await model.ainvoke(messages)
