// A timeline to step through: what each head changed, what holds there, and the proof of any of it.

function timelineView(entry, detail, wanted) {
  const walk = detail.walkthrough;
  if (!walk) {
    const why = entry.status === "skipped" ? "No check replayed it." : "Abridged: it was left out of this page.";
    return [
      notice(why, " For a report of this fixture alone:"),
      command("isplay", "test", entry.path, "--report=one.html"),
    ];
  }
  const stopped = walk.error && el("p.notice.failed", `The replay stopped. ${walk.error}`);
  if (walk.steps.length === 0) return stopped;

  const blamed = new Set(detail.checks.filter((check) => check.status === "failed").map((check) => check.line));
  const isBlamed = (step) => blamed.has(step.line) || !step.as_declared;
  const buttons = walk.steps.map((step, at) => stepButton(step, isBlamed(step), () => go(at)));
  const previous = el("button", { click: () => go(current - 1), "aria-keyshortcuts": "ArrowLeft" }, "← Previous");
  const next = el("button", { click: () => go(current + 1), "aria-keyshortcuts": "ArrowRight" }, "Next →");
  const position = el("span.position", { "aria-live": "polite" });
  const panel = el("div.changes");
  const proof = el("section.proof");
  let current = 0;

  function go(at) {
    if (at < 0 || at >= walk.steps.length) return;
    const step = walk.steps[(current = at)];
    const hadFocus = buttons.includes(document.activeElement);
    buttons.forEach((button, other) => {
      button.ariaCurrent = other === at ? "step" : null;
      button.tabIndex = other === at ? 0 : -1;
    });
    previous.ariaDisabled = at === 0;
    next.ariaDisabled = at === walk.steps.length - 1;
    fill(position, `Head ${number(step.head)} of ${number(walk.observations)}`);
    fill(panel, stepView(walk, at, factButton));
    fill(proof);
    history.replaceState(null, "", route(entry, "timeline", step.head));
    if (hadFocus) buttons[at].focus();
    reveal(buttons[at]);
  }

  function factButton(fact, head) {
    const click = () => {
      panel.querySelectorAll("[aria-pressed]").forEach((other) => (other.ariaPressed = other === button));
      fill(proof, proofView(entry, walk, fact, head));
      const picture = proof.querySelector(".picture");
      if (picture) picture.scrollLeft = (picture.scrollWidth - picture.clientWidth) / 2;
      proof.scrollIntoView({ block: "nearest" });
    };
    const button = el("button.fact", { click, "aria-pressed": "false", title: "Show its proof" }, fact.fact);
    return button;
  }

  function keydown(event) {
    const inList = buttons.includes(event.target);
    const moves = { ArrowLeft: current - 1, ArrowRight: current + 1 };
    if (inList)
      Object.assign(moves, { ArrowUp: current - 1, ArrowDown: current + 1, Home: 0, End: buttons.length - 1 });
    if (!(event.key in moves) || event.target.closest(".picture, input")) return;
    event.preventDefault();
    go(moves[event.key]);
    if (!event.target.isConnected) buttons[current].focus();
  }

  const gap = (step, at) => step.head - (walk.steps[at - 1]?.head ?? 0) - 1;
  const list = walk.steps.map((step, at) => [
    gap(step, at) > 0 && el("li.gap", `${counted(gap(step, at), "step")} left out`),
    el("li", buttons[at]),
  ]);
  const asked = walk.steps.findIndex((step) => step.head === wanted);
  view.keys = keydown;
  view.shown = () => go(asked >= 0 ? asked : Math.max(walk.steps.findIndex(isBlamed), 0));
  return [
    stopped,
    !walk.error &&
      walk.steps.length < walk.observations &&
      notice(
        `Abridged to ${number(walk.steps.length)} of ${counted(walk.observations, "step")}. \`isplay replay\` shows all.`,
      ),
    el("div.stepper", el("div", el("div.controls", previous, position, next), el("ol.steps", list)), panel),
    proof,
  ];
}

/** Scrolls a list, and never the page around it. */
function reveal(button) {
  const list = button.closest("ol");
  const [own, frame] = [button, list].map((node) => node.getBoundingClientRect());
  list.scrollTop += Math.min(own.top - frame.top, 0) + Math.max(own.bottom - frame.bottom, 0);
}

function stepButton(step, blamed, click) {
  const count = (step.added?.length ?? 0) + (step.removed?.length ?? 0) + step.changes.length;
  return el(
    blamed ? "button.step.blamed" : "button.step",
    { click },
    el("span.head", step.head),
    el("span.kind", step.kind),
    blamed && symbol("failed"),
    step.violations.length > 0 && tag("incomplete", "rejected"),
    step.effects?.length > 0 && tag("accent", "effect"),
    count > 0 && el("span.count", { title: counted(count, "change") }, `±${count}`),
  );
}

function stepView(walk, at, factButton) {
  const step = walk.steps[at];
  const rows = (tone, items, render) =>
    items?.length > 0 &&
    el(
      `ul.rows.${tone}`,
      items.map((item) => el("li", render(item))),
    );
  const provable = (fact) => (typeof fact === "string" ? fact : factButton(fact, step.head));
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
      rows(
        "opened",
        step.effects,
        described((one) => `${one.tool} ${show(one.args)}`),
      ),
    ),
    section("Output", (step.output ?? null) !== null && el("pre", show(step.output, ""))),
  ];
  return [
    el(
      "header",
      el("h3", step.kind),
      el("span.note", `line ${step.line}`),
      Object.entries(step.envelope).map(([key, value]) => el("span.note", `${key} ${show(value)}`)),
    ),
    el("pre.payload", show(step.payload, "")),
    !step.as_declared && el("p.notice.failed", "That isn't what this line's `rejected_by` declares."),
    changes.some(Boolean) ? changes : el("p.note", "Nothing changed."),
    step.added && folded("Every fact at this head", () => factsAt(walk, at, factButton)),
  ];
}

function factsAt(walk, at, factButton) {
  const steps = [{ head: 0, added: walk.start, removed: [] }, ...walk.steps.slice(0, at + 1)];
  const isCut = (step, index) => step.head !== index || cuts(step.added).length > 0 || step.removed.length > MOST_ITEMS;
  if (steps.some(isCut)) return notice("Abridged: some of the changes before this head were left out.");
  const holding = [];
  for (const step of steps) {
    for (const text of step.removed) {
      const gone = holding.findIndex(([fact]) => fact.fact === text);
      if (gone >= 0) holding.splice(gone, 1);
    }
    holding.push(...step.added.map((fact) => [fact, step.head]));
  }
  holding.sort(([left], [right]) => (left.fact < right.fact ? -1 : 1));
  const row = ([fact, head]) => el("li", factButton(fact, head), el("span.note", `since ${head}`));
  return holding.length > 0 ? el("ul.rows", holding.map(row)) : el("p.note", "None.");
}

function proofView(entry, walk, fact, head) {
  const hrefOf = (head) => walk.steps.some((step) => step.head === head) && route(entry, "timeline", head);
  return [
    el("h3", `Proof at head ${number(head)}`),
    walk.nodes[fact.proof]
      ? proofPicture(walk.nodes, fact.proof, hrefOf)
      : [
          notice("Abridged: this proof was left out of the page. To see it:"),
          command("isplay", "explain", entry.path, fact.fact, `--head=${head}`),
        ],
  ];
}
