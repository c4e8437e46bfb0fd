// A proof as a tree: the fact on top, and below each step what it rests on.

const SHOWN_AT_ONCE = 40;
const PREMISES_AT_ONCE = 6;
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

/** `hrefOf(head)` leads to a step of the timeline, if the page has it. */
function proofPicture(nodes, root, hrefOf) {
  const wires = document.getElementById("wires").content.firstChild.cloneNode(true);
  const levels = el("div.levels");
  const drawn = new Set();
  let waiting = [];
  let edges = [];

  function twig(id, parent) {
    const node = nodes[id];
    if (!node) return { card: el("div.node.absence", "left out of this page"), children: [] };
    const repeated = drawn.has(id) && node.premises.length > 0;
    const made = { node, card: proofCard(node, repeated, hrefOf), children: [], rest: repeated ? [] : node.premises };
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
    edges = rows.flat().flatMap((parent) => parent.children.map((child) => [parent.card, child.card]));
    fill(
      levels,
      wires,
      rows.map((row) =>
        el(
          "div.level",
          row.map((one) => one.card),
        ),
      ),
    );
    connect();
  }

  function connect() {
    const curve = ([from, to]) => {
      const [x1, x2] = [from, to].map((card) => card.offsetLeft + card.offsetWidth / 2);
      const [y1, y2] = [from.offsetTop + from.offsetHeight, to.offsetTop];
      return `M${x1} ${y1}C${x1} ${y2} ${x2} ${y1} ${x2} ${y2}`;
    };
    wires.firstChild.setAttribute("d", edges.map(curve).join(""));
  }

  const top = twig(root, null);
  grow(top);
  new ResizeObserver(connect).observe(levels);
  return el("div.picture", { tabindex: 0, role: "group", "aria-label": "Proof" }, levels);
}

function proofCard(node, repeated, hrefOf) {
  const href = node.kind === "observation" && hrefOf(node.head);
  const values = Object.entries(node.values).map(([name, value]) => `${name} = ${show(value)}`);
  // An observation's text ends in its file and line, and the whole page is about that file.
  const text = node.kind === "observation" ? node.text.replace(/ at [^ ]+:\d+$/, "") : node.text;
  const origin = repeated ? "as shown elsewhere" : (node.rule ?? (node.line && `line ${node.line}`));
  return el(
    `${href ? "a" : "div"}.node.${node.kind}`,
    { href, tabindex: href ? null : -1, title: values.join("\n") || null },
    el(
      "code",
      text.split(/(?<=\()/).map((part) => [part, el("wbr")]),
    ),
    el("small", el("b", STEP_KINDS[node.kind]), origin && ` · ${origin}`),
  );
}
