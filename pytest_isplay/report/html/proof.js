// A proof as a tree: the fact on top, and below each step what it rests on.
// It is drawn in levels if those fit the width, and otherwise as an indented outline.

const SHOWN_AT_ONCE = 40;
const PREMISES_AT_ONCE = 6;
const INDENT = 14;
const STEP_KINDS = {
  derived: "derived",
  constant: "constant",
  asserted: "stored",
  effect: "effect",
  violation: "violation",
  observation: "observed",
  absence: "absent",
  aggregate: "aggregate",
  match: "match",
};

function proofPicture(nodes, root, cardOf) {
  const wires = document.getElementById("wires").content.firstChild.cloneNode(true);
  const levels = el("div.levels");
  const drawn = new Set();
  const picture = el("div.picture", { role: "group", "aria-label": "Proof" }, levels);
  let waiting = [];
  let width = 0;

  function twig(id, parent) {
    const node = nodes[id];
    if (!node) return { card: el("div.node.absence", "left out of this page"), children: [] };
    const repeated = drawn.has(id) && node.premises.length > 0;
    const made = { node, card: cardOf({ ...node, repeated }), children: [], rest: repeated ? [] : node.premises };
    if (parent) made.card.ariaDescription = `premise of ${parent.node.text}`;
    drawn.add(id);
    waiting.push(made);
    return made;
  }

  /** Breadth first, so that a large proof shows its top. */
  function grow(first) {
    const limit = drawn.size + SHOWN_AT_ONCE;
    for (const parent of (waiting = [first])) {
      const taken = drawn.size < limit ? parent.rest.slice(0, PREMISES_AT_ONCE) : [];
      parent.rest = parent.rest.slice(taken.length);
      parent.children = [...parent.children.filter((child) => !child.isOffer), ...taken.map((id) => twig(id, parent))];
      if (parent.rest.length > 0) parent.children.push(offer(parent));
    }
    arrange();
  }

  function offer(parent) {
    const click = () => {
      const first = parent.children.length - 1;
      grow(parent);
      parent.children[first].card.focus();
    };
    return { card: el("button", { click }, `Show ${number(parent.rest.length)} more`), children: [], isOffer: true };
  }

  function arrange() {
    const rows = [];
    for (let row = [top]; row.length > 0; row = row.flatMap((one) => one.children)) rows.push(row);
    const level = (row) =>
      el(
        "div.level",
        row.map((one) => one.card),
      );
    width = picture.clientWidth;
    picture.classList.remove("outline");
    fill(levels, wires, rows.map(level));
    const fits = levels.offsetWidth <= width - 2 * parseFloat(getComputedStyle(picture).paddingLeft) + 1;
    const indent = Math.min(INDENT, width / 2.5 / rows.length);
    if (picture.isConnected && !fits) {
      picture.classList.add("outline");
      fill(levels, wires, outline(top, 0, indent));
    }
    const edges = rows.flat().flatMap((parent) => parent.children.map((child) => [parent.card, child.card]));
    wires.firstChild.setAttribute("d", edges.map(fits ? curve : (edge) => elbow(edge, indent)).join(""));
  }

  const top = twig(root, null);
  grow(top);
  // Arranging changes the picture's height, which mustn't happen while the browser reports on sizes.
  const resized = () => width !== picture.clientWidth && requestAnimationFrame(arrange);
  new ResizeObserver(resized).observe(picture);
  return Object.assign(picture, { arrange });
}

function outline(twig, margin, indent) {
  const row = el("div.level", twig.card);
  row.style.setProperty("margin-left", `${margin}px`);
  return [row, twig.children.map((child) => outline(child, margin + indent, indent))];
}

function curve([from, to]) {
  const [x1, x2] = [from, to].map((card) => card.offsetLeft + card.offsetWidth / 2);
  const [y1, y2] = [from.offsetTop + from.offsetHeight, to.offsetTop];
  return `M${x1} ${y1}C${x1} ${y2} ${x2} ${y1} ${x2} ${y2}`;
}

const elbow = ([from, to], indent) =>
  `M${from.offsetLeft + indent / 2} ${from.offsetTop + from.offsetHeight}V${to.offsetTop + 12}H${to.offsetLeft}`;

/** What is quoted from a rule stands out. A backtick inside a value is that value's own. */
const withQuotes = (text) =>
  text
    .split(/("(?:[^"\\]|\\.)*"|`[^`]*`)/)
    .map((part) => (/^`.*`$/s.test(part) ? el("mark", part.slice(1, -1)) : part));

/** `hrefOf(head)` leads to a step of the timeline, if the page has it. */
function proofCard(entry, node, hrefOf) {
  const href = node.kind === "observation" && hrefOf(node.head);
  const values = Object.entries(node.values).map(([name, value]) => `${name} = ${show(value)}`);
  // An observation's text ends in its file and line, and the whole page is about that file.
  const text = node.kind === "observation" ? node.text.replace(/ at [^ ]+:\d+$/, "") : node.text;
  const source = node.rule ? within(entry, node.rule) : node.line && `line ${node.line}`;
  const origin = node.repeated ? "as shown elsewhere" : source;
  return el(
    `${href ? "a" : "div"}.node.${node.kind}`,
    { href, tabindex: href ? null : -1, title: values.join("\n") || null },
    el(
      "code",
      text.split(/(?<=\()/).map((part) => [part, el("wbr")]),
    ),
    !node.repeated && node.comparisons?.map((comparison) => el("code.test", withQuotes(comparison))),
    el("small", el("b", STEP_KINDS[node.kind]), origin && ` · ${origin}`),
  );
}
