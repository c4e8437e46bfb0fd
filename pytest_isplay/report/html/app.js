// The frame around the views. Whatever is shown follows from the address, so Back and links work.

const MOST_SUGGESTED = 5;
const report = readJson("index");
const MOST_ITEMS = report.most_items;
const main = document.querySelector("main");

/** The open view may handle keys, and follow the address without being drawn again. */
const view = { name: null, keys: null, follow: null };

function masthead() {
  const names = report.projects.map((project) => project.name).filter(Boolean);
  document.title = `${report.status} · ${names[0] ?? "isplay"} report`;
  fill(
    document.getElementById("masthead"),
    el("h1", el("a", { href: addressOf({}) }, "isplay"), el("span.note", names.join(", "))),
    el(`span.verdict.${report.status}`, report.status, report.partial && " · partial run"),
    el(
      "span.totals",
      STATUSES.map((status) => el("span.total", symbol(status), `${number(report.totals[status])} ${status}`)),
    ),
  );
}

function entryView(entry, address) {
  const detail = readJson(`detail-${entry.number}`);
  const views = new Map([["checks", checksView]]);
  if (detail.walkthrough?.conversation) views.set("conversation", conversationView);
  if (detail.walkthrough?.requests) views.set("requests", requestsView);
  if (entry.file) views.set("timeline", timelineView);
  if (replaysOf(detail).length > 0) views.set("branches", branchesView);
  const open = views.has(address.view) ? address.view : "checks";
  const link = (name) =>
    el("a", { href: route(entry, { view: name }), id: `tab-${name}`, "aria-current": name === open && "page" }, name);
  return [
    el("h2", symbol(entry.status), el("span", breakable(entry.path))),
    el("nav.tabs", { "aria-label": "Views" }, [...views.keys()].map(link)),
    address.view && address.view !== open && unknown("view", address.view),
    views.get(open)(entry, detail, address),
  ];
}

function unknownFixture(name) {
  const file = (path) => path.split("/").at(-1);
  const alike = report.entries.filter((entry) => file(entry.path) === file(name)).slice(0, MOST_SUGGESTED);
  return [
    el("h2", "No such fixture"),
    notice("This report has no fixture named ", el("code", name), ". It may have been renamed, moved or deleted."),
    section(
      "Named alike",
      alike.map((entry) => el("p", el("a", { href: route(entry) }, entry.path))),
    ),
    el("p", el("a", { href: addressOf({}) }, "Go to the overview")),
  ];
}

function content(address) {
  if (address.fixture) {
    const entry = report.entries.find((entry) => entry.path === address.fixture);
    return entry ? entryView(entry, address) : unknownFixture(address.fixture);
  }
  const namesNothing = Object.keys(address).some((key) => key !== "filter");
  return [namesNothing && notice("This address names no fixture, so here is the overview."), overview(report)];
}

function render() {
  const [address, scrolled, focused] = [readAddress(), visits.arrive(), document.activeElement];
  if (filter.value !== (address.filter ?? "") || !list.firstChild) {
    filter.value = address.filter ?? "";
    refreshLinks();
    listEntries();
  }
  showList(false);
  const name = JSON.stringify([address.fixture, address.view]);
  if (name !== view.name || !view.follow) {
    Object.assign(view, { name, keys: null, follow: null });
    fill(main, content(address));
    scrollTo(0, 0);
  }
  view.follow?.(address);
  if (scrolled !== undefined) scrollTo(0, scrolled);
  markCurrent();
  if (!focused.isConnected && document.activeElement === document.body)
    (document.getElementById(focused.id) ?? main).focus({ preventScroll: true });
}

function keydown(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && event.target !== filter) {
    event.preventDefault();
    filter.select();
  } else if (move && (event.target === filter || list.contains(event.target))) {
    event.preventDefault();
    showList(true);
    const stops = [filter, ...list.querySelectorAll("a")];
    stops[stops.indexOf(event.target) + move]?.focus();
  } else {
    view.keys?.(event);
  }
}

report.entries.forEach((entry, at) => {
  const checks = entry.checks.map(([name, status, label]) => ({ name, status, label }));
  Object.assign(entry, { number: at, path: entry.folder + (entry.file || "(project)"), checks });
});
const CHECK_KINDS = new Set(report.entries.flatMap((entry) => entry.checks.map(kindOf)));
history.scrollRestoration = "manual";
document.getElementById("skip").addEventListener("click", () => main.focus());
listToggle.addEventListener("click", () => showList(listToggle.ariaExpanded !== "true"));
filter.addEventListener("input", filterChanged);
addEventListener("keydown", keydown);
addEventListener("popstate", render);
masthead();
render();
