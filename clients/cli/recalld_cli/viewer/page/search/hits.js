// A hit: who said it, the excerpt, why it ranks there, and the user's verdict.

/** @import { Hit } from "recalld-protocol" */
/** @import { Child } from "../lib/dom.js" */
/** @import { State } from "../lib/route.js" */
import { projectName } from "../lib/catalog.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { highlighted } from "../lib/highlight.js";
import { badge, meta, table, time } from "../lib/parts.js";
import { href } from "../lib/route.js";
import { fingerprint } from "../session/passage.js";

/** @type {Record<string, string>} */
const REASONS = {
  words: "has the words",
  exact: "has the identifier",
  meaning: "close in meaning",
  answers: "answers a matching question",
  words_before: "follows the words",
  words_nearby: "words nearby",
  topic: "on the topic",
  date: "from that time",
  author: "by that author",
  role: "by the one asked about",
  tells_when: "tells when",
  length: "length",
  is_question: "is a question",
  opens_session: "opens its session",
  tool: "tool input or output",
  memory: "saved as a memory",
  repeated: "often repeated",
  abandoned: "on an abandoned branch",
  superseded: "since superseded",
  duplicate: "stands for duplicates",
  correction: "corrects an earlier one",
};
/** @type {import("../lib/controls.js").Options} */
export const DERIVED_KINDS = [
  ["observation", "Observations"],
  ["world", "Distilled: world"],
  ["experience", "Distilled: experience"],
];
const LEADING_REASONS = 3;
const LEAD_CHARS = 160;

/** @param {Hit} hit @param {State} search @param {Child} [verdicts] */
export function hitCard(hit, search, verdicts) {
  const query = search.q ?? "";
  const who = hit.role ?? hit.kind;
  const about = meta(
    badge(format.capital(who), who),
    hit.author,
    projectName(hit.project),
    hit.harness,
    hit.support ? format.counted(hit.support, "source") : null,
    time(hit.at),
    classBadge(hit.classification),
    (hit.labels ?? []).map((label) => badge(label, "warn")),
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

/** @param {Hit} hit */
function reasons(hit) {
  const parts = Object.entries(hit.parts ?? {}).sort((one, other) => other[1] - one[1]);
  const most = Math.max(...parts.map(([, value]) => Math.abs(value)));
  const leading = parts.slice(0, LEADING_REASONS).filter(([, value]) => value > 0);
  const rows = parts.map(([name, value]) => [
    format.capital(REASONS[name] ?? name),
    h("span", {
      class: value < 0 ? "weight negative" : "weight",
      style: `width: ${format.percent(Math.abs(value), most)}`,
    }),
    `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`,
  ]);
  const summary = h(
    "summary",
    {},
    h("strong", {}, `Score ${hit.score?.toFixed(1)}`),
    leading.map(([name]) => REASONS[name] ?? name).join(", "),
  );
  return h("details", "reasons", summary, table(["Reason", "", "#Adds"], rows));
}
