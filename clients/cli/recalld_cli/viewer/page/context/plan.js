// One plan: its size, what it holds, and what it left out.

/** @import { Manifest, ManifestLine } from "recalld-protocol" */
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { memoryName, turnName } from "../lib/names.js";
import { awaited, card, details, fold, meter, note, paging, table } from "../lib/parts.js";
import { href } from "../lib/route.js";
import { CATEGORIES, swatch } from "./chart.js";

const ITEMS_SHOWN = 20;
/** @type {Record<ManifestLine["reason"], string>} */
const REASONS = {
  mandatory: "Always sent",
  recent: "Recent",
  relevant: "Matches the request",
  summary: "Stands for older turns",
  artifact: "Large, so sent as a reference",
  shortened: "Shortened to stay under the hard limit",
  privacy: "Withheld from this provider",
  older: "Older than the last cut",
  no_room: "No room",
  orphan: "A tool result without its call",
};

/** @param {Manifest} plan */
export function planDetail(plan) {
  const { limits, model } = plan;
  const applied = plan.mode === "managed" && !plan.fallback;
  const facts = details({
    Model: `${model.provider}/${model.id}, a window of ${format.number(limits.window)}`,
    Made: format.dateTime(plan.at),
    Size: `${format.number(plan.tokens)} of at most ${format.counted(limits.hard, "token")}`,
    "Not applied": !applied && (plan.fallback ?? "recalld only observes this session"),
    "Without a plan": plan.host_tokens && format.counted(plan.host_tokens, "token"),
    "Same as before": `The first ${format.counted(plan.reused_tokens, "token")}`,
    "Provider counted": plan.reported_tokens && format.counted(plan.reported_tokens, "token"),
  });
  return [
    card("This plan", facts, categories(plan)),
    h(
      "div",
      "stack",
      groups("Left out", plan.excluded ?? [], plan),
      groups("Sent", plan.included ?? [], plan),
    ),
  ];
}

/** @param {Manifest} plan */
function categories(plan) {
  const rows = Object.entries(CATEGORIES).flatMap(([name, label]) => {
    const [tokens, cap] = [plan.categories[name] ?? 0, plan.limits.caps[name]];
    const bar = meter(tokens, cap ?? plan.limits.hard, label, `of-${name}`);
    const row = [h("span", "named", swatch(name), label), bar, format.number(tokens)];
    return tokens || cap ? [[...row, cap === undefined ? "–" : format.number(cap)]] : [];
  });
  return table(["Category", "", "#Tokens", "#Cap"], rows);
}

/** @param {string} title @param {ManifestLine[]} lines @param {Manifest} plan */
function groups(title, lines, plan) {
  const absent = plan.included?.length ? "Nothing." : "Older plans keep only their totals.";
  const folds = [...Map.groupBy(lines, (line) => line.reason)].map(([reason, alike]) => {
    const tokens = alike.reduce((sum, line) => sum + line.tokens, 0);
    const count = alike.reduce(
      (sum, line) => sum + (reason === "summary" ? 1 : (line.count ?? 1)),
      0,
    );
    const size = `${format.counted(count, "item")}, ${format.counted(tokens, "token")}`;
    const label = [h("strong", {}, REASONS[reason]), h("span", "gist", size)];
    const key = `${title} ${reason}`;
    return fold(label, () => items(key, alike, plan), { key });
  });
  return card(title, folds.length ? folds : note(plan.detailed === false ? absent : "Nothing."));
}

/** Each item's words are looked up, so only some are shown at a time.
 * @param {string} key @param {ManifestLine[]} lines @param {Manifest} plan */
function items(key, lines, plan) {
  const element = h("div");
  const shown = paging(`items ${key}`, ITEMS_SHOWN, show);
  function show() {
    const rows = lines
      .slice(0, shown.count())
      .map((line) => [
        cited(line, plan),
        h(
          "span",
          { title: CATEGORIES[line.category] },
          swatch(line.category),
          format.number(line.tokens),
        ),
      ]);
    fill(element, table(["Item", "#Tokens"], rows), rows.length < lines.length && shown.more());
  }
  show();
  return element;
}

/** @param {ManifestLine} line @param {Manifest} plan */
function cited({ memory, entry, session, source, category, count = 1 }, plan) {
  if (memory?.startsWith("o_")) {
    return h("a", { href: href("observations", { id: memory }) }, "An observation");
  }
  if (memory)
    return h("a", { href: href("memories", { id: memory }) }, awaited(memoryName(memory)));
  if (!entry && category === "code" && source) return source;
  if (!entry)
    return count > 1 ? `${format.number(count)} that are not listed` : CATEGORIES[category];
  const id = session ?? plan.session;
  const first = awaited(turnName(id, entry));
  return h(
    "a",
    { href: href("session", { id, entry }) },
    count > 1 && `${format.entries(count)}, from `,
    first,
  );
}
