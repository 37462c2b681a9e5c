// The data, the address bar's state and small builders. All text reaches the page as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const findings = data.problems.flat();
const findingsByName = new Map(findings.map((finding) => [finding.name, finding]));
// An id is unique for one release. Of several, it names the first.
const findingsById = new Map(findings.toReversed().map((finding) => [finding.id, finding]));
const findingNamed = (name) => findingsByName.get(name) ?? findingsById.get(name);
const findingsByCause = Map.groupBy(findings, (finding) => finding.cause);
const rulesById = new Map(data.rules.map((rule) => [rule.id, rule]));
for (const problem of data.problems) for (const finding of problem) finding.problem = problem;

const byId = (id) => document.getElementById(id);
const number = new Intl.NumberFormat("en-US").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name.replace(/[-_]/g, " ");
const unique = (values) => [...new Set(values)];
const total = (entries) => entries.reduce((sum, entry) => sum + entry.count, 0);

function listed(names, limit) {
  if (names.length <= limit + 1) return names.join(", ");
  return `${names.slice(0, limit).join(", ")} and ${names.length - limit} more`;
}

/** `el("td.wrong", {title}, ...children)`. Children that are false or empty are left out. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ").trim();
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function markCurrent(node, current) {
  if (current) node.setAttribute("aria-current", "true");
  else node.removeAttribute("aria-current");
}

/** Titles, rules and reasons put code between backticks. */
const prose = (text) => text.split(/`([^`]+)`/).map((piece, index) => (index % 2 ? el("code", piece) : piece));

const chip = (style, text) => el(`span.chip.${style}`, text);

function copyButton(label, text) {
  const button = el("button", { type: "button" }, label);
  button.addEventListener("click", async () => {
    button.textContent = (await copy(text)) ? "Copied" : "Could not copy";
    setTimeout(() => (button.textContent = label), 1500);
  });
  return button;
}

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // CI systems often serve artifacts over plain HTTP, where there is no clipboard API.
    const focused = document.activeElement;
    const area = el("textarea", { style: "position: fixed; top: 0; opacity: 0" }, text);
    document.body.append(area);
    area.select();
    const copied = document.execCommand("copy");
    area.remove();
    focused.focus();
    return copied;
  }
}

// What is shown lives in the address, so that every view and finding has a link.
function currentState() {
  const text = location.hash.slice(1);
  // An id alone, as the terminal prints it, is a link too.
  return Object.fromEntries(new URLSearchParams(text && !text.includes("=") ? `finding=${text}` : text));
}

const address = (state) =>
  `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

/** Change what is shown without adding a step to the history. */
const adjust = (changes) => location.replace(address({ ...currentState(), ...changes }));

/** Leaves the caret where it is while a person types. */
function showValue(control, value) {
  if (control.value !== value) control.value = value;
}

/** An operator's name, however it is pasted: `aten.add.Tensor`, `F.relu`, `x.fill_()`. */
const bareName = (text) =>
  text
    .trim()
    .toLowerCase()
    .replace(/^(?:(?:torch\.)?ops\.(\w+)\.|(aten)\.|(\w+)::)(\w+).*/, "$1$2$3::$4")
    .replace(/^(?:aten::|(?:torch|nn|functional|tensor|f|x)?\.)+|\(.*/g, "")
    .replace(/^(special|linalg|fft)\./, "$1_");
