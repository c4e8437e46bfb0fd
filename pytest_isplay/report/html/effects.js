// The marks of a call that may change the world.

const HARMLESS_CLASSES = ["none", "read", "model"];

const classOf = (walk, tool) => walk.classes.find(([name]) => name === tool)?.[1] ?? "unknown";
const mutates = (walk, tool) => typeof tool === "string" && !HARMLESS_CLASSES.includes(classOf(walk, tool));

/** Nothing for a harmless tool. */
function classTag(walk, tool) {
  if (!mutates(walk, tool)) return null;
  const name = classOf(walk, tool);
  return tag("mutating", name === "unknown" ? "may change the world: no class" : `changes the world: ${name}`);
}

/** The mark of a stub is all that a recording tells of where a result came from. */
function answerTags(walk, { tool, status, stub }) {
  const hasResult = status !== "unknown";
  return [
    stub ? tag("accent", "a stub answered") : hasResult && mutates(walk, tool) && tag("skipped", "no stub"),
    status && status !== "ok" && tag("incomplete", hasResult ? words(status) : "no result"),
  ];
}

/** For a `tool.call` or a `tool.result`. */
function lineTags(walk, kind, payload) {
  if (kind === "tool.call") return classTag(walk, payload?.tool);
  return kind === "tool.result" && payload?.stub === true && tag("accent", "a stub answered");
}
