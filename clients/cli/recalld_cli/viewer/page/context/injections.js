// What a session was given unasked.

/** @import { Injection, Injections } from "recalld-protocol" */
/** @import { Verdicts } from "../search/verdicts.js" */
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, fold, note, time } from "../lib/parts.js";
import { hitCard } from "../search/hits.js";

/** @type {Record<string, string>} */
const OCCASIONS = {
  start: "At the start",
  resume: "On resuming",
  compacted: "After a compaction",
  brief: "Its own brief, after a compaction",
  handoff: "Another session's unfinished work",
  peers: "The other agents at work",
  rules: "Changed rules and pins",
  prompt: "With a prompt",
  tool: "Before a tool call",
  claim: "A claim on a file",
  file: "After reading a file",
  failure: "After a failed command",
  subagent: "At a subagent's start",
};

/** Newest first. They are numbered from 1, and `open` is the one to unfold.
 * @param {Injections} given @param {Verdicts} verdicts @param {string} session @param {number} open */
export function injectionList({ injections, count, tokens }, verdicts, session, open) {
  if (!count) {
    return [
      note(
        "Nothing was given to this session unasked. What a plan recalls is listed with that plan.",
      ),
    ];
  }
  const total = `${format.counted(count, "injection")}, ${format.counted(tokens, "token")} in all.`;
  const part = injections.length < count ? ` The latest ${injections.length} are shown.` : "";
  const folds = injections.toReversed().map((each, index) => {
    const number = count - index;
    return injection(each, verdicts, { key: `${session} ${number}`, open: number === open });
  });
  return [note(total + part), ...folds];
}

/** @param {Injection} given @param {Verdicts} verdicts @param {{key: string, open: boolean}} how */
function injection({ at, occasion, tokens, hits, subagent }, verdicts, how) {
  const sent = hits.filter((hit) => !hit.labels?.includes("omitted")).length;
  const size = [sent && format.counted(sent, "item"), format.counted(tokens, "token")];
  const label = [
    h("strong", {}, OCCASIONS[occasion] ?? format.capital(occasion)),
    subagent && badge("to a subagent"),
    h("span", "gist", size.filter(Boolean).join(", ")),
    time(at),
  ];
  const cards = () => hits.map((hit) => hitCard(hit, {}, verdicts.buttons(hit)));
  const body = () =>
    hits.length ? cards() : note("Only guidance and notices, which are not kept.");
  return fold(label, body, { ...how, kind: "injection" });
}
