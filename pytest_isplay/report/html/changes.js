// Equal changes across expected files. A reviewer comes for the odd one and the common one, so those are open.

const CHANGE_TONES = { added: "added", created: "added", removed: "removed" };

function changesSections({ changes: { odd, common, others }, entries }) {
  const part = (title, { groups, count }, open) => {
    const shown = groups.map((group, at) => ({ ...group, key: `${title} ${at}`, open: at < open }));
    const cut = count > groups.length && notice(`Abridged to ${number(groups.length)} of ${counted(count, "change")}.`);
    return section(title, firstFew(title, shown, (group) => groupView(group, entries), 5).concat(cut));
  };
  const isAll = odd.count + common.count === 0;
  return [
    part("Unlike the rest", odd, 3),
    part(common.count > 1 ? "The commonest changes" : "The commonest change", common, 1),
    part(isAll ? "Changes" : "Other changes, the rarest first", others, odd.count === 0 ? 1 : 0),
    (!isAll || others.count > 0) && el("p.note", el("code", "isplay review"), " accepts or rejects each change."),
  ];
}

function groupView(group, entries) {
  const link = ([at, check]) => [
    el("a", { href: checkRoute(entries[at], check) }, breakable(entries[at].path)),
    check !== "golden" && ` ${check}`,
  ];
  const side = (tone, text) => text !== null && el(`li.${tone}`, el("code", text));
  const example = ({ pointer, before, after, lines, check }) =>
    el(
      "div.example",
      pointer && el("code.place", pointer),
      group.variants > 1 && el("span.note", link(check)),
      lines.length > 0
        ? el("ul.rows", lines.map((line) => side(line.startsWith("-") ? "removed" : "added", line.slice(2))))
        : el("ul.rows", side("removed", before), side("added", after)),
    );
  const rest = (count, noun) => count > 0 && el("p.note", `And ${counted(count, noun)}.`);
  const showsEveryFile = group.variants > 1 && group.examples.length === group.files && group.variants === group.files;
  const body = () =>
    el(
      "div",
      firstFew(`${group.key} values`, group.examples, example, 2),
      rest(group.variants - group.examples.length, "other value"),
      !showsEveryFile && el("ul.links", firstFew(`${group.key} files`, group.checks, (one) => el("li", link(one)), 2)),
      rest(group.files - group.checks.length, "other file"),
      group.id && el("p.note", "Its id is ", el("code", group.id), "."),
    );
  const [first] = group.examples;
  const value = group.variants === 1 && group.verb !== "changed" && (first.after ?? first.before);
  const summary = [
    tag(CHANGE_TONES[group.verb] ?? "altered", counted(group.files, "file")),
    el("code", breakable(group.what)),
    value && el("code.value", value.length > 80 ? `${value.slice(0, 80)} …` : value),
  ];
  return el("div.change", folded(summary, body, group.key, group.open));
}
