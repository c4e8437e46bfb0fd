// A fixture's checks, failures first.

const STATUSES = ["failed", "passed", "skipped"];

function checksView(entry, detail) {
  const checks = STATUSES.flatMap((status) => detail.checks.filter((check) => check.status === status));
  return [
    entry.left_out.includes("evidence") &&
      notice("Abridged: only the first line of each result fitted in this page. The bundle holds them whole."),
    checks.map((check) => checkCard(entry, detail, check)),
  ];
}

function checkCard(entry, detail, check) {
  const step = detail.walkthrough?.steps.find((step) => step.line === check.line);
  const isBranch = Array.isArray(check.evidence?.replays);
  const label = check.code ?? check.reason;
  return el(
    `article.check.${check.status}`,
    el(
      "header",
      symbol(check.status),
      el("h3", check.name),
      label && tag(check.status, words(label)),
      el("span.note", check.note),
      step && el("a", { href: route(entry, "timeline", step.head) }, `Go to line ${step.line}`),
      isBranch && el("a", { href: route(entry, "branches", branchIndex(detail, check)) }, "Compare with the base"),
      check.evidence && !isBranch && folded("Evidence", () => el("pre", show(check.evidence, ""))),
    ),
    whole(check.problems).map(problemView),
    [...cuts(check.problems), ...(check.hints ?? [])].map((hint) => el("p.note", hint)),
    (check.written ?? []).map((file) => el("p.note", `Bless wrote ${file}.`)),
  );
}

/** It keeps its margin when it wraps. */
function detailLine(text) {
  const margin = text.length - text.trimStart().length;
  const tone = text.match(/^\s*(missing|unexpected|changed) /)?.[1] ?? (margin > 4 ? "reason" : "plain");
  const line = el(`span.${tone}`, text.trimStart() || " ");
  line.style.setProperty("--margin", `${margin}ch`);
  return line;
}

function problemView(problem) {
  const lines = problem.details.flatMap((text) => text.split("\n")).map(detailLine);
  return el(
    "div.problem",
    el("p", problem.file && el("code.place", place(problem.file, problem.line)), el("strong", problem.cause)),
    lines.length > 0 && el("pre", lines),
    problem.remedy && el("p", problem.remedy),
    problem.command.length > 0 && command(...problem.command),
  );
}
