// Targets and releases side by side: only where they disagree.

const COMPARED_ROWS = 400;

function comparisonTable(headings, entries, toRow) {
  if (!entries.length) return el("p.listing-end", "None.");
  const body = el("tbody", entries.slice(0, COMPARED_ROWS).map(toRow));
  const more = el("button.listing-end", { type: "button" }, `Show all ${number(entries.length)}`);
  more.addEventListener("click", () => {
    for (const entry of entries.slice(COMPARED_ROWS)) body.append(toRow(entry));
    more.remove();
  });
  const heading = el("tr", [...headings, ...data.columns].map((name) => el("th", name)));
  return [
    el("div.scrolls", el("table.listing", el("thead", heading), body)),
    entries.length > COMPARED_ROWS && more,
  ];
}

/** For each column: the problem's findings there, or what their absence means. */
function presence(problem) {
  const reach = problem.flatMap((finding) => finding.reach);
  // Elsewhere the same finding may be baselined, or grouped into another problem.
  const alike = unique(problem.map((finding) => finding.cause)).flatMap((cause) => findingsByCause.get(cause));
  return data.columns.map((_, column) => {
    const members = alike.filter((finding) => finding.column === column);
    const states = reach.map(([op, dtype]) => cellAt(column, op, dtype)).filter(wasJudged);
    const isBlind = problem.every((finding) => data.blind[column].includes(finding.kind));
    return { members, absence: absence(states, isBlind) };
  });
}

/** Green only where the problem could have shown. */
function absence(cells, isBlind) {
  if (!cells.length) return chip("", "? not run");
  if (isBlind) return chip("", "– cannot show it");
  const notRun = data.counts.indexOf("not run");
  return cells.some((cell) => cell.counts[notRun]) ? chip("", "◐ not seen, partly run") : chip("pass", "✓ not seen");
}

function presenceRow({ problem: [lead], columns }) {
  const cell = ({ members, absence }) => {
    if (!members.length) return absence;
    const [{ name, status }] = members;
    const text = `${STATES[status][0]} ${counted(total(members), "case")}`;
    return el("a", { href: address({ finding: name }) }, chip(status, text));
  };
  return el(
    "tr",
    el("th", { scope: "row" }, el("a", { href: address({ finding: lead.name }) }, prose(lead.title))),
    el("td.quiet", words(lead.kind)),
    columns.map((column) => el("td", cell(column))),
  );
}

/** Cells whose results differ, with an operation's dtypes together where they differ alike. */
function disagreeingCells() {
  return data.ops.flatMap((name, op) => {
    const patterns = new Map();
    data.dtypes.forEach((dtypeName, dtype) => {
      const states = data.columns.map((_, column) => cellAt(column, op, dtype).state);
      // What did run of a partly run cell has passed.
      const answers = states.filter((state) => !["absent", "not_run"].includes(state));
      if (unique(answers.map((state) => (["partial", "agreed"].includes(state) ? "pass" : state))).length < 2) return;
      const key = states.join();
      if (!patterns.has(key)) patterns.set(key, { op: name, states, dtypes: [] });
      patterns.get(key).dtypes.push(dtypeName);
    });
    return [...patterns.values()];
  });
}

function disagreementRow({ op, dtypes, states }) {
  return el(
    "tr",
    el("th", { scope: "row" }, el("a", { href: address({ op }) }, el("code", op))),
    el("td", el("div.tags", dtypes.map((dtype) => el("a", { href: address({ op, dtype }) }, dtype)))),
    states.map((state) => el("td", chip(state, STATES[state].join(" ").trim()))),
  );
}

function showComparison() {
  const view = byId("view-compare");
  if (view.hasChildNodes()) return;
  const partial = data.problems
    .map((problem) => ({ problem, columns: presence(problem) }))
    .filter(({ columns }) => columns.some(({ members }) => !members.length));
  const everywhere = counted(data.problems.length - partial.length, "other defect");
  view.append(
    el(
      "div",
      el("h2", "Defects that only some have ", el("span.quiet", `(${everywhere} on all)`)),
      comparisonTable(["Defect", "Symptom"], partial, presenceRow),
      el("h2", "Operations and dtypes where they disagree"),
      comparisonTable(["Operation", "Dtypes"], disagreeingCells(), disagreementRow),
    ),
  );
}
