// The whole run: what failed, what didn't run, what this page left out, and coverage.

const MOST_FAILURES = 100;
const SKIP_REASONS = {
  verify_only: "run only under verify",
  not_selected: "not selected",
  not_reached: "not reached before the run ended",
  marked: "skipped by a mark",
  expected_failure: "expected to fail",
  load_failed: "in a project that doesn't load",
  not_applicable: "not applicable",
};
const UNCOVERED = { rule: "never fired", guard: "never tripped", query: "never checked" };

function overview(report) {
  const failures = report.entries.flatMap((entry) => entry.failures.map((check) => [entry, check]));
  const skips = Object.entries(SKIP_REASONS).filter(([reason]) => report.skipped[reason]);
  const verdicts = {
    passed: "Every check that applies ran and passed.",
    failed: `${counted(report.totals.failed, "check")} failed.`,
    incomplete: "Nothing failed, but not every check ran.",
  };
  return [
    el("h2", verdicts[report.status]),
    report.partial && notice("Only part of the corpus ran."),
    abridgement(report),
    section(
      "Failures",
      failures.slice(0, MOST_FAILURES).map(failureLink),
      failures.length > MOST_FAILURES &&
        el("p.note", `And ${number(failures.length - MOST_FAILURES)} more, in the list of fixtures.`),
    ),
    section(
      "Skipped",
      skips.map(([reason, text]) => el("p", el("b", counted(report.skipped[reason], "check")), `: ${text}`)),
    ),
    section(
      "Coverage",
      report.projects.map((project) => coverageView(report, project)),
    ),
    section(
      "Packages",
      report.projects.map((one) =>
        el("p", el("b", projectName(one)), " ", el("code.note", one.digest ?? "doesn't load")),
      ),
    ),
  ];
}

function abridgement(report) {
  const fixtures = counted(report.entries.filter((entry) => entry.file).length, "fixture");
  const lacking = (part) => report.entries.filter((entry) => entry.left_out.includes(part)).length;
  const parts = ["timeline", "evidence"].filter(lacking).map((part) => `the ${part} of ${number(lacking(part))}`);
  const text = `Abridged: of ${fixtures}, this page leaves out ${parts.join(" and ")}.`;
  return parts.length > 0 && notice(text, " Failures came first, and every check's result is here.");
}

function failureLink([entry, check]) {
  return el(
    "a.failure",
    { href: route(entry, "checks") },
    symbol("failed"),
    el(
      "span",
      el("b", `${place(entry.path, check.line)}`),
      ` ${check.name} `,
      check.code && tag("failed", words(check.code)),
    ),
    el("span.note", check.note),
  );
}

const projectName = (project) => project.name ?? (project.path === "." ? "This project" : project.path);

function coverageView(report, project) {
  const items = project.coverage;
  if (items.length === 0)
    return el("p", el("b", projectName(project)), el("span.note", " has no rules, or none of its checks ran."));
  const covered = items.filter((item) => item.covered);
  const row = (item) =>
    el(
      "tr",
      el("td", item.covered ? tag("passed", "covered") : tag("incomplete", UNCOVERED[item.kind])),
      el("td", el("code.place", place(item.file, item.line))),
      el("td", el("code", item.text)),
    );
  const table = (rows) => el("table.coverage", el("tbody", rows.map(row)));
  const percent = Math.floor((1000 * covered.length) / items.length) / 10;
  return el(
    "div.project",
    el(
      "p.share",
      el("b", projectName(project)),
      el("progress", { value: covered.length, max: items.length, "aria-label": "Coverage" }),
      `${percent}%: ${number(covered.length)} of ${number(items.length)} rules, guards and queries`,
      report.partial && el("span.note", "in the part that ran"),
    ),
    table(items.filter((item) => !item.covered)),
    covered.length > 0 && folded(`The ${number(covered.length)} covered`, () => table(covered)),
  );
}
