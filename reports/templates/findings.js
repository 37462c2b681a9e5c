// The filters, and the list of problems beside the selected finding.

const FILTERS = ["q", "status", "kind", "target", "op", "dtype", "rule"];
const SEARCHED = [
  ...["id", "name", "status", "title", "kind", "severity", "rule", "stage", "when"],
  ...["case", "expected", "observed", "error", "reason", "link", "sites"],
];
const NEW_SHOWN = 3;
const operationsByOperator = new Map(data.operators.map(([name, , , op]) => [name, op]));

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
  byId("list").addEventListener("click", ({ target }) => {
    if (target.closest("a")) byId("detail").focus({ preventScroll: true });
  });
  byId("clear").addEventListener("click", () => (location.hash = address({ view: "findings" })));
}

function searchText(finding) {
  finding.searchText ??= [
    ...SEARCHED.map((field) => finding[field]),
    words(finding.kind),
    ...finding.ops,
    ...finding.dtypes,
  ]
    .join("\n")
    .toLowerCase();
  return finding.searchText;
}

/** `torch.half` is float16, and not bfloat16. `new` is a status, and not `new_full`. */
function termMatcher(term) {
  if (data.statuses.includes(term)) return (finding) => finding.status === term;
  const name = term.replace(/^torch\./, "");
  const dtype = Object.hasOwn(data.aliases, name) ? data.aliases[name] : name;
  const hasDtype = (finding) => finding.dtypes.includes(dtype);
  // A bare `long` or `half` may be a word of a title.
  if (data.every_dtype.includes(dtype) && (name !== term || name === dtype)) return hasDtype;
  const op = operationsByOperator.get(bareName(term)) || bareName(term);
  const text = term.replace(/^(?:pytorch\/pytorch)?#(?=\d)/, "");
  return (finding) => searchText(finding).includes(text) || hasDtype(finding) || finding.ops.includes(op);
}

/** The finding's cells that the filters let through. */
const reachWithin = (finding, { op, dtype }) =>
  finding.reach.filter((entry) => (!op || data.ops[entry[0]] === op) && (!dtype || data.dtypes[entry[1]] === dtype));

const casesIn = (reach) => reach.reduce((sum, [, , count]) => sum + count, 0);

function matcher(state) {
  const terms = (state.q ?? "").toLowerCase().split(/\s+/).filter(Boolean).map(termMatcher);
  const allows = (name, value) => !state[name] || state[name] === value;
  return (finding) =>
    ["status", "kind", "rule"].every((name) => allows(name, finding[name])) &&
    allows("target", data.columns[finding.column]) &&
    reachWithin(finding, state).length > 0 &&
    terms.every((matches) => matches(finding));
}

function extent(members, filters) {
  const targets = unique(members.map((finding) => data.columns[finding.column]));
  const reach = members.flatMap((finding) => reachWithin(finding, filters));
  return [
    counted(casesIn(reach), "case"),
    data.columns.length > 1 && listed(targets, 1),
    members.length > 1 && counted(members.length, "finding"),
    listed(unique(reach.map(([op]) => data.ops[op])), 2),
  ]
    .filter(Boolean)
    .join(" · ");
}

/** What sets a finding apart from the others of its problem. */
function distinction(finding, members) {
  const labels = [
    (each) => data.columns[each.column],
    (each) => words(each.kind),
    (each) => each.way,
    (each) => `${each.op} in ${each.dtype}`,
    ...finding.condition.map(([trait]) => (each) => {
      const [, values] = each.condition.find(([other]) => other === trait) ?? [];
      return values && `${trait}: ${values}`;
    }),
  ];
  const differing = labels.filter((label) => unique(members.map(label)).length > 1).map((label) => label(finding));
  return [...differing, counted(finding.count, "case")].filter(Boolean).join(" · ");
}

function problemRow(members, filters) {
  const [lead] = members;
  const link = el(
    "a",
    { href: address({ ...filters, finding: lead.name }) },
    el("div", prose(lead.title)),
    el("div.quiet", chip(lead.status, words(lead.kind)), ` ${extent(members, filters)}`),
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
    const heading = el("h2", `${status} · ${counted(group.length, "defect")}`);
    return group.length && [heading, group.map((members) => problemRow(members, filters))];
  });
  byId("list").replaceChildren(el("div", groups, el("p.quiet", "A case that shows several defects counts under each.")));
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
  const links = (members.length > 1 ? members : []).map((member) =>
    el("a", { href: address({ ...filters, finding: member.name }) }, el("div.quiet", distinction(member, members))),
  );
  row.append(el("div.members", links));
  const current = links[members.indexOf(finding)] ?? link;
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
    showValue(control, value);
    control.classList.toggle("active", Boolean(value));
  }
  if (listedFilters !== address(filters)) buildList(filters);
  listedFilters = address(filters);

  const visible = visibleProblems.flat();
  const asked = findingNamed(state.finding);
  selected = visible.includes(asked) ? asked : visible[0];
  if (selected) select(selected);
  const detail = byId("detail");
  detail.replaceChildren(selected ? findingDetail(selected, filters) : emptyDetail(state));
  if (state.finding && !asked) {
    detail.prepend(el("p.callout", `This report has no finding named ${state.finding}.`));
  } else if (asked && asked !== selected) {
    detail.prepend(el("p.callout", `The filters hide ${asked.id}.`));
  }
  const { top } = detail.getBoundingClientRect();
  const outOfSight = top < 0 || (asked && top > innerHeight * 0.7);
  if (outOfSight) revealFinding();
}

function revealFinding() {
  const isBelowList = byId("detail").offsetTop > byId("list").offsetTop;
  byId(isBelowList ? "detail" : "tabs").scrollIntoView();
}

function focusList() {
  byId("list").querySelector("[aria-current]")?.focus();
}

function stepSelection(step) {
  const visible = visibleProblems.flat();
  const asked = findingNamed(currentState().finding);
  const next = visible[Math.max(visible.indexOf(asked), 0) + step];
  if (next) adjust({ finding: next.name });
}

function showWhatIsNew() {
  const fresh = data.problems.filter(([lead]) => lead.status === "new");
  const item = ([lead]) =>
    el("li", el("a", { href: address({ finding: lead.name }) }, prose(lead.title)));
  const rest = fresh.length - NEW_SHOWN;
  byId("whats-new")?.append(
    ...fresh.slice(0, NEW_SHOWN).map(item),
    rest > 0 ? el("li", el("a", { href: address({ status: "new" }) }, `and ${number(rest)} more`)) : "",
  );
}
