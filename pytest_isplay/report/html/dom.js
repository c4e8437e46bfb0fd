// Building elements. Text only ever becomes text nodes, and the page's policy forbids parsing any as markup.

// Control characters and direction overrides would let a payload disguise itself.
const UNPRINTABLE = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g;
const SYMBOLS = { passed: "✓", failed: "✕", skipped: "–", incomplete: "!" };

const printable = (text) =>
  String(text).replace(UNPRINTABLE, (character) => "\\u" + character.charCodeAt(0).toString(16).padStart(4, "0"));

/** `el("a.button", {href}, "text", child, [more])`. Children that are null, false or empty are left out. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (typeof value === "function") node.addEventListener(name, value);
      else if (value !== null && value !== false) node.setAttribute(name, value);
    }
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) node.append(child);
    else if (child || child === 0) node.append(printable(child));
  }
  return node;
}

const readJson = (id) => JSON.parse(document.getElementById(id).textContent);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (code) => String(code).replaceAll("_", " ");
const place = (file, line) => (line ? `${file}:${line}` : file);

/** A file that is named from its project's folder, as the page names it. */
const within = ({ folder }, file) => (/^([</]|[A-Za-z]:\/)/.test(file) ? file : folder + file);

/** A list that was abridged ends in a text that says so. */
const whole = (list) => (list ?? []).filter((item) => typeof item !== "string");
const cuts = (list) => (list ?? []).filter((item) => typeof item === "string");

/** JSON on one line or, given a margin, on as many as it needs. */
function show(value, margin = null) {
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  if (typeof value.$integer === "string") return value.$integer; // It has more digits than a script's numbers.
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const members = (inner) =>
    Object.entries(value).map(([key, item]) => (open === "[" ? "" : `${JSON.stringify(key)}: `) + show(item, inner));
  const line = open + members(null).join(", ") + close;
  if (margin === null || margin.length + line.length <= 60) return line;
  const inner = margin + "  ";
  return `${open}\n${inner}${members(inner).join(",\n" + inner)}\n${margin}${close}`;
}

const symbol = (status) => el(`span.symbol.${status}`, { role: "img", "aria-label": status }, SYMBOLS[status]);
const tag = (tone, text) => el(`span.tag.${tone}`, text);
const notice = (...text) => el("p.notice", text);
const unknown = (what, name) => notice(`This report has no ${what} `, el("code", name), " for this fixture.");
const breakable = (path) => path.split(/(?<=\/)/).map((part) => [part, el("wbr")]);
const section = (title, ...content) => (content.flat().some(Boolean) ? el("section", el("h3", title), content) : null);

/** By key, whether the reader left something open, so that it stays so at the next step, and after Back. */
const unfolded = new Map();

/** Its content is built when it is first opened. */
function folded(summary, build, key = null, startsOpen = false) {
  const open = (unfolded.get(key) ?? startsOpen) && "";
  const details = el("details", { toggle: () => settle(), open }, el("summary", summary));
  function settle() {
    if (details.open && details.children.length === 1) details.append(build());
    if (key && details.isConnected) unfolded.set(key, details.open);
  }
  settle();
  return details;
}

/** The first items, and a button for the rest. */
function firstFew(key, items, render, few = 8) {
  const shown = unfolded.has(key) || items.length <= few + 2 ? items : items.slice(0, few);
  const click = () => {
    unfolded.set(key, true);
    const rest = items.slice(few).map(render);
    more.replaceWith(...rest);
    (rest[0].querySelector("a, summary") ?? rest[0]).focus({ preventScroll: true });
  };
  const more = el("button.more", { click }, `Show ${number(items.length - few)} more`);
  return [shown.map(render), shown.length < items.length && more].flat();
}

/** Scrolls a list, and never the page around it. */
function reveal(item, list) {
  const [own, frame] = [item, list].map((node) => node.getBoundingClientRect());
  const margin = own.height; // A neighbour in sight shows that the list goes on.
  list.scrollTop += Math.min(own.top - margin - frame.top, 0) + Math.max(own.bottom + margin - frame.bottom, 0);
}

function command(...argv) {
  const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return el("pre.command", argv.map(quoted).join(" "));
}
