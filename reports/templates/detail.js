// One finding in full.

const CONFIRMATIONS = {
  confirmed: "confirmed in a fresh process",
  flaky: "flaky: passed in a fresh process",
};
const EAGER_CPU = {
  wrong: "Eager CPU is wrong on this case too, so this target may have inherited the defect.",
  differs: "Eager CPU is wrong on this case too, but differently.",
  right: "Eager CPU is right on this case.",
};
const TAGS_SHOWN = 24;

function section(heading, ...children) {
  const content = children.flat(Infinity).filter(Boolean);
  return content.length > 0 && [el("h3", heading), content];
}

/** Names with the number of cases that reach each; `axis` picks operations (0) or dtypes (1). */
function reachTags(finding, axis) {
  const [filter, names] = axis ? ["dtype", data.dtypes] : ["op", data.ops];
  const cases = new Map();
  for (const entry of finding.reach) cases.set(entry[axis], (cases.get(entry[axis]) ?? 0) + entry[2]);
  const tags = [...cases]
    .sort(([first], [second]) => first - second)
    .map(([index, count]) =>
      el(
        "a",
        { href: address({ [filter]: names[index], finding: finding.name }) },
        names[index],
        el("span.quiet", ` ${number(count)}`),
      ),
    );
  const rest = tags.splice(TAGS_SHOWN);
  return [
    el("div.tags", tags),
    rest.length && el("details", el("summary", `${rest.length} more`), el("div.tags", rest)),
  ];
}

function reachFacts(finding) {
  const targets = findingsByCause
    .get(finding.cause)
    .map((other) =>
      el(
        "a",
        { href: address({ finding: other.name }) },
        data.columns[other.column],
        el("span.quiet", ` ${number(other.count)}`),
      ),
    );
  const facts = [
    ["Operations", reachTags(finding, 0)],
    ["Dtypes", reachTags(finding, 1)],
    ["Targets", el("div.tags", targets)],
    ["Releases", finding.releases],
  ];
  return el("dl.facts", facts.map(([name, value]) => value && [el("dt", name), el("dd", value)]));
}

function conditionFacts(finding) {
  const facts = [
    ["When", finding.when],
    ["Operations", finding.when && finding.ops.join(", ")],
    ["Fails by", finding.way],
  ].filter(([, value]) => value);
  return facts.length && el("dl.facts", facts.map(([name, value]) => [el("dt", name), el("dd", value)]));
}

/** Where two calls disagree, neither is known to be right. */
function outcomes(finding) {
  const labels = finding.calls.length ? finding.calls.map((call) => el("code", call)) : ["Expected", "Observed"];
  const outcome = (side, index) =>
    finding[side] && el(`div.${finding.calls.length ? "call" : side}`, el("b", labels[index]), el("pre", finding[side]));
  return [
    finding.calls.length && el("h3", "Two calls disagree, and either may be wrong"),
    el("div.outcomes", ["expected", "observed"].map(outcome)),
  ];
}

function grounds(finding) {
  const id = finding.deciding_rule || finding.rule;
  const rule = rulesById.get(id);
  const name = id === finding.rule ? el("a", { href: address({ rule: id }) }, el("code", id)) : el("code", id);
  return [
    finding.status !== "baselined" && finding.reason && el("p", prose(finding.reason)),
    finding.rule && el("p", name, rule && prose(`: ${rule.statement}`)),
    rule?.ground && el("p.quiet", prose(`Source: ${rule.ground}`)),
    finding.link &&
      el("p", "Related: ", finding.href ? el("a", { href: finding.href, rel: "noreferrer" }, finding.href) : finding.link),
  ];
}

function caveats(finding) {
  const ruleNote = rulesById.get(finding.rule)?.note;
  const notes = [
    finding.status === "baselined" && finding.reason && `In the baseline: ${finding.reason}`,
    finding.severity === "likely intended" && data.warnings.intended,
    !finding.examined && data.warnings.unexamined,
    finding.eager_cpu === "wrong" && EAGER_CPU.wrong,
    ruleNote && `About the rule: ${ruleNote}`,
    ...data.notes[finding.column].map((note) => `About ${data.columns[finding.column]}: ${note}`),
  ];
  return unique(notes.filter(Boolean)).map((note) => el("p.callout", note));
}

function stepItem(step) {
  return el(
    "li",
    el("code", highlighted(step.source)),
    step.outcome && el("div", el("span.quiet", "→ "), el("code", step.outcome)),
    el("ul.quiet", step.notes.map((note) => el("li", prose(note)))),
  );
}

function attachment(label, path, text, options) {
  const heading = el("summary", label, path && el("code.quiet", ` ${path}`));
  return text && el("details", heading, sourceBlock(text, options));
}

/** A finding has one example, which may lie outside the cell that was asked for. */
function elsewhere(finding, filters) {
  const isInside = [["op", finding.op], ["dtype", finding.dtype]].every(([name, own]) => [own, ""].includes(filters[name]));
  const reach = reachWithin(finding, filters);
  if (isInside && reach.length === finding.reach.length) return null;
  const place = [filters.op && `of ${filters.op}`, filters.dtype && `in ${filters.dtype}`].filter(Boolean).join(" ");
  const example = `The smallest case, shown below, is of ${finding.op} in ${finding.dtype}.`;
  const [[op, dtype]] = reach;
  const command = finding.command.replace(/--op \S+ --dtype \S+/, () => `--op ${data.ops[op]} --dtype ${data.dtypes[dtype]}`);
  return el(
    "div.callout",
    `Of its ${counted(finding.count, "case")}, ${number(casesIn(reach))} ${casesIn(reach) === 1 ? "is" : "are"} ${place}. `,
    !isInside && [example, command !== finding.command && [" This runs those:", sourceBlock(command)]],
  );
}

function findingDetail(finding, filters) {
  const link = location.href.split("#")[0] + address({ finding: finding.name });
  const confirmed = Object.hasOwn(CONFIRMATIONS, finding.confirmation);
  return el(
    "div",
    el(
      "div.badges",
      chip(finding.status, finding.status),
      chip("", words(finding.kind)),
      finding.severity && chip("", `severity: ${finding.severity}`),
      chip("", `${finding.target}, torch ${finding.torch}`),
      confirmed
        ? chip(finding.confirmation, CONFIRMATIONS[finding.confirmation])
        : chip("", "not rerun in a fresh process"),
      copyButton("Copy link", link),
    ),
    el("h2", prose(finding.title)),
    el("p.quiet", el("code", finding.id), ` · ${counted(finding.count, "case")}`),
    elsewhere(finding, filters),
    caveats(finding),
    section("Called at", finding.sites.length && el("div.tags", finding.sites.map((site) => el("span", site)))),
    section("Smallest case", sourceBlock(finding.case, { python: true, script: finding.repro_source })),
    outcomes(finding),
    ["right", "differs"].includes(finding.eager_cpu) && el("p.quiet", EAGER_CPU[finding.eager_cpu]),
    finding.stage && el("p.quiet", `The first stage that is wrong: ${finding.stage}.`),
    attachment("The whole error", "", finding.error),
    section("What it printed", finding.output && el("pre", finding.output)),
    section("Condition", conditionFacts(finding)),
    section("Storage", finding.storage.length && storagePicture(finding.storage)),
    section("Bits that differ", finding.elements.length && bitsTable(finding.elements, finding.calls.length > 0)),
    section("Why it is wrong", grounds(finding)),
    section("The reference's steps", finding.steps.length && el("ol.steps", finding.steps.map(stepItem))),
    section("Cases that it reaches", reachFacts(finding)),
    section(
      "Run it again",
      finding.command && sourceBlock(finding.command),
      attachment("Standalone repro", finding.repro, finding.repro_source, { python: true }),
      attachment("Regression test for PyTorch's suite", "", finding.test, { python: true }),
      attachment("Draft of an upstream report", finding.draft, finding.draft_source),
    ),
  );
}
