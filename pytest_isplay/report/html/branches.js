// A branch beside its base. Whatever rests on a tool fixture is marked, since it isn't equal evidence.

const ENDINGS = { ok: "ran to its end", paused: "paused", error: "stopped on an error" };

const replaysOf = (detail) =>
  detail.checks.flatMap((check) => whole(check.evidence?.replays).map((replay) => ({ check, replay })));
const replayName = (replay) => replay.id.split("::").at(-1);
const branchRoute = (entry, replay) => route(entry, { view: "branches", branch: replayName(replay) });

function branchesView(entry, detail, address) {
  const replays = replaysOf(detail);
  const chosen = address.branch
    ? replays.find(({ replay }) => replayName(replay) === address.branch)
    : (replays.find(({ check }) => check.status === "failed") ?? replays[0]);
  const link = (one, at) =>
    el(
      "a",
      { href: branchRoute(entry, one.replay), id: `replay-${at}`, "aria-current": one === chosen && "true" },
      symbol(one.check.status),
      replayName(one.replay),
    );
  return [
    el("div.choices", replays.map(link)),
    chosen ? replayView(entry, detail.walkthrough, chosen) : unknown("branch", address.branch),
  ];
}

/** Both sides go by the base's lines, as the timeline does. Where the page lacks a line, its head is given. */
function baseLine(entry, walk, head) {
  const step = walk?.steps.find((step) => step.head === head);
  return step ? lineName(entry, step) : `head ${head}`;
}

function replayView(entry, walk, { check, replay }) {
  const { analysis, first_divergence: divergence } = replay;
  const lineAt = (head) => baseLine(entry, walk, head);
  const parting = divergence && (divergence.base ? `at ${lineAt(divergence.base.head)}` : "after the base's last line");
  // The analysis counts events from 0, which nothing else on this page does.
  const byLine = (text) =>
    divergence ? text.replace(new RegExp(`at step ${divergence.step}\\b`), () => parting) : text;
  const { first_divergence_step: _, ...metrics } = replay.metrics ?? {};
  const [top] = analysis.effects;
  const field = (name, ...content) => content.flat().some(Boolean) && [el("dt", name), el("dd", content)];
  const lines = (items, render) => whole(items).map((item) => el("div", render(item)));
  const figure = ([name, value]) => el("span.figure", words(name), el("b", Number(value.toFixed(3))));
  return [
    el(
      "dl",
      field(
        "Check",
        tag(check.status, check.status),
        check.status === "failed" && [
          `${whole(check.problems)[0]?.cause ?? check.note} `,
          el("a", { href: checkRoute(entry, check.name) }, "See the failure"),
        ],
      ),
      field("Replay", ENDINGS[replay.status], replay.comparability && `: ${words(replay.comparability)}`),
      field("Policy", replay.policy, replay.checkpoint > 0 && `, after ${lineAt(replay.checkpoint)}`),
      field(
        "Interventions",
        lines(replay.interventions, (one) => interventionText(one, lineAt)),
      ),
      field("First divergence", parting ?? "none"),
      field(
        "Waits for",
        lines(replay.requirements, (one) => [el("code", `${one.toolName} ${show(one.args)}`), `: ${one.reason}`]),
      ),
    ),
    replay.fallback && notice("Fallback: this replay has no events of its own, so both sides show the base's."),
    comparison(walk, replay, lineAt),
    Object.values(replay.events_left_out).some(Boolean) &&
      notice("Abridged to the events around the first divergence. `isplay replay events --full` shows all."),
    section("What differs in the end", outcomeDiffs(replay)),
    el(
      "dl",
      field("Metrics", Object.entries(metrics).map(figure)),
      field(
        "Tool fixtures",
        lines(replay.tool_fixtures, (one) => within(entry, citation(one))),
      ),
      field("Top effect", top && `${words(top.type)}: ${words(top.status)}${top.conditional ? ", conditional" : ""}`),
      field(
        "Labels",
        analysis.labels.map((label) => tag("skipped", words(label))),
        `validity ${analysis.score}`,
      ),
      field(
        "Notes",
        analysis.notes.map((note) => el("div", byLine(note))),
      ),
      field("Conclusion", byLine(analysis.conclusion)),
    ),
  ];
}

function interventionText({ id, action, head, kind, value }, lineAt) {
  const target = head ? ` ${action === "insert" ? "before " : ""}${lineAt(head)}${kind ? ` (${kind})` : ""} ` : " ";
  return [tag("accent", id), action, target, value !== true && el("code", show(value))];
}

const citation = ({ file, provenance, author, source }) =>
  `${file} (${provenance}, author ${author ?? "not given"}, source ${source ?? "not given"})`;

/** Pairs of events, lined up by the differences that were found between the two traces. */
function aligned(replay) {
  const diffs = whole(replay.diffs).filter((diff) => diff.kind === "trace");
  const steps = (change, side) =>
    new Set(diffs.filter((diff) => diff.change === change).map((diff) => diff[side].step));
  const [removed, added, changed] = [steps("removed", "base"), steps("added", "branch"), steps("changed", "base")];
  const [base, branch, pairs] = [whole(replay.base_events), whole(replay.events), []];
  while (base.length > 0 || branch.length > 0) {
    if (branch.length === 0 || removed.has(base[0]?.step)) pairs.push(["removed", base.shift(), null]);
    else if (base.length === 0 || added.has(branch[0].step)) pairs.push(["added", null, branch.shift()]);
    else pairs.push([changed.has(base[0].step) ? "altered" : "same", base.shift(), branch.shift()]);
  }
  return pairs;
}

function comparison(walk, replay, lineAt) {
  const baseHeads = new Map(
    whole(replay.events)
      .filter((one) => one.observation)
      .map((one) => [one.head, one.base_head]),
  );
  // A call that is made with other arguments has no line of its own, but stands in the place of one.
  const branchLine = (base, branch) => {
    const head = replay.fallback
      ? branch.head
      : (baseHeads.get(branch.head) ?? (base?.name === branch.name && base.head));
    return head ? lineAt(head) : "new";
  };
  const pairs = aligned(replay);
  const lastReached = pairs.findLastIndex(([, , branch]) => branch);
  const isCut = replay.events_left_out.events > 0 || replay.events_left_out.base_events > 0;
  const signs = { same: "", altered: "≠", added: "+", removed: "−" };
  const row = ([change, base, branch], at) => {
    const beyond = at > lastReached && (replay.status !== "ok" || isCut);
    return el(
      `tr.${beyond ? "same" : change}`,
      base ? eventCell(walk, base, lineAt(base.head)) : el("td.absent", "not in the base"),
      el("td.sign", { "aria-label": beyond ? null : change }, !beyond && signs[change]),
      branch
        ? eventCell(walk, branch, branchLine(base, branch))
        : el("td.absent", !beyond ? "not in the branch" : isCut ? "left out" : "not reached"),
    );
  };
  const heading = el("tr", el("th", "Base"), el("th.sign", { "aria-label": "Difference" }), el("th", "Branch"));
  return el("table.comparison", el("thead", heading), el("tbody", pairs.map(row)));
}

function eventCell(walk, event, line) {
  const { tool_fixture: fixture, observation, effect } = event;
  const payload = effect ? effect.args : (observation.payload ?? observation);
  return el(
    fixture ? "td.backed" : "td",
    el("span.head", line),
    el("b", event.name),
    walk && (effect ? classTag(walk, effect.tool) : lineTags(walk, event.name.split(":")[0], payload)),
    (event.interventions ?? []).map((id) => tag("accent", id)),
    fixture && el("span.tag.incomplete", { title: citation(fixture) }, `tool fixture: ${words(fixture.provenance)}`),
    el("code", show(payload)),
  );
}

function outcomeDiffs(replay) {
  const rows = whole(replay.diffs).flatMap((diff) => {
    if (diff.kind === "causal") {
      const causes = [...diff.interventions, ...diff.tool_fixtures.map((file) => `the tool fixture ${file}`)];
      return causes.length > 0
        ? [el("li.caused", el("code", diff.fact), el("span.note", `${diff.change} through ${causes.join(", ")}`))]
        : [];
    }
    const sides = ["state", "output"].includes(diff.kind) ? Object.entries({ base: "removed", branch: "added" }) : [];
    return sides.map(
      ([side, tone]) => side in diff && el(`li.${tone}`, el("code", `${diff.section} ${show(diff[side])}`)),
    );
  });
  const skipped = Object.entries(replay.diffs_skipped).map(
    ([kind, reason]) => `No ${kind} differences are given: ${reason}.`,
  );
  const isCut = cuts(replay.diffs).length > 0 || Object.keys(replay.diffs_left_out).length > 0;
  return [
    rows.some(Boolean) && el("ul.rows", rows),
    isCut && notice("Abridged. `isplay replay diff --full` shows every difference."),
    replay.status === "ok" && skipped.map((text) => el("p.note", text)),
  ].flat();
}
