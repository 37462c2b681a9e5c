// The filters, and the list of problems beside the selected finding.

const FILTERS = ["q", "status", "kind", "target", "op", "dtype", "rule"];
const NEW_SHOWN = 3;

let listedFilters = null;
let visibleProblems = [];
let selected = null;
const rows = new Map();

function setUpFilters() {
  const present = (field) => new Set(findings.map((finding) => finding[field]));
  const [statuses, kinds] = [present("status"), present("kind")];
  const choices = {
    status: data.statuses.filter((status) => statuses.has(status)),
    kind: data.kinds.filter((kind) => kinds.has(kind)),
    target: data.columns,
    op: data.ops,
    dtype: data.dtypes,
    rule: [...present("rule")].filter(Boolean).sort(),
  };
  for (const name of FILTERS) {
    const control = byId(`filter-${name}`);
    for (const value of choices[name] ?? []) control.append(el("option", { value }, value));
    control.addEventListener("input", () => adjust({ [name]: control.value, finding: "" }));
  }
  byId("clear").addEventListener("click", () => (location.hash = address({ view: "findings" })));
}

function searchText(finding) {
  finding.searchText ??= [
    ...["id", "title", "kind", "rule", "case", "expected", "observed", "reason", "link"].map(
      (field) => finding[field],
    ),
    ...unique(finding.reach.flatMap(([op, dtype]) => [data.ops[op], data.dtypes[dtype]])),
  ]
    .join("\n")
    .toLowerCase();
  return finding.searchText;
}

function matcher(state) {
  const terms = (state.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const allows = (name, value) => !state[name] || state[name] === value;
  return (finding) =>
    ["status", "kind", "rule"].every((name) => allows(name, finding[name])) &&
    allows("target", data.columns[finding.column]) &&
    finding.reach.some(([op, dtype]) => allows("op", data.ops[op]) && allows("dtype", data.dtypes[dtype])) &&
    terms.every((term) => searchText(finding).includes(term));
}

function extent(members) {
  const targets = unique(members.map((finding) => data.columns[finding.column]));
  return [
    counted(total(members), "case"),
    data.columns.length > 1 && listed(targets, 1),
    members.length > 1 && counted(members.length, "finding"),
    listed(unique(members.flatMap((finding) => finding.reach.map(([op]) => data.ops[op]))), 2),
  ]
    .filter(Boolean)
    .join(" · ");
}

function problemRow(members, filters) {
  const [lead] = members;
  const link = el(
    "a",
    { href: address({ ...filters, finding: lead.name }) },
    el("div", lead.title),
    el("div.quiet", chip(lead.status, words(lead.kind)), ` ${extent(members)}`),
  );
  const row = el("div.problem", link);
  rows.set(lead.problem, { row, link, members, filters });
  return row;
}

function buildList(filters) {
  const matches = matcher(filters);
  visibleProblems = data.problems.map((problem) => problem.filter(matches)).filter((kept) => kept.length);
  rows.clear();
  selected = null;
  const groups = data.statuses.map((status) => {
    const group = visibleProblems.filter(([lead]) => lead.status === status);
    const heading = el("h2", `${status} · ${counted(group.length, "problem")}`);
    return group.length && [heading, group.map((members) => problemRow(members, filters))];
  });
  byId("list").replaceChildren(el("div", groups));
  byId("list").hidden = !visibleProblems.length;
  const shown = number(visibleProblems.flat().length);
  byId("shown").textContent = `${shown} of ${counted(findings.length, "finding")}`;
}

/** Mark a finding in the list. Its problem opens to show the others with the same cause. */
function select(finding) {
  const list = byId("list");
  const hadFocus = list.contains(document.activeElement);
  list.querySelector(".members")?.remove();
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const { row, link, members, filters } = rows.get(finding.problem);
  const links = members.slice(1).map((member) => {
    const label = member.status === "known" ? "" : `${words(member.kind)} in ${member.op} · `;
    const text = `${label}${data.columns[member.column]} · ${counted(member.count, "case")}`;
    return el("a", { href: address({ ...filters, finding: member.name }) }, el("div.quiet", text));
  });
  row.append(el("div.members", links));
  const current = [link, ...links][members.indexOf(finding)];
  markCurrent(current, true);
  if (hadFocus) current.focus({ preventScroll: true });
  // Only the list scrolls; scrollIntoView would move the page as well.
  const [inner, outer] = [current.getBoundingClientRect(), list.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > Math.min(outer.bottom, innerHeight)) {
    list.scrollTop += inner.top - outer.top - 40;
  }
}

function emptyDetail(state) {
  const cell = cellAt(data.columns.indexOf(state.target), data.ops.indexOf(state.op), data.dtypes.indexOf(state.dtype));
  const message = findings.length ? "No finding matches these filters." : "There are no findings.";
  return el("div", el("p", message), cell && el("p.quiet", describeCell(cell)));
}

function showFindings(state) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, state[name] ?? ""]));
  for (const [name, value] of Object.entries(filters)) {
    const control = byId(`filter-${name}`);
    // Typing runs ahead of the address, so the search box is not reset under the user's hands.
    if (name !== "q" || control !== document.activeElement) control.value = value;
    control.classList.toggle("active", Boolean(value));
  }
  if (listedFilters !== address(filters)) buildList(filters);
  listedFilters = address(filters);

  const visible = visibleProblems.flat();
  const asked = findingsByName.get(state.finding);
  selected = visible.includes(asked) ? asked : visible[0];
  if (selected) select(selected);
  const detail = byId("detail");
  detail.replaceChildren(selected ? findingDetail(selected) : emptyDetail(state));
  if (state.finding && !asked) {
    detail.prepend(el("p.callout", `This report has no finding named ${state.finding}.`));
  }
  const { top } = detail.getBoundingClientRect();
  const outOfSight = top < 0 || (asked && top > innerHeight * 0.7);
  if (outOfSight) byId("tabs").scrollIntoView();
}

function stepSelection(step) {
  const visible = visibleProblems.flat();
  const asked = findingsByName.get(currentState().finding);
  const next = visible[Math.max(visible.indexOf(asked), 0) + step];
  if (next) adjust({ finding: next.name });
}

function showWhatIsNew() {
  const fresh = data.problems.filter(([lead]) => lead.status === "new");
  const item = ([lead]) =>
    el("li", chip("new", words(lead.kind)), " ", el("a", { href: address({ finding: lead.name }) }, lead.title));
  const rest = fresh.length - NEW_SHOWN;
  byId("whats-new")?.append(
    ...fresh.slice(0, NEW_SHOWN).map(item),
    rest > 0 ? el("li", el("a", { href: address({ status: "new" }) }, `and ${number(rest)} more`)) : "",
  );
}
