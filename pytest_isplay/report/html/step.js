// One step of a timeline: what it changed, and all that holds after it.

function stepView(entry, walk, at, factButton) {
  const step = walk.steps[at];
  const rows = (tone, items, render) =>
    items?.length > 0 &&
    el(
      `ul.rows.${tone}`,
      items.map((item) => el("li", render(item))),
    );
  const provable = (fact) => (typeof fact === "string" ? fact : factButton(fact));
  const described = (render) => (item) => el("code", typeof item === "string" ? item : render(item));
  const side = (change, key) => (key in change ? show(change[key]) : "nothing");
  const changes = [
    section("Rejected by", rows("broken", step.broken ?? step.violations.map(({ name }) => name), provable)),
    step.fault && el("p", step.fault),
    section(
      "Changed",
      rows("removed", step.removed, described()),
      rows("added", step.added, provable),
      rows(
        "altered",
        step.changes,
        described((one) => `${one.path}: ${side(one, "before")} → ${side(one, "after")}`),
      ),
    ),
    section("Contradictions", rows("broken", step.contradictions, described())),
    section(
      "Effects opened",
      rows("opened", step.effects, (one) =>
        el("div", described(() => `${one.tool} ${show(one.args)} `)(one), classTag(walk, one.tool)),
      ),
    ),
    section("Output", (step.output ?? null) !== null && el("pre", show(step.output, ""))),
  ];
  return [
    el(
      "header",
      el("h3", step.kind),
      lineTags(walk, step.kind, step.payload),
      el("span.note", `line ${step.line}, head ${step.head}`),
      step.included && el("span.note", `from ${within(entry, step.included)}`),
      Object.entries(step.envelope).map(([key, value]) => el("span.note", `${key} ${show(value)}`)),
    ),
    el("pre.payload", show(step.payload, "")),
    !step.as_declared && el("p.notice.failed", "That isn't what this line's `rejected_by` declares."),
    step.stopped
      ? el("p.note", "The replay stopped in this line. The failed check says why.")
      : [
          changes.some(Boolean) ? changes : el("p.note", "Nothing changed."),
          step.added ? factsView(walk, at, factButton) : stateView(walk.states, step.head),
        ],
  ];
}

/** Each fact with the step at which it came, or null if some of the changes so far were left out. */
function holdingAt(walk, at) {
  const steps = walk.steps.slice(0, at + 1);
  const isCut = (step, index) =>
    step.head !== index + 1 || cuts(step.added).length > 0 || step.removed?.length > MOST_ITEMS;
  if (cuts(walk.start).length > 0 || steps.some(isCut)) return null;
  const holding = walk.start.map((fact) => [fact, null]);
  for (const step of steps) {
    for (const text of step.removed ?? []) {
      const gone = holding.findIndex(([fact]) => fact.fact === text);
      if (gone >= 0) holding.splice(gone, 1);
    }
    holding.push(...(step.added ?? []).map((fact) => [fact, step]));
  }
  return holding.sort(([left], [right]) => (left.fact < right.fact ? -1 : 1));
}

function provableAt(walk, at) {
  const step = walk.steps[at];
  return [...[...whole(step.broken), ...whole(step.added)].map((fact) => [fact, step]), ...(holdingAt(walk, at) ?? [])];
}

function factsView(walk, at, factButton) {
  const holding = holdingAt(walk, at);
  const since = (step) => (step ? `since line ${step.line}` : "given");
  const row = ([fact, step]) => el("li", factButton(fact), el("span.note", since(step)));
  const body = () => {
    if (!holding) return notice("Abridged: some of the changes before this line were left out.");
    return holding.length > 0 ? el("ul.rows", holding.map(row)) : el("p.note", "None.");
  };
  return folded(["Every fact after this line", holding && ` (${number(holding.length)})`], body, "whole step");
}

/** In `states`, `[n]` stands for the list or object `parts[n]`, which several steps may share. */
function stateView({ at, parts }, head) {
  const expanded = (value) => {
    if (!Array.isArray(value)) return value;
    const part = parts[value[0]];
    if (Array.isArray(part)) return part.map(expanded);
    return Object.fromEntries(Object.entries(part).map(([key, item]) => [key, expanded(item)]));
  };
  const body = () =>
    head in at
      ? el("pre.state", show(expanded(at[head]), ""))
      : notice("Abridged: the states are large, so only those nearest to a failure, or to the end, are in this page.");
  return folded("The whole state after this line", body, "whole step");
}
