// Equal changes across expected files, the rarest first.

const CHANGE_TONES = { added: "added", created: "added", removed: "removed" };

function changesSection({ changes: { groups, count }, entries }) {
  if (count === 0) return null;
  return section(
    "Changes",
    el(
      "p.note",
      count > 1 && `${number(count)} different changes, the rarest first. `,
      count > groups.length && `Abridged to the ${number(groups.length)} rarest and commonest. `,
      el("code", "isplay review"),
      " accepts or rejects each change.",
    ),
    firstFew("changes", groups, (group) => groupView(group, entries)),
  );
}

function groupView(group, entries) {
  const side = (tone, text) => text !== null && el(`li.${tone}`, el("code", text));
  const example = ({ pointer, before, after, lines }) => [
    pointer && el("code.place", pointer),
    lines.length > 0
      ? el("ul.rows", lines.map((line) => side(line.startsWith("-") ? "removed" : "added", line.slice(2))))
      : el("ul.rows", side("removed", before), side("added", after)),
  ];
  const link = ([at, check]) =>
    el("li", el("a", { href: checkRoute(entries[at], check) }, entries[at].path), check !== "golden" && ` ${check}`);
  const rest = (count, noun) => count > 0 && el("p.note", `And ${counted(count, noun)}.`);
  const body = () =>
    el(
      "div",
      el("div.example", group.examples.map(example)),
      rest(group.variants - group.examples.length, "other value"),
      el("ul.links", group.checks.map(link)),
      rest(group.files - group.checks.length, "other file"),
      el("p.note", "Its id is ", el("code", group.id), "."),
    );
  const [first] = group.examples;
  const value = group.variants === 1 && group.verb !== "changed" && (first.after ?? first.before);
  const summary = [
    tag(CHANGE_TONES[group.verb] ?? "altered", counted(group.files, "file")),
    el("code", group.what),
    value && el("code.value", value),
  ];
  return el("div.change", folded(summary, body, `change ${group.id}`));
}
