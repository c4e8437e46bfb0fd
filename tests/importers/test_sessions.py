"""The session files of Claude Code and Codex."""


def turn(role, uuid, content, session="s1", message=(), **marks):
    said = {"role": role, "content": content, **dict(message)}
    return {"type": role, "uuid": uuid, "sessionId": session, "message": said, **marks}


def reply(output_tokens):
    usage = {"input_tokens": 3, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 7}
    return {"id": "msg", "model": "m", "usage": usage | {"output_tokens": output_tokens}}


def test_claude_code_counts_a_reply_once_and_only_the_users_own_words(imported):
    call = turn("assistant", "u4", [{"type": "tool_use", "id": "t", "name": "f", "input": {}}], message=reply(9))
    records = [
        {"type": "file-history-snapshot", "messageId": "u1"},
        turn("user", "u1", "Caveat: yes", isMeta=True),
        turn("user", "u2", "Go."),
        turn("assistant", "u3", [{"type": "thinking", "thinking": "Hm."}], message=reply(1)),
        call,
        call,
        turn("user", "u5", "They said yes.", isCompactSummary=True),
        turn("user", "u6", "Resumed.", session="s2", parentUuid="u5"),
        turn("user", "u7", "Another.", session="s3"),
    ]
    log = imported(records, "--model-calls")
    first = [("user", "Go."), ("asks",), ("model", "m", 100, 9), ("call", "f", {}, "t"), ("user", "Resumed.")]
    assert log.runs == [first, [("user", "Another.")]]
    counted = ["file-history-snapshot", "isMeta message", "isCompactSummary message", "thinking", "repeated record"]
    assert log.left_out == dict.fromkeys(counted, 1)


def record(kind, **payload):
    return {"timestamp": "2030-01-31T09:00:00Z", "type": kind, "payload": payload}


def says(role, text):
    return record("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])


def tokens(last, total):
    info = {
        "last_token_usage": {"input_tokens": last, "output_tokens": 1},
        "total_token_usage": {"input_tokens": total},
    }
    return record("event_msg", type="token_count", info=info)


def test_codex_gives_each_reply_its_count_and_each_session_a_run(imported):
    session = [
        record("session_meta", id="s", base_instructions={"text": "Obey."}),
        says("user", "<environment_context>yes</environment_context>"),
        record("turn_context", model="m"),
        says("user", "Go."),
        record("event_msg", type="user_message", message="Go."),
        record("response_item", type="web_search_call", status="completed", action={"query": "q"}),
        record("response_item", type="custom_tool_call", call_id="c", name="apply_patch", input="{}"),
        record("response_item", type="custom_tool_call_output", call_id="c", output="ok"),
        tokens(10, 10),
        tokens(10, 10),
        says("assistant", "Done."),
        tokens(10, 20),
    ]
    log = imported(session * 2, "--model-calls")
    model, search, patch = (
        [("asks",), ("model", "m", 10, 1)],
        ("web_search", {"query": "q"}, "call-6"),
        ("apply_patch", "{}", "c"),
    )
    tools = [("call", *search), ("result", *search, "ok", None), ("call", *patch), ("result", *patch, "ok", "ok")]
    prompts = [("system", "Obey."), ("system", "<environment_context>yes</environment_context>")]
    assert log.runs == [[*prompts, ("user", "Go."), *model, *tools, *model, ("assistant", "Done.")]] * 2
    assert log.left_out == {"turn_context": 2, "event_msg user_message": 2}


def test_what_codex_adds_to_a_turn_is_the_systems(imported):
    added = [
        "<skill>\n<name>a</name>\n</skill>",
        '<hook_prompt id="1">Again.</hook_prompt>',
        "# AGENTS.md instructions",
    ]
    texts = [*added, "<image name=[Image #1]>", "</image>", "<div> is never closed"]
    typed = "<my_task>Go.</my_task>"
    session = [
        record("response_item", role="user", content=[{"type": "input_text", "text": text} for text in texts]),
        says("user", typed),
        record("event_msg", type="user_message", message=typed),
    ]
    assert imported(session).run == [("system", "\n".join(added)), ("user", texts[-1]), ("user", typed)]


def test_a_turn_in_claude_code_is_what_the_user_typed(imported):
    texts = [
        "<command-name>/model</command-name>\n  <command-message>model</command-message>\n"
        "  <command-args>m</command-args>",
        "<local-command-stdout>Set.</local-command-stdout>",
        "<bash-input>ls</bash-input>",
        "<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>",
        "[Request interrupted by user for tool use]",
        "<system-reminder>Hush.</system-reminder>\nWhat is <system-reminder>this</system-reminder>?",
    ]
    records = [turn("user", str(number), text) for number, text in enumerate(texts)]
    records += [
        turn("user", "a", "Search the code.", isSidechain=True),
        turn("assistant", "b", "No response requested.", message={"model": "<synthetic>"}),
    ]
    log = imported(records)
    assert log.run == [("user", "/model m"), ("user", "!ls"), ("user", texts[-1].partition("\n")[2])]
    counted = ["local-command-stdout", "bash-stdout", "bash-stderr", "interruption", "system-reminder"]
    assert log.left_out == dict.fromkeys([*counted, "subagent's prompt", "<synthetic> message"], 1)
    assert imported(records[-2:]).run == [("user", "Search the code.")]
