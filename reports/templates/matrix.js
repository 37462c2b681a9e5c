// The operation × dtype heat map of one target.

const STATES = {
  pass: ["✓", "passed"],
  agreed: ["≈", "only agreed with itself"],
  refusals: ["R", "refusals only"],
  unspecified: ["·", "unspecified"],
  known: ["K", "known"],
  baselined: ["B", "baselined"],
  new: ["✕", "new"],
  unsupported: ["–", "unsupported"],
  partial: ["◐", "partly run"],
  not_run: ["?", "not run"],
  absent: ["", "no cases"],
};
const PROBLEM_STATES = ["new", "baselined", "known"];
const CLEAN_ROWS_SHOWN = 40;
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const grids = [];
const unfolded = new Set();
let drawn = null;
let drawnColumn = 0;

function cellAt(column, op, dtype) {
  if (column < 0 || op < 0 || dtype < 0) return null;
  const key = (row, place) => row * data.dtypes.length + place;
  grids[column] ??= new Map(data.cells[column].map((entry) => [key(entry[0], entry[1]), entry]));
  const [, , state = "absent", reason = 0, exhaustive = 0, ...counts] = grids[column].get(key(op, dtype)) ?? [];
  return { column, op, dtype, state, counts, reason: data.texts[reason], exhaustive: data.texts[exhaustive] };
}

const wasJudged = (cell) => !["absent", "unsupported", "not_run"].includes(cell.state);

function describeCell(cell) {
  const counts = cell.counts
    .map((count, index) => [count, data.counts[index]])
    .filter(([count]) => count)
    .map(([count, label]) => `${number(count)} ${label}`);
  const name = `${data.ops[cell.op]} in ${data.dtypes[cell.dtype]} on ${data.columns[cell.column]}`;
  const inputs = cell.exhaustive ? ` Checked for all of: ${cell.exhaustive}.` : " Inputs were sampled.";
  const reason = cell.reason && ` (${cell.reason})`;
  return `${name}: ${counts.join(", ") || "no cases"}${reason}.${wasJudged(cell) ? inputs : ""}`;
}

function cellNode(tag, state, exhaustive) {
  const [sign, name] = STATES[state];
  const label = exhaustive ? `${name}, checked for all inputs` : name;
  return el(`${tag}.cell.${state}.${exhaustive ? "exhaustive" : ""}`, { "aria-label": label }, sign);
}

/** The operations with a case on this target, by family. Problems come first at both levels. */
function familiesOf(column, wanted) {
  const ranks = new Map();
  for (const [op, , state] of data.cells[column]) {
    const rank = [...PROBLEM_STATES, state].indexOf(state);
    ranks.set(op, Math.min(ranks.get(op) ?? rank, rank));
  }
  const rows = [...ranks]
    .map(([op, rank]) => ({ op, rank, family: data.families[op] }))
    .filter(({ op, family }) => data.ops[op].toLowerCase().includes(wanted) || family.includes(wanted))
    .sort((one, other) => one.rank - other.rank || one.op - other.op);
  return [...Map.groupBy(rows, (row) => row.family)].sort(
    ([one, [lead]], [other, [otherLead]]) => lead.rank - otherLead.rank || one.localeCompare(other),
  );
}

function familyBody(column, [family, rows]) {
  const troubled = rows.filter((row) => row.rank < PROBLEM_STATES.length);
  const clean = rows.length - troubled.length;
  const isFolded = clean > CLEAN_ROWS_SHOWN && !unfolded.has(family);
  const unfold = el("button", { type: "button" }, `Show ${number(clean)} without findings`);
  unfold.addEventListener("click", () => {
    unfolded.add(family);
    const whole = familyBody(column, [family, rows]);
    body.replaceWith(whole);
    focusCell(whole.rows[troubled.length + 1].cells[1]);
  });
  const summary = `${counted(rows.length, "operation")}, ${number(troubled.length)} with findings`;
  const heading = el("span", el("b", family), ` ${summary} `, isFolded && unfold);
  const body = el(
    "tbody",
    el("tr.family", el("th", { scope: "rowgroup", colspan: data.dtypes.length + 1 }, heading)),
    (isFolded ? troubled : rows).map(({ op }) =>
      el(
        "tr",
        { "data-op": op },
        el("th", { scope: "row", title: data.ops[op] }, data.ops[op]),
        data.dtypes.map((_, dtype) => {
          const cell = cellAt(column, op, dtype);
          return cellNode("td", cell.state, cell.exhaustive);
        }),
      ),
    ),
  );
  return body;
}

function showMatrix(state) {
  const column = Math.max(data.columns.indexOf(state.on ?? state.target), 0);
  const wanted = bareName(state.row ?? "");
  showValue(byId("find-row"), state.row ?? "");
  [...byId("matrix-targets").children].forEach((link, index) => {
    markCurrent(link, index === column);
    link.href = address({ ...state, on: data.columns[index] });
  });
  if (!data.columns.length) byId("cell-info").textContent = "Nothing was run.";
  if (drawn === `${column} ${wanted}` || !data.columns.length) return;
  [drawn, drawnColumn] = [`${column} ${wanted}`, column];
  const heading = data.dtypes.map((dtype) => el("th", { scope: "col" }, el("span", dtype)));
  const bodies = familiesOf(column, wanted).map((family) => familyBody(column, family));
  byId("matrix").replaceChildren(el("thead", el("tr", el("td"), heading)), ...bodies);
  byId("matrix").querySelector(".cell")?.setAttribute("tabindex", "0");
  byId("cell-info").textContent = bodies.length
    ? "Point at a square, or use the arrow keys. Click or press Enter for its findings."
    : "No operation or family has such a name.";
}

/** One cell at a time takes the focus, so that Tab crosses the whole map in one step. */
function focusCell(node) {
  const last = byId("matrix").querySelector("[tabindex]");
  node.tabIndex = 0;
  node.focus({ preventScroll: true });
  if (last !== node) last?.removeAttribute("tabindex");
}

/** The headings and the line below the map stay in place, and would cover it. */
function revealCell(node) {
  const frame = byId("matrix").parentNode;
  const box = (other) => other.getBoundingClientRect();
  const overshoot = (start, end, least, most) => (start < least ? start - least : Math.max(end - most, 0));
  byId("cell-info").scrollIntoView({ block: "nearest" });
  if (box(frame).top < 0) frame.scrollIntoView();
  const { top, bottom, left, right } = box(node);
  const floor = Math.min(box(frame).top + frame.clientHeight, box(byId("cell-info")).top);
  frame.scrollBy(
    overshoot(left, right, box(node.parentNode.cells[0]).right, box(frame).left + frame.clientWidth),
    overshoot(top, bottom, box(byId("matrix").tHead.querySelector("th")).bottom, floor),
  );
  // The last rows can still lie under the line, which sticks to the window.
  scrollBy(0, Math.max(box(node).bottom - box(byId("cell-info")).top, 0));
}

function setUpMatrix() {
  const matrix = byId("matrix");
  byId("matrix-targets").append(...data.columns.map((target) => el("a.button", target)));
  byId("find-row").addEventListener("input", ({ target }) => adjust({ row: target.value }));
  byId("legend").append(
    ...Object.entries(STATES).map(([state, [, name]]) => el("span", cellNode("span", state), name)),
    el("span", cellNode("span", "pass", true), "checked for all inputs of a stated kind; the rest are sampled"),
  );
  const onCell = (type, act) =>
    matrix.addEventListener(type, (event) => {
      const node = event.target.closest("td.cell");
      if (node) act(cellAt(drawnColumn, Number(node.parentNode.dataset.op), node.cellIndex - 1), node, event);
    });
  const describe = (cell) => (byId("cell-info").textContent = describeCell(cell));
  const open = ({ column, op, dtype }, node) => {
    focusCell(node);
    location.hash = address({ target: data.columns[column], op: data.ops[op], dtype: data.dtypes[dtype] });
  };
  onCell("mousemove", describe);
  onCell("focusin", (cell, node) => {
    describe(cell);
    if (node.matches(":focus-visible")) revealCell(node);
  });
  onCell("click", open);
  onCell("keydown", (cell, node, event) => {
    if (event.key === "Enter") open(cell, node);
    if (!Object.hasOwn(ARROWS, event.key)) return;
    event.preventDefault();
    const [down, right] = ARROWS[event.key];
    const rows = [...matrix.querySelectorAll("tr[data-op]")];
    const next = rows[rows.indexOf(node.parentNode) + down]?.cells[node.cellIndex + right];
    if (next?.matches("td")) focusCell(next);
  });
}
