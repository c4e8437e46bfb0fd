// An agent's run as a conversation.

const SPEAKERS = { user: "User", system: "System prompt", agent: "Agent", model: "Model", tool: "Tool" };
const LONGEST_UNFOLDED = 600;

const tokens = ({ input_tokens: read, output_tokens: written }) =>
  read + written > 0 ? `${number(read)} tokens in, ${number(written)} out` : "no token count";

function conversationView(entry, { walkthrough: walk, checks }) {
  const talk = walk.conversation;
  const total = talk.usage.input_tokens + talk.usage.output_tokens;
  const steps = new Map(walk.steps.map((step) => [step.head, step]));
  const stepsOf = ({ heads }) => heads.map((head) => steps.get(head));
  const turn = (turn) => turnView(entry, walk, turn, stepsOf(turn)[0], failedAt(walk, checks, stepsOf(turn)));
  return [
    el(
      "p.usage",
      talk.model_calls > 0 && el("b", counted(talk.model_calls, "model call")),
      el("b", counted(talk.tool_calls, "tool call")),
      total > 0 && el("span", el("b", counted(total, "token")), el("span.note", ` (${tokens(talk.usage)})`)),
    ),
    mutatingView(entry, walk, steps),
    el("ol.conversation", talk.turns.map(turn)),
    talk.is_cut &&
      notice(`Abridged to the first ${counted(talk.turns.length, "turn")}. The totals are of the whole run.`),
  ];
}

/** Whether it refunded, before anything else. */
function mutatingView(entry, walk, steps) {
  const { mutating, mutating_calls: count, unrecorded } = walk.conversation;
  const row = (call) =>
    el(
      "li",
      el(
        "div.marks",
        el("code.tool", call.tool),
        classTag(walk, call.tool),
        answerTags(walk, call),
        lineLink(entry, steps.get(call.heads[0])),
      ),
      bodyView(call.args),
    );
  const stubbed = mutating.filter((call) => call.stub).length;
  return el(
    "div.effects",
    el(
      "p",
      el(
        "b",
        count > 0 ? `${counted(count, "recorded call")} may change the world.` : "No recorded call changes the world.",
      ),
    ),
    el("ul", firstFew(`mutating ${entry.path}`, mutating, row)),
    count > mutating.length && el("p.note", `Abridged to the first ${number(mutating.length)}.`),
    count > 0 &&
      el("p.note", stubbed > 0 && "Where a stub answered, the call wasn't made. ", "No replay makes any of them."),
    unrecorded.length > 0 &&
      el(
        "p.note.unrecorded",
        "The model also asked for ",
        unrecorded.map((name, at) => [at > 0 && ", ", el("code", name)]),
        ". Of such a tool, only the requests and wrapped calls that it made are recorded.",
      ),
  );
}

function turnView(entry, walk, turn, step, failed) {
  const name = turn.tool ?? turn.model ?? (!/^(user|assistant)\.message$/.test(turn.kind) && turn.kind);
  const speaker = turn.role === "user" && name ? "Input" : SPEAKERS[turn.role];
  const long = (label, text, build) =>
    text.length > LONGEST_UNFOLDED ? folded(`${label}: ${text.slice(0, 80)} …`, () => build(text)) : build(text);
  const data = (label, value) =>
    long(label, show(value, ""), (text) => el("div.datum", el("span.note", label), el("pre", text)));
  const speech = (text) => el("p.speech", text);
  const asked = (call) => el("li", el("code", call?.name ? `${call.name} ${show(call.args ?? {})}` : show(call)));
  const isRecorded = "args" in turn;
  // Of a tool that isn't recorded, only a stated class is known. Its requests have their own turns.
  const mark = (isRecorded || classOf(walk, turn.tool) !== "unknown") && classTag(walk, turn.tool);
  return el(
    `li.turn.by-${turn.role}${mark ? ".mutating" : ""}`,
    el(
      "header",
      el("b", speaker),
      name && el("code", typeof name === "string" ? name : show(name)),
      mark,
      answerTags(walk, isRecorded ? turn : { status: turn.status }),
      failedTags(entry, failed),
      turn.role === "tool" && !isRecorded && el("span.note", "not recorded: as told to the model"),
      turn.usage && el("span.note.tokens", tokens(turn.usage)),
      lineLink(entry, step),
    ),
    turn.text && (turn.role === "system" ? long("Text", turn.text, speech) : speech(turn.text)),
    turn.asks?.length > 0 && el("ul.rows.opened", turn.asks.map(asked)),
    isRecorded && data("args", turn.args),
    (turn.value ?? null) !== null && data(turn.role === "tool" ? "result" : "data", turn.value),
  );
}
