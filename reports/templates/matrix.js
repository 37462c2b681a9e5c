// The operation × dtype heat map of one target.

const STATES = {
  pass: ["✓", "passed"],
  known: ["K", "known"],
  baselined: ["B", "baselined"],
  new: ["✕", "new"],
  unsupported: ["–", "unsupported"],
  partial: ["◐", "partly run"],
  not_run: ["?", "not run"],
  absent: ["", "no cases"],
};
const OUTCOME_NAMES = { pass: "passed", unspecified: "passed with unspecified values" };
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const grids = [];
let drawnColumn = null;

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
    .map((count, index) => [count, data.outcomes[index]])
    .filter(([count]) => count)
    .map(([count, outcome]) => `${number(count)} ${OUTCOME_NAMES[outcome] ?? words(outcome)}`);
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

function showMatrix(state) {
  const column = Math.max(data.columns.indexOf(state.target), 0);
  if (column === drawnColumn || !data.columns.length) return;
  drawnColumn = column;
  [...byId("matrix-targets").children].forEach((link, index) => markCurrent(link, index === column));
  const heading = data.dtypes.map((dtype) => el("th", { scope: "col" }, el("span", dtype)));
  const body = data.ops.map((name, op) =>
    el(
      "tr",
      el("th", { scope: "row" }, name),
      data.dtypes.map((_, dtype) => {
        const cell = cellAt(column, op, dtype);
        return cellNode("td", cell.state, cell.exhaustive);
      }),
    ),
  );
  byId("matrix").replaceChildren(el("thead", el("tr", el("td"), heading)), el("tbody", body));
  byId("matrix").querySelector(".cell")?.setAttribute("tabindex", "0");
  byId("cell-info").textContent = "Point at a cell, or use the arrow keys. Click or press Enter for its findings.";
}

function setUpMatrix() {
  const matrix = byId("matrix");
  byId("matrix-targets").append(
    ...data.columns.map((target) => el("a.button", { href: address({ view: "matrix", target }) }, target)),
  );
  byId("legend").append(
    ...Object.entries(STATES).map(([state, [, name]]) => el("span", cellNode("span", state), name)),
    el("span", cellNode("span", "pass", true), "checked for all inputs of a stated kind; the rest are sampled"),
  );
  const onCell = (type, act) =>
    matrix.addEventListener(type, (event) => {
      const node = event.target.closest("td.cell");
      if (node) act(cellAt(drawnColumn, node.parentNode.sectionRowIndex, node.cellIndex - 1), event);
    });
  const describe = (cell) => (byId("cell-info").textContent = describeCell(cell));
  const open = ({ column, op, dtype }) => {
    location.hash = address({ target: data.columns[column], op: data.ops[op], dtype: data.dtypes[dtype] });
  };
  onCell("mousemove", describe);
  onCell("focusin", describe);
  onCell("click", open);
  onCell("keydown", (cell, event) => {
    if (event.key === "Enter") open(cell);
    if (!Object.hasOwn(ARROWS, event.key)) return;
    event.preventDefault();
    const [down, right] = ARROWS[event.key];
    const next = matrix.tBodies[0].rows[cell.op + down]?.cells[cell.dtype + 1 + right];
    if (!next?.matches("td")) return;
    // One cell at a time takes the focus, so that Tab crosses the whole map in one step.
    next.tabIndex = 0;
    next.focus();
    event.target.removeAttribute("tabindex");
  });
}
