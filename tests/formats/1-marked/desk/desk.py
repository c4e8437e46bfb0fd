import json, os, urllib.request

PROMPT = "Be helpful."

def post(path, **body):
    with urllib.request.urlopen(os.environ["DESK_URL"] + path, json.dumps(body).encode()) as response:
        return json.load(response)

def lookup(order):
    return {"note": "it arrived broken"}

def refund(cents):
    return post("/refund", cents=cents)

def answer(text):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
    while True:
        reply = post("/v1/chat/completions", model="m", messages=messages)["choices"][0]["message"]
        if "tool_calls" not in reply:
            return reply["content"]
        [call] = reply["tool_calls"]
        try:
            result = globals()[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
        except BaseException:
            result = "error"
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}]
