// The whole run: what failed, what didn't run, what this page left out, and coverage.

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
  const verdicts = {
    passed: "Every fixture check that applies ran and passed.",
    failed: `${counted(report.totals.failed, "check")} failed.`,
    incomplete: "No fixture check failed, but not every one ran.",
  };
  const others = `${counted(report.other_failures, "ordinary test")} failed in this run. See pytest's own output.`;
  return [
    el("h2", verdicts[report.status]),
    el("p.note.scope", "This report is of fixtures and recordings. Ordinary tests are left out."),
    report.other_failures > 0 && el("p.notice.failed", others),
    report.partial && notice("Only part of the corpus ran."),
    abridgement(report),
    changesSections(report),
    section("Failures", firstFew("failures", failures, failureLink)),
    section(
      "Skipped",
      Object.keys(SKIP_REASONS).map((reason) => skippedView(report, reason)),
    ),
    section(
      "Coverage of rules",
      el(
        "p.note.counted",
        "It counts rules, guards and queries only. It says nothing of Python code: use pytest-cov for that.",
      ),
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
    { href: checkRoute(entry, check.name) },
    symbol("failed"),
    el(
      "span",
      el("b", breakable(place(entry.path, check.line))),
      ` ${check.name} `,
      check.code && tag("failed", words(check.code)),
    ),
    el(
      "span.note",
      check.file && check.file !== entry.file && [breakable(place(within(entry, check.file), check.file_line)), ": "],
      check.note,
    ),
  );
}

/** Each check by name, and under it the fixtures that it was skipped for. */
function skippedView(report, reason) {
  const isSkipped = (check) => check.status === "skipped" && (check.label ?? "not_reached") === reason;
  const skips = report.entries.flatMap((entry) => entry.checks.filter(isSkipped).map(({ name }) => ({ entry, name })));
  if (skips.length === 0) return null;
  const link = ({ entry, name }) => el("a", { href: checkRoute(entry, name) }, entry.path);
  const links = (own, key) =>
    el(
      "ul.links",
      firstFew(`${key} all`, own, (skip) => el("li", link(skip)), 30),
    );
  const row = ([name, own]) => {
    const key = `skipped ${reason} ${name}`;
    if (own.length === 1) return el("li.lone", el("code", name), " in ", link(own[0]));
    return el(
      "li",
      folded(
        [el("code", name), ` in ${counted(own.length, own[0].entry.file ? "fixture" : "project")}`],
        () => links(own, key),
        key,
      ),
    );
  };
  return el(
    "div.skips",
    el("p", el("b", counted(skips.length, "check")), `: ${SKIP_REASONS[reason]}`),
    el("ul", firstFew(`skipped ${reason}`, [...Map.groupBy(skips, (skip) => skip.name)], row)),
  );
}

const projectName = (project) => project.name ?? (project.folder.slice(0, -1) || "This project");

function coverageView(report, project) {
  const items = project.coverage;
  if (items.length === 0)
    return el(
      "p",
      el("b", projectName(project)),
      el("span.note", " has no rules, or none of its checks ran, so nothing is counted."),
    );
  const covered = items.filter((item) => item.covered);
  const row = (item) =>
    el(
      "tr",
      el("td", item.covered ? tag("passed", "covered") : tag("incomplete", UNCOVERED[item.kind])),
      el("td", el("code.place", place(within(project, item.file), item.line))),
      el("td", el("code", item.text)),
    );
  const table = (rows) => el("table.coverage", el("tbody", rows.map(row)));
  const percent = Math.floor((1000 * covered.length) / items.length) / 10;
  return el(
    "div.project",
    el(
      "p.share",
      el("b", projectName(project)),
      el("progress", { value: covered.length, max: items.length, "aria-label": "Coverage of rules" }),
      `${percent}%: ${number(covered.length)} of ${number(items.length)} rules, guards and queries`,
      report.partial && el("span.note", "in the part that ran"),
    ),
    table(items.filter((item) => !item.covered)),
    covered.length > 0 &&
      folded(`The ${number(covered.length)} covered`, () => table(covered), `covered ${project.folder}`),
  );
}
