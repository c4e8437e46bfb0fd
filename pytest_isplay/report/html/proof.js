// A proof as a tree: the fact on top, and below each step what it rests on.

const FIRST_SHOWN = 40;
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
  const drawn = new Set();
  const waiting = [];

  function branch(id) {
    const node = nodes[id];
    if (!node) return el("li", el("div.node.absence", "left out of this page"));
    const repeated = drawn.has(id) && node.premises.length > 0;
    const item = el("li", proofCard(node, repeated, hrefOf));
    drawn.add(id);
    if (!repeated && node.premises.length > 0) waiting.push([item.appendChild(el("ul")), node.premises]);
    return item;
  }

  function grow(list, premises) {
    list.append(...premises.slice(0, PREMISES_AT_ONCE).map(branch));
    if (premises.length > PREMISES_AT_ONCE) offer(list, premises.slice(PREMISES_AT_ONCE));
  }

  function offer(list, premises) {
    const click = () => {
      const first = list.children.length - 1;
      item.remove();
      grow(list, premises);
      growBreadthFirst();
      list.children[first].firstChild.focus();
    };
    const item = el("li", el("button.more", { click }, `Show ${number(premises.length)} more`));
    list.append(item);
  }

  function growBreadthFirst() {
    const limit = drawn.size + FIRST_SHOWN;
    while (waiting.length > 0) (drawn.size < limit ? grow : offer)(...waiting.shift());
  }

  const tree = el("ul.tree", branch(root));
  growBreadthFirst();
  return el("div.picture", { tabindex: 0, role: "group", "aria-label": "Proof" }, tree);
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
    el("code", text.split(/(?<=[.(])/).map((part) => [part, el("wbr")])),
    el("small", el("b", STEP_KINDS[node.kind]), origin && ` · ${origin}`),
  );
}
