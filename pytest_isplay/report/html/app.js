// The frame around the views. The address holds what is open, as in `#3/timeline/5`, so Back and links work.

const MOST_LISTED = 2000;
const report = readJson("index");
const MOST_ITEMS = report.most_items;
const main = document.querySelector("main");
const filter = document.getElementById("filter");
const list = document.getElementById("entries");

/** The open view may handle keys, and act once it is on the page. */
const view = { keys: null, shown: null };

const route = (entry, ...rest) => "#" + [entry.number, ...rest].join("/");

function masthead() {
  const names = report.projects.map((project) => project.name).filter(Boolean);
  document.title = `${report.status} · ${names[0] ?? "isplay"} report`;
  fill(
    document.getElementById("masthead"),
    el("h1", el("a", { href: "#" }, "isplay"), el("span.note", names.join(", "))),
    el(`span.verdict.${report.status}`, report.status, report.partial && " · partial run"),
    STATUSES.map((status) => el("span.total", symbol(status), `${number(report.totals[status])} ${status}`)),
  );
}

function listEntries() {
  const wanted = filter.value.toLowerCase();
  const found = report.entries.filter((entry) => `${entry.path} ${entry.status}`.toLowerCase().includes(wanted));
  const item = (entry) => {
    const share = el("span.count", { title: "Checks that passed" }, `${entry.passed}/${entry.checks}`);
    const cut = entry.path.lastIndexOf("/") + 1;
    const name = el("span.name", el("span.note", entry.path.slice(0, cut)), el("wbr"), entry.path.slice(cut));
    return el("li", el("a", { href: route(entry), tabindex: -1 }, symbol(entry.status), name, share));
  };
  fill(
    list,
    el("li", el("a.home", { href: "#" }, "Overview and coverage")),
    found.slice(0, MOST_LISTED).map(item),
    found.length > MOST_LISTED && el("li.gap", `${number(found.length - MOST_LISTED)} more: use the filter`),
    found.length === 0 && el("li.gap", "No fixture matches."),
  );
  markCurrent();
}

/** The list is one stop for Tab, and the arrows move within it. */
function markCurrent() {
  const here = location.hash.split("/")[0] || "#";
  const links = [...list.querySelectorAll("a")];
  const current = links.find((link) => link.getAttribute("href") === here);
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    link.tabIndex = link === (current ?? links[0]) ? 0 : -1;
  }
  current?.scrollIntoView({ block: "nearest" });
}

function entryView(entry, tab, argument) {
  const detail = readJson(`detail-${entry.number}`);
  const views = new Map([["checks", checksView]]);
  if (entry.file) views.set("timeline", timelineView);
  if (replaysOf(detail).length > 0) views.set("branches", branchesView);
  const open = views.has(tab) ? tab : "checks";
  const link = (name) =>
    el("a", { href: route(entry, name), id: `tab-${name}`, "aria-current": name === open && "page" }, name);
  return [
    el("h2", symbol(entry.status), entry.path),
    el("nav.tabs", { "aria-label": "Views" }, [...views.keys()].map(link)),
    views.get(open)(entry, detail, argument),
  ];
}

function render() {
  const [which, tab, argument] = location.hash.slice(1).split("/");
  const entry = /^\d+$/.test(which) && report.entries[Number(which)];
  const focused = document.activeElement;
  view.keys = view.shown = null;
  fill(main, entry ? entryView(entry, tab, Number(argument)) : overview(report));
  main.scrollTop = 0;
  view.shown?.();
  markCurrent();
  if (!focused.isConnected) (document.getElementById(focused.id) ?? main).focus({ preventScroll: true });
}

function keydown(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && event.target !== filter) {
    event.preventDefault();
    filter.select();
  } else if (move && (event.target === filter || list.contains(event.target))) {
    event.preventDefault();
    const stops = [filter, ...list.querySelectorAll("a")];
    stops[stops.indexOf(event.target) + move]?.focus();
  } else {
    view.keys?.(event);
  }
}

report.entries.forEach((entry, at) => {
  const folder = entry.project === "." ? "" : `${entry.project}/`;
  Object.assign(entry, { number: at, path: folder + (entry.file || "(project)") });
});
document.getElementById("skip").addEventListener("click", () => main.focus());
filter.addEventListener("input", listEntries);
addEventListener("keydown", keydown);
addEventListener("hashchange", render);
masthead();
listEntries();
render();
