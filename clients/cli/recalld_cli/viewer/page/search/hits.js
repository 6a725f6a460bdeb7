// A hit: who said it, the excerpt, why it ranks there, and the user's verdict.

/** @import { Hit } from "recalld-protocol" */
/** @import { Child } from "../lib/dom.js" */
/** @import { State } from "../lib/route.js" */
import { projectName } from "../lib/catalog.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { highlighted } from "../lib/highlight.js";
import { badge, meta, time } from "../lib/parts.js";
import { href } from "../lib/route.js";
import { fingerprint } from "../session/passage.js";
import { reasons } from "./reasons.js";

/** @type {Record<string, string>} */
const LABELS = {
  weak: "loose match",
  pending: "not flushed yet",
  abandoned: "abandoned branch",
  excluded: "excluded from recall",
  remote: "from the shared bank",
  omitted: "left out: no room",
  withdrawn: "told that it no longer holds",
  approximate: "the exact part given is not known",
};
/** @type {import("../lib/controls.js").Options} */
export const DERIVED_KINDS = [
  ["observation", "Observations"],
  ["world", "Distilled: world"],
  ["experience", "Distilled: experience"],
];
const LEAD_CHARS = 160;

/** @param {Hit} hit @param {State} search @param {Child} [verdicts] */
export function hitCard(hit, search, verdicts) {
  const query = search.q ?? "";
  const who = hit.role ?? hit.kind;
  const about = meta(
    badge(format.capital(who), who),
    hit.author,
    hit.labels?.includes("remote") ? hit.project : projectName(hit.project),
    hit.harness,
    hit.support ? format.counted(hit.support, "source") : null,
    time(hit.at),
    classBadge(hit.classification),
    (hit.labels ?? []).map((label) => badge(LABELS[label] ?? label, "warn")),
  );
  const text = h("div", hit.role === "tool" ? "stored code" : "stored", excerpt(hit.text, query));
  return h(
    "article",
    "hit",
    h("a", { href: placeOf(hit, search), "data-row": true }, about, text),
    hit.context && h("p", "note", hit.context),
    (hit.parts || verdicts) && h("footer", {}, hit.parts && reasons(hit), verdicts),
  );
}

/** What came from the shared bank is not stored here. @param {Hit} hit @param {State} search */
function placeOf({ kind, id, session, entry, labels, text }, { q, day }) {
  if (labels?.includes("remote")) return null;
  if (isDerived(kind)) return href("observations", { id });
  if (id) return href("memories", { id, day });
  return href("session", { id: session, entry, q, passage: fingerprint(text) });
}

/** @param {string | null | undefined} kind */
export const isDerived = (kind) => DERIVED_KINDS.some(([each]) => each === kind);

/** @param {string | undefined} level */
export function classBadge(level) {
  return level && level !== "normal" ? badge(level, "bad") : null;
}

/** Only a few lines are shown, so they start near the first match.
 * @param {string} text @param {string} query */
function excerpt(text, query) {
  const [lead, ...rest] = highlighted(text.trim().replace(/\n\s*\n/g, "\n"), query);
  if (typeof lead !== "string" || !rest.length) return [lead, ...rest];
  const near = lead.split("\n").slice(-2).join("\n").slice(-LEAD_CHARS).toWellFormed();
  return [near === lead ? lead : `… ${near.replace(/^\S*\s+/, "")}`, ...rest];
}
