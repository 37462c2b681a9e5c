// Source, bits and storage, drawn so that the difference is the first thing seen.

const TOKENS =
  /(#.*)|("[^"\n]*"|'[^'\n]*'|\b(?:True|False|None)\b|\b\d[\w.]*(?:(?<=e)[-+]\d+j?)?)/g;

function highlighted(source) {
  const pieces = [];
  let end = 0;
  for (const match of source.matchAll(TOKENS)) {
    pieces.push(source.slice(end, match.index));
    pieces.push(el(match[1] ? "span.comment" : "span.literal", match[0]));
    end = match.index + match[0].length;
  }
  return [...pieces, source.slice(end)];
}

/** Given a `script`, the button copies that: the same case, with its imports and its check. */
function sourceBlock(text, { python = false, script = "" } = {}) {
  const shown = text.trimEnd();
  const button = script ? copyButton("Copy script", script) : copyButton("Copy", text);
  return el("div.source", el("pre", python ? highlighted(shown) : shown), button);
}

/** The digits of each field of a hexadecimal pattern, or null if it does not fit the fields. */
function splitBits(hex, widths) {
  const digits = /^(?:0x)?([0-9a-f]+)$/i.exec(hex ?? "")?.[1];
  const width = widths.reduce((sum, part) => sum + part, 0);
  if (!digits || width > 128) return null;
  const binary = BigInt(`0x${digits}`).toString(2).padStart(width, "0");
  if (binary.length !== width) return null;
  let end = 0;
  return widths.map((part) => binary.slice(end, (end += part)));
}

function bitRow(label, value, hex, own, other) {
  const marked = (field, index) =>
    [...field].map((bit, place) => (other && other[index][place] !== bit ? el("mark", bit) : bit));
  return el(
    "tr",
    el("th.quiet", label),
    el("td", value),
    el("td.quiet", hex && (own ? hex.replace(/^(0x)?/i, "0x") : hex)),
    own?.map((field, index) => field && el("td.field", marked(field, index))),
  );
}

function elementRows(element, labels) {
  const names = element.fields.length === 3 ? ["sign", "exponent", "mantissa"] : ["bits"];
  const parts = Math.max(element.expected_bits.length, element.observed_bits.length, 1);
  return Array.from({ length: parts }, (_, part) => {
    const [expectedHex, observedHex] = [element.expected_bits[part], element.observed_bits[part]];
    const expected = splitBits(expectedHex, element.fields);
    const observed = splitBits(observedHex, element.fields);
    const component = parts === 2 ? [", real part", ", imaginary part"][part] : "";
    return el(
      "tbody",
      el(
        "tr.names",
        el("th", { colspan: 3 }, element.where + component),
        (expected ?? observed)?.map((field, index) => field && el("th", names[index])),
      ),
      bitRow(labels[0], part ? "" : element.expected, expectedHex, expected, observed),
      bitRow(labels[1], part ? "" : element.observed, observedHex, observed, expected),
    );
  });
}

function bitsTable(elements, areCalls) {
  const labels = areCalls ? ["first call", "second call"] : ["expected", "observed"];
  return el("div.scrolls", el("table.bits", elements.map((element) => elementRows(element, labels))));
}

function faultOf(slot) {
  if (!slot.wrong) return "";
  if (!slot.written) return "stray";
  return slot.observed === slot.before ? "missed" : "wrong";
}

function storagePicture(slots) {
  const row = (style, label, cell) =>
    el(
      `tr.${style}`,
      el("th", label),
      slots.map((slot, index) => [
        index > 0 && slot.offset !== slots[index - 1].offset + 1 && el("td.gap", style ? "" : "…"),
        cell(slot),
      ]),
    );
  const written = (slot) => (slot.written ? "written" : "");
  return [
    el(
      "div.scrolls",
      el(
        "table.storage",
        row("bare", "offset", (slot) => el("td", String(slot.offset))),
        row("", "before", (slot) => el("td", slot.before)),
        row("", "expected", (slot) => el(`td.${written(slot)}`, slot.expected)),
        row("", "observed", (slot) => el(`td.${slot.wrong ? "wrong" : written(slot)}`, slot.observed)),
        row("bare.marks", "", (slot) => el("td", faultOf(slot))),
      ),
    ),
    el("p.quiet", "Solid boxes are to be written. Dashed ones must keep their value."),
  ];
}
