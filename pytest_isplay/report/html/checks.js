// A fixture's checks, failures first.

const STATUSES = ["failed", "passed", "skipped"];

function checksView(entry, detail) {
  const checks = STATUSES.flatMap((status) => detail.checks.filter((check) => check.status === status));
  const cards = checks.map((check) => checkCard(entry, detail, check));
  const missing = el("div");
  view.follow = ({ check: name }) => {
    const wanted = cards[checks.findIndex((check) => check.name === name)];
    fill(missing, name && !wanted && unknown("check", name));
    for (const card of cards) card.ariaCurrent = card === wanted ? "true" : null;
    wanted?.focus({ preventScroll: true });
    if (wanted !== cards[0]) wanted?.scrollIntoView();
  };
  return [
    missing,
    entry.left_out.includes("evidence") &&
      notice("Abridged: only the first line of each result fitted in this page. The bundle holds them whole."),
    cards,
  ];
}

/** The step that a check's failure lies at. The lines that one `#@include` brings are told apart by their places. */
function blamedStep(walk, check) {
  const places = whole(check.problems).map((problem) => place(problem.file, problem.line));
  const isIts = (step) => places.includes(step.included);
  const steps = walk?.steps ?? [];
  return steps.findLast(isIts) ?? steps.find((step) => step.line === check.line);
}

const failedAt = (walk, checks, steps) =>
  checks.filter((check) => check.status === "failed" && steps.includes(blamedStep(walk, check) ?? null));
const failedTags = (entry, checks) =>
  checks.map((check) => el("a.tag.failed", { href: checkRoute(entry, check.name) }, `${check.name} failed here`));

function checkCard(entry, detail, check) {
  const step = blamedStep(detail.walkthrough, check);
  const [replay] = Array.isArray(check.evidence?.replays) ? check.evidence.replays : [];
  const label = check.code ?? check.reason;
  return el(
    `article.check.${check.status}`,
    { tabindex: -1 },
    el(
      "header",
      symbol(check.status),
      el("h3", check.name),
      label && tag(check.status, words(label)),
      el("span.note", check.note),
      step && el("a", { href: route(entry, stepParts(step)) }, `Go to ${lineName(entry, step)}`),
      replay && el("a", { href: branchRoute(entry, replay) }, "Compare with the base"),
      check.evidence && !replay && folded("Evidence", () => el("pre", show(check.evidence, ""))),
    ),
    whole(check.problems).map((problem, at) => problemView(entry, problem, check.commands?.[at], check.excerpts?.[at])),
    check.output && section("Output", el("pre.output", check.output)),
    [...cuts(check.problems), ...(check.hints ?? [])].map((hint) => el("p.note", hint)),
    (check.written ?? []).map((file) => el("p.note", `Bless wrote ${within(entry, file)}.`)),
  );
}

/** It keeps its margin when it wraps. */
function detailLine(text) {
  const margin = text.length - text.trimStart().length;
  const tone = text.match(/^\s*(missing|unexpected|changed) /)?.[1] ?? (margin > 4 ? "reason" : "plain");
  const line = el(`span.${tone}`, text.trimStart() || " ");
  line.classList.toggle("carets", /^[ ~^]*\^[ ~^]*$/.test(text));
  line.style.setProperty("--margin", `${margin}ch`);
  return line;
}

/** `spelt` is its command with paths as the page has them. Only what no test item reports lacks that. */
function problemView(entry, problem, spelt, excerpt) {
  const lines = problem.details.flatMap((text) => text.split("\n")).map(detailLine);
  return el(
    "div.problem",
    el(
      "p",
      problem.file && el("code.place", place(within(entry, problem.file), problem.line)),
      el("strong", problem.cause),
    ),
    excerpt && el("pre.excerpt", excerpt),
    lines.length > 0 && el("pre", lines),
    problem.remedy && el("p", problem.remedy),
    problem.command.length > 0 && (spelt ? el("pre.command", spelt) : command(...problem.command)),
  );
}
