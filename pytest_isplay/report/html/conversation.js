// An agent's run as a conversation.

const SPEAKERS = { user: "User", system: "System prompt", agent: "Agent", model: "Model", tool: "Tool" };
const LONGEST_UNFOLDED = 600;

const tokens = ({ input_tokens: read, output_tokens: written }) =>
  read + written > 0 ? `${number(read)} tokens in, ${number(written)} out` : "no token count";

function conversationView(entry, { walkthrough: walk, checks }) {
  const talk = walk.conversation;
  const total = talk.usage.input_tokens + talk.usage.output_tokens;
  const steps = new Map(walk.steps.map((step) => [step.head, step]));
  const turn = (turn) => {
    const lines = turn.heads.map((head) => steps.get(head)?.line);
    const failed = checks.filter((check) => check.status === "failed" && check.line && lines.includes(check.line));
    return turnView(entry, turn, steps.get(turn.heads[0]), failed);
  };
  return [
    el(
      "p.usage",
      talk.model_calls > 0 && el("b", counted(talk.model_calls, "model call")),
      el("b", counted(talk.tool_calls, "tool call")),
      total > 0 && el("span", el("b", counted(total, "token")), el("span.note", ` (${tokens(talk.usage)})`)),
    ),
    el("ol.conversation", talk.turns.map(turn)),
    talk.is_cut &&
      notice(`Abridged to the first ${counted(talk.turns.length, "turn")}. The totals are of the whole run.`),
  ];
}

function turnView(entry, turn, step, failed) {
  const name = turn.tool ?? turn.model ?? (!/^(user|assistant)\.message$/.test(turn.kind) && turn.kind);
  const speaker = turn.role === "user" && name ? "Input" : SPEAKERS[turn.role];
  const long = (label, text, build) =>
    text.length > LONGEST_UNFOLDED ? folded(`${label}: ${text.slice(0, 80)} …`, () => build(text)) : build(text);
  const data = (label, value) =>
    long(label, show(value, ""), (text) => el("div.datum", el("span.note", label), el("pre", text)));
  const speech = (text) => el("p.speech", text);
  const asked = (call) => el("li", el("code", call?.name ? `${call.name} ${show(call.args ?? {})}` : show(call)));
  return el(
    `li.turn.by-${turn.role}`,
    el(
      "header",
      el("b", speaker),
      name && el("code", typeof name === "string" ? name : show(name)),
      turn.status &&
        turn.status !== "ok" &&
        tag("incomplete", turn.status === "unknown" ? "no result" : words(turn.status)),
      failed.map((check) => el("a.tag.failed", { href: checkRoute(entry, check.name) }, `${check.name} failed here`)),
      turn.role === "tool" && !("args" in turn) && el("span.note", "not recorded: as told to the model"),
      turn.usage && el("span.note.tokens", tokens(turn.usage)),
      step && el("a.note.line", { href: route(entry, stepParts(step)) }, `line ${step.line}`),
    ),
    turn.text && (turn.role === "system" ? long("Text", turn.text, speech) : speech(turn.text)),
    turn.asks?.length > 0 && el("ul.rows.opened", turn.asks.map(asked)),
    "args" in turn && data("args", turn.args),
    (turn.value ?? null) !== null && data(turn.role === "tool" ? "result" : "data", turn.value),
  );
}
