// A web timeline: who sent what, the answer, and what it did to rows, mail and other services.

const REQUEST_PARTS = ["json", "form", "body", "files", "headers", "args"];
const ROW_VERBS = {
  added: ["added", "new"],
  changed: ["altered", "changed"],
  removed: ["removed", "deleted"],
  restored: ["altered", "as at the start again"],
};
const ANSWERERS = { stub: "a stub answered", line: "answered by $answers" };
const LONGEST_BODY = 240;

const members = (value) => (value?.constructor === Object ? value : {});
const plainText = (value) => (typeof value === "string" ? value : show(value));

function requestsView(entry, { walkthrough: walk, checks }) {
  const card = (step, at) => [
    gapBefore(walk.steps, at),
    requestCard(entry, walk, step, failedAt(walk, checks, [step])),
  ];
  const unsent = walk.observations - (walk.steps.at(-1)?.head ?? 0);
  return [
    stopNotice(entry, walk),
    el("ol.requests", walk.steps.map(card)),
    unsent > 0 && el("p.note", `The replay didn't reach ${counted(unsent, "more line")}.`),
  ];
}

function requestCard(entry, walk, step, failed) {
  const { saved = {}, rows = [], answered_by: answerers = [] } = walk.requests[step.head] ?? {};
  const [line, output] = [members(step.payload), members(step.output)];
  const title = step.kind.replace(/\{\{([\w-]+)\}\}/g, (all, name) =>
    Object.hasOwn(saved, name) ? plainText(saved[name]) : all,
  );
  const isJob = !/^[A-Z]+ /i.test(step.kind);
  const part = (label, ...content) => content.flat(2).some(Boolean) && [el("dt", label), el("dd", content)];
  const sent = REQUEST_PARTS.filter((key) => key in line);
  return el(
    failed.length > 0 || step.stopped ? "li.request.blamed" : "li.request",
    el(
      "header",
      el("b.sender", isJob ? "job" : "as" in line ? plainText(line.as) : el("i", "a stranger")),
      el("code.target", title),
      statusTag(step, output),
      failedTags(entry, failed),
      lineLink(entry, step),
    ),
    el(
      "dl",
      part("At", line.at && el("code", plainText(line.at))),
      part(
        "Sent",
        sent.map((key) => bodyView(line[key], `${key} `)),
      ),
      part("Answer", answerView(output)),
      part("Rows", firstFew(`rows ${entry.path} ${step.head}`, rows, rowView)),
      part("Mail", listed(output.mail).map(mailView)),
      part(
        "Calls",
        listed(output.calls).map((call, at) => callView(walk, call, answerers[at])),
      ),
    ),
  );
}

/** What is volatile is a text, where a list would be. */
const listed = (value) => (value === undefined ? [] : [value].flat());

function statusTag(step, { status }) {
  if (step.stopped) return tag("failed", "the replay stopped here");
  if (step.violations.length > 0) return tag("incomplete", `rejected by ${step.violations[0].name}`);
  const tone = status >= 500 ? "failed" : status >= 400 ? "incomplete" : status >= 300 ? "skipped" : "passed";
  return status !== undefined && el(`span.tag.status.${tone}`, plainText(status));
}

/** A long one is folded, under its start. */
function bodyView(value, label = "") {
  const line = show(value);
  if (line.length <= LONGEST_BODY) return el("div", el("span.note", label), el("code", line));
  return folded([label, el("code", `${line.slice(0, 80)} …`)], () => el("pre", show(value, "")));
}

/** One line says what it is. Headers, and the whole of a page, are folded under that. */
function answerView({ status, body, headers, raised, result }) {
  if (raised) return el("div", "The application raised ", el("code", plainText(raised)));
  if (result !== undefined) return bodyView(result);
  const { location } = members(headers);
  const isRedirect = location && status >= 300 && status < 400;
  const isPage = Array.isArray(body?.text);
  const hasHeaders = Object.keys(members(headers)).length > 0;
  if (!(hasHeaders || isPage)) return body !== undefined && bodyView(body);
  const text = isPage ? body.text.join(" · ") : body === undefined ? "" : show(body);
  const most = isPage ? 80 : LONGEST_BODY;
  const gist = isRedirect
    ? [el("span.note", "redirect to "), el("code", plainText(location))]
    : [
        el("span.note", isPage ? "page " : !text && "no body"),
        el("code", text.length > most ? `${text.slice(0, most)} …` : text),
      ];
  return folded(gist, () =>
    el("pre", show({ ...(hasHeaders && { headers }), ...(body !== undefined && { body }) }, "")),
  );
}

/** A row from before the first line has no earlier values, since no state holds them. */
function rowView(change) {
  if (typeof change === "string") return el("div.note", change);
  const [tone, verb] = ROW_VERBS[change.verb];
  const [row, before] = [members(change.after ?? change.before), change.before && members(change.before)];
  const value = (values, name) => (name in values ? show(values[name]) : "…");
  const columns = change.columns ?? (change.verb === "added" || change.key.length === 0 ? Object.keys(row) : []);
  const cell = (name) => {
    const earlier = change.verb === "changed" && (before ? `${value(before, name)} → ` : "→ ");
    return [el("code.cell", el("span.column", name), " ", earlier, value(row, name)), " "];
  };
  return el(
    "div.row",
    tag(tone, verb),
    " ",
    el("b", change.table),
    " ",
    el("code.cell.key", change.key.map((name) => `${name} ${value(row, name)}`).join(", ")),
    " ",
    columns.filter((name) => !change.key.includes(name)).map(cell),
  );
}

function mailView(mail) {
  if (typeof mail === "string") return el("div.note", mail);
  const { to, subject, body, ...rest } = members(mail);
  const summary = [el("b", plainText(subject ?? "") || "(no subject)"), to && [" to ", plainText(to)]];
  const text = () =>
    el("div", body !== undefined && el("pre", typeof body === "string" ? body : show(body, "")), bodyView(rest));
  return el("div.mail", folded(summary, text));
}

function callView(walk, call, answerer) {
  if (typeof call === "string") return el("div.note", call);

  return el(
    "div.call",
    el(
      "div.marks",
      el("code", plainText(call.tool)),
      tag(
        call.status >= 400 || ["error", "timeout"].includes(call.status) ? "incomplete" : "passed",
        plainText(call.status),
      ),
      classTag(walk, call.tool),
      tag("accent", ANSWERERS[answerer] ?? "a stand-in answered"),
    ),
    bodyView(call.args),
  );
}
