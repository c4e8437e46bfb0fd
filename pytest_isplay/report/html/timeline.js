// A timeline to step through, by line, with the proof of any fact below it.

function timelineView(entry, detail) {
  const walk = detail.walkthrough;
  if (!walk) {
    const why = entry.status === "skipped" ? "No check replayed it." : "Abridged: it was left out of this page.";
    return [
      notice(why, " For a report of this fixture alone:"),
      command("isplay", "test", entry.path, "--report=one.html"),
    ];
  }
  const { error, steps } = walk;
  const stopped = stopNotice(entry, walk);
  if (steps.length === 0) return stopped;

  const failed = detail.checks.filter((check) => check.status === "failed");
  const blamed = new Set(failed.map((check) => blamedStep(walk, check)));
  const isBlamed = (step) => blamed.has(step) || step.stopped || !step.as_declared;
  const go = (at, byKey) => steps[at] && navigate(route(entry, stepParts(steps[at])), byKey);
  const buttons = steps.map((step, at) => stepButton(walk, step, isBlamed(step), () => go(at)));
  const previous = el("button", { click: () => go(current - 1), "aria-keyshortcuts": "ArrowLeft" }, "← Previous");
  const next = el("button", { click: () => go(current + 1), "aria-keyshortcuts": "ArrowRight" }, "Next →");
  const position = el("span.position", { "aria-live": "polite" });
  const [missing, panel, proof] = [el("div"), el("div.changes"), el("section.proof")];
  const stepList = el(
    "ol.steps",
    steps.map((_, at) => [gapBefore(steps, at), el("li", buttons[at])]),
  );
  let current = null;

  function follow({ line, head, proof: fact }) {
    const asked = steps.findIndex((step) => `${step.line}` === line && (!head || `${step.head}` === head));
    const at = asked >= 0 ? asked : Math.max(steps.findIndex(isBlamed), 0);
    const found = fact && asked >= 0 && provableAt(walk, at).find(([one]) => one.fact === fact);
    fill(missing, line && asked < 0 ? unknown("step at line", line) : fact && !found && unknown("proof of", fact));
    if (at !== current) showStep(at);
    for (const button of panel.querySelectorAll(".fact")) button.ariaPressed = button.dataset.fact === fact;
    fill(proof, found && proofView(entry, walk, ...found));
    proof.querySelector(".picture")?.arrange(); // Only on the page can it tell what fits.
    if (found) proof.scrollIntoView({ block: "nearest" });
  }

  function showStep(at) {
    const step = steps[(current = at)];
    const hadFocus = buttons.includes(document.activeElement) || panel.contains(document.activeElement);
    buttons.forEach((button, other) => {
      button.ariaCurrent = other === at ? "step" : null;
      button.tabIndex = other === at ? 0 : -1;
    });
    previous.ariaDisabled = at === 0;
    next.ariaDisabled = at === steps.length - 1;
    fill(position, el("b", `Line ${step.line}`), ` step ${number(step.head)} of ${number(walk.observations)}`);
    fill(panel, stepView(entry, walk, at, factButton));
    if (hadFocus) buttons[at].focus({ preventScroll: true });
    reveal(buttons[at], stepList);
    if (panel.getBoundingClientRect().top < 0) panel.parentNode.scrollIntoView();
  }

  function factButton({ fact }) {
    const isOpen = () => readAddress().proof === fact;
    const click = () => navigate(route(entry, { ...stepParts(steps[current]), proof: !isOpen() && fact }));
    return el(
      "button.fact",
      { click, "aria-pressed": `${isOpen()}`, "data-fact": fact, title: "Show its proof" },
      fact,
    );
  }

  function keydown(event) {
    const moves = { ArrowLeft: current - 1, ArrowRight: current + 1 };
    if (buttons.includes(event.target))
      Object.assign(moves, { ArrowUp: current - 1, ArrowDown: current + 1, Home: 0, End: buttons.length - 1 });
    if (!(event.key in moves) || event.target.closest("input")) return;
    event.preventDefault();
    go(moves[event.key], true);
  }

  Object.assign(view, { keys: keydown, follow });
  return [
    missing,
    stopped,
    !error &&
      steps.length < walk.observations &&
      notice(
        `Abridged to ${number(steps.length)} of ${counted(walk.observations, "step")}. \`isplay replay\` shows all.`,
      ),
    el("div.stepper", el("div.rail", el("div.controls", previous, position, next), stepList), panel),
    proof,
  ];
}

function stopNotice(entry, { error }) {
  const where = error?.file ? `${place(within(entry, error.file), error.line)}: ` : "";
  return error && el("p.notice.failed", `The replay stopped. ${where}${error.cause}`);
}

function gapBefore(steps, at) {
  const gap = steps[at].head - (steps[at - 1]?.head ?? 0) - 1;
  return gap > 0 && el("li.gap", `${counted(gap, "step")} left out`);
}

function stepButton(walk, step, blamed, click) {
  const count = (step.added?.length ?? 0) + (step.removed?.length ?? 0) + step.changes.length;
  return el(
    blamed ? "button.step.blamed" : "button.step",
    { click },
    el("span.head", { title: `Line ${step.line}` }, step.line),
    el("span.kind", step.kind),
    blamed && symbol("failed"),
    step.violations.length > 0 && tag("incomplete", "rejected"),
    step.kind === "tool.call" && mutates(walk, step.payload?.tool) && tag("mutating", "mutating"),
    step.effects?.length > 0 && tag("accent", "effect"),
    count > 0 && el("span.count", { title: counted(count, "change") }, `±${count}`),
  );
}

/** `step` is where the fact came. There is none for what the rules give before any line. */
function proofView(entry, walk, fact, step) {
  const hrefOf = (head) => {
    const cited = walk.steps.find((one) => one.head === head);
    return cited && route(entry, stepParts(cited));
  };
  return [
    el("h3", step ? `Proof at line ${step.line}` : "Proof before any line"),
    walk.nodes[fact.proof]
      ? proofPicture(walk.nodes, fact.proof, (node) => proofCard(entry, node, hrefOf))
      : [
          notice("Abridged: this proof was left out of the page. To see it:"),
          command("isplay", "explain", entry.path, fact.fact, `--head=${step?.head ?? 0}`),
        ],
  ];
}
