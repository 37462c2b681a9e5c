// Every operator of the build: how it is judged, or why it is not.

const TIERS = {
  modelled: "The reference computes the value.",
  lawful: "A call must agree with plainer calls of the same operator. Only a formula says which value is right.",
  "left out": "Nothing is judged.",
};
const NAMES_UNFOLDED = 60;

const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function operatorTag({ name, op, evidence }) {
  if (!data.ops.includes(op) || !evidence) return el("span", name);
  const title = op === name ? "Its row of the heat map" : `Tried as ${op}`;
  return el("a", { href: address({ view: "matrix", row: op }), title }, name);
}

function operatorGroup([heading, members], open) {
  return el(
    "details",
    open ? { open: "" } : {},
    el("summary", heading, el("span.quiet", ` ${number(members.length)}`)),
    el("div.tags", members.map(operatorTag)),
  );
}

function tierCard(tier, members, open) {
  const heading = ({ detail, evidence }) => capitalised([detail, evidence].filter(Boolean).join(", "));
  const rank = ([{ evidence }]) => data.evidence.indexOf(evidence);
  const covered = members.filter(({ evidence }) => data.covered.includes(evidence));
  const count = (operators) => unique(operators.map(({ name }) => name)).length;
  const groups = [...Map.groupBy(members, heading)].sort(
    ([, one], [, other]) => rank(one) - rank(other) || other.length - one.length,
  );
  return el(
    "div.card",
    el("h3", `${tier === "lawful" ? "Without a model" : capitalised(tier)}: ${counted(count(members), "operator")}`, covered.length > 0 && `, ${number(count(covered))} covered in this run`),
    el("p.quiet", Object.hasOwn(TIERS, tier) && TIERS[tier]),
    groups.map((group) => operatorGroup(group, open)),
  );
}

function showOperators(state) {
  const wanted = bareName(state.find ?? "");
  const kept = data.operators
    .map(([name, tier, detail, op, evidence]) => ({ name, tier, detail, op, evidence }))
    .filter(({ name }) => name.toLowerCase().includes(wanted));
  const tiers = Map.groupBy(kept, ({ tier }) => tier);
  const cards = unique([...Object.keys(TIERS), ...tiers.keys()])
    .filter((tier) => tiers.has(tier))
    .map((tier) => tierCard(tier, tiers.get(tier), kept.length <= NAMES_UNFOLDED));
  byId("operators").replaceChildren(...(cards.length ? cards : [el("p", "No operator has such a name.")]));
  showValue(byId("find-operator"), state.find ?? "");
}

function setUpOperators() {
  byId("find-operator").addEventListener("input", ({ target }) => adjust({ find: target.value }));
}
