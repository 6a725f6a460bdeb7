// Why a hit ranks where it does.

/** @import { Hit } from "recalld-protocol" */
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { table } from "../lib/parts.js";
import { jot, noted } from "../lib/place.js";

const LEADING = 3;
/** @type {Record<string, string>} */
const REASONS = {
  words: "has the words",
  exact: "has the identifier",
  phrases: "has the words in order",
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
  late: "far into its turn",
  is_question: "is a question",
  opens_session: "opens its session",
  tool: "tool input or output",
  tool_quoted: "tool text with the very words",
  thinking: "the model's thinking",
  summary: "a summary",
  memory: "saved as a memory",
  memory_close: "a memory that matches closely",
  work_words: "its task has the words",
  session: "its session is on the topic",
  follows: "follows a matching request",
  conclusion: "concludes a task",
  user: "said by you",
  user_orders: "an instruction of yours",
  user_rule: "a standing instruction of yours",
  cause: "gives a cause",
  command: "shows a command",
  change: "tells of a change",
  recent: "recent",
  names_code: "names code",
  lead_in: "only announces a step",
  repeated: "often repeated",
  abandoned: "on an abandoned branch",
  superseded: "since superseded",
  duplicate: "stands for duplicates",
  correction: "corrects an earlier one",
  likeness: "a similar task",
  opening: "has the prompt's first words",
  symbols: "names the same code",
  files: "touched the files named",
  edited: "edited files",
  bias: "the bar to clear",
};

/** @param {string} name */
const worded = (name) => REASONS[name] ?? name.replaceAll("_", " ");

/** @param {Hit} hit */
export function reasons(hit) {
  const parts = Object.entries(hit.parts ?? {}).sort((one, other) => other[1] - one[1]);
  const most = Math.max(...parts.map(([, value]) => Math.abs(value)));
  const leading = parts.slice(0, LEADING).filter(([, value]) => value > 0);
  const rows = parts.map(([name, value]) => [
    format.capital(worded(name)),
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
    leading.map(([name]) => worded(name)).join(", "),
  );
  const key = `reasons ${hit.id ?? `${hit.session} ${hit.entry}`}`;
  const toggle = (/** @type {ToggleEvent} */ event) => jot(key, event.newState === "open");
  const attributes = { class: "reasons", open: noted(key, false), toggle };
  return h("details", attributes, summary, table(["Reason", "", "#Adds"], rows));
}
