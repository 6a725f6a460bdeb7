// One plan: its size, what it holds, and what it left out.

/** @import { Manifest, ManifestLine } from "recalld-protocol" */
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card, details, fold, meter, note, table } from "../lib/parts.js";
import { href } from "../lib/route.js";
import { CATEGORIES, swatch } from "./chart.js";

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
    "Not applied": !applied && (plan.fallback ?? "Observer mode"),
    "Without a plan": plan.host_tokens && format.counted(plan.host_tokens, "token"),
    "Same as before": `The first ${format.counted(plan.reused_tokens, "token")}`,
    "Provider counted": plan.reported_tokens && format.counted(plan.reported_tokens, "token"),
  });
  const absent = plan.detailed === false ? "Older plans keep only their totals." : "Nothing.";
  return [
    card("This plan", facts, categories(plan)),
    h(
      "div",
      "stack",
      card("Left out", groups(plan.excluded ?? [], plan) ?? note(absent)),
      card("Sent", groups(plan.included ?? [], plan) ?? note(absent)),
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

/** @param {ManifestLine[]} lines @param {Manifest} plan */
function groups(lines, plan) {
  if (!lines.length) return null;
  return [...Map.groupBy(lines, (line) => line.reason)].map(([reason, alike]) => {
    const tokens = alike.reduce((sum, line) => sum + line.tokens, 0);
    const count = alike.reduce(
      (sum, line) => sum + (reason === "summary" ? 1 : (line.count ?? 1)),
      0,
    );
    const size = `${format.counted(count, "item")}, ${format.counted(tokens, "token")}`;
    const rows = () =>
      alike.map((line) => [
        cited(line, plan),
        h("span", "named", swatch(line.category), CATEGORIES[line.category]),
        format.number(line.tokens),
      ]);
    const label = [h("strong", {}, REASONS[reason]), h("span", "gist", size)];
    return fold(label, () => table(["Item", "Category", "#Tokens"], rows()));
  });
}

/** @param {ManifestLine} line @param {Manifest} plan */
function cited({ memory, entry, session, source, count = 1 }, plan) {
  if (memory?.startsWith("o_")) {
    return h("a", { href: href("observations", { id: memory }) }, `Observation ${memory}`);
  }
  if (memory) return h("a", { href: href("memories", { id: memory }) }, `Memory ${memory}`);
  if (!entry) return source ?? "–";
  const label = count > 1 ? `${format.entries(count)} from ${entry}` : `Entry ${entry}`;
  return h("a", { href: href("session", { id: session ?? plan.session, entry }) }, label);
}
