// The list of fixtures, and its filter.

const MOST_LISTED = 2000;
const filter = document.getElementById("filter");
const list = document.getElementById("entries");
const listToggle = document.getElementById("list-toggle");

/** That of `query[name]` is `query`. */
const kindOf = (check) => check.name.split("[")[0].toLowerCase();

/**
 * Null unless the fixture fits every word. Then, the checks that fit.
 * A status is that of the checks that the other words name, and a path can't stand in for either.
 */
function matchingChecks(entry, terms) {
  const statuses = terms.filter((term) => STATUSES.includes(term));
  const kinds = statuses.length > 0 ? terms.filter((term) => CHECK_KINDS.has(term)) : [];
  const own = `${entry.path} ${entry.status === "incomplete" ? entry.status : ""}`.toLowerCase();
  const rest = terms.filter((term) => !statuses.includes(term) && !kinds.includes(term) && !own.includes(term));
  const namesChecks = kinds.length + rest.length > 0;
  if (!namesChecks && statuses.length === 0) return [];
  // Nearly every fixture has some check that passed.
  if (!namesChecks && entry.status === "passed" && statuses.includes("passed")) return [];
  const text = ({ name, status, label }) => `${name} ${status} ${label ?? ""} ${words(label ?? "")}`.toLowerCase();
  const checks = entry.checks.filter(
    (check) =>
      (statuses.length === 0 || statuses.includes(check.status)) &&
      (namesChecks || check.status !== "passed") &&
      (kinds.length === 0 || kinds.includes(kindOf(check))) &&
      rest.every((term) => text(check).includes(term)),
  );
  return checks.length > 0 ? checks : null;
}

function listEntries() {
  const terms = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = report.entries.map((entry) => [entry, matchingChecks(entry, terms)]).filter(([, checks]) => checks);
  fill(listToggle, terms.length > 0 ? `${number(found.length)} found` : "Fixtures");
  fill(
    list,
    el("li", el("a.home", { href: addressOf({}) }, "Overview")),
    found.slice(0, MOST_LISTED).map(entryItem),
    found.length > MOST_LISTED && el("li.gap", `${number(found.length - MOST_LISTED)} more: use the filter`),
    found.length === 0 && el("li.gap", "No fixture matches."),
  );
  markCurrent();
}

function entryItem([entry, matching]) {
  const passed = entry.checks.filter((check) => check.status === "passed").length;
  const share = el("span.count", { title: "Checks that passed" }, `${passed}/${entry.checks.length}`);
  const cut = entry.path.lastIndexOf("/") + 1;
  const name = el("span.name", el("span.note", entry.path.slice(0, cut)), el("wbr"), entry.path.slice(cut));
  const matched = matching.length > 0 && el("span.matched", matching.map((check) => check.name).join(", "));
  const link = { href: checkRoute(entry, matching[0]?.name), tabindex: -1, "data-path": entry.path };
  return el("li", el("a", link, symbol(entry.status), name, share, matched));
}

/** The list is one stop for Tab, and the arrows move within it. */
function markCurrent() {
  const { fixture } = readAddress();
  const links = [...list.querySelectorAll("a")];
  const current = links.find((link) => link.dataset.path === fixture);
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    link.tabIndex = link === (current ?? links[0]) ? 0 : -1;
  }
  if (current) reveal(current, list);
}

/** On a narrow screen, the list is behind a button. */
const showList = (shown) => (listToggle.ariaExpanded = shown);

function filterChanged() {
  history.replaceState(history.state, "", addressOf(readAddress()));
  refreshLinks();
  listEntries();
  showList(true);
}
