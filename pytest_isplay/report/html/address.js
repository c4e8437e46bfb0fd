// The address names what is open, as in `#fixture=fixtures/a.jsonl&view=timeline&line=5`. It holds names and never
// positions, so it means the same in the report of a later run.

const readAddress = (hash = location.hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));

/** The filter is kept wherever a link leads. */
function addressOf(parts) {
  const all = Object.entries({ ...parts, filter: document.getElementById("filter").value });
  const given = all.filter(([, value]) => value || value === 0);
  return "#" + new URLSearchParams(given).toString().replaceAll("%2F", "/");
}

const route = (entry, parts = {}) => addressOf({ fixture: entry.path, ...parts });
const checkRoute = (entry, check) => route(entry, { check });

/** The steps that one `#@include` brings share its line, so their heads tell them apart. */
const stepParts = (step) => ({ view: "timeline", line: step.line, head: step.included && step.head });

const lineName = (entry, step) => (step.included ? within(entry, step.included) : `line ${step.line}`);
const lineLink = (entry, step) =>
  step && el("a.note.line", { href: route(entry, stepParts(step)) }, lineName(entry, step));

/** For links that are on the page when the filter changes. */
function refreshLinks() {
  for (const link of document.querySelectorAll('a[href^="#"]'))
    link.setAttribute("href", addressOf(readAddress(link.getAttribute("href"))));
}

/** Numbers the browser's entries for this page, so that Back can return to where the page was scrolled. */
const visits = {
  scrolls: new Map(),
  current: null,

  /** The scroll position to return to, if this entry has been open before. */
  arrive() {
    this.scrolls.set(this.current, scrollY);
    if (!history.state?.visit) history.replaceState({ ...history.state, visit: Math.random() }, "");
    this.current = history.state.visit;
    return this.scrolls.get(this.current);
  },
};

/** A run of steps by key is one entry, or Back would have to go through them all. */
function navigate(address, byKey = false) {
  if (address === location.hash) return;
  history[byKey && history.state?.byKey ? "replaceState" : "pushState"]({ byKey }, "", address);
  render();
}
