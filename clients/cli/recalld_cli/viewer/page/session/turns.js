// A page of entries as a conversation: a call folds with its result, and so does a dead branch.

/** @import { Block, StoredEntry, ToolCall, ToolResult } from "recalld-protocol" */
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge, fold, meta, stored } from "../lib/parts.js";
import { href } from "../lib/route.js";

const GIST_CHARS = 140;

/** `entry` is the one that was asked for.
 * @typedef {{session: string, entry?: string | null, query: string}} Focus */
/** @typedef {{entry: StoredEntry, answers: Map<Block, {result: ToolResult, entry: string}>, forks: boolean}} Turn */

/** @param {StoredEntry[]} entries @param {Focus} focus */
export function conversation(entries, focus) {
  /** @type {Turn[][]} */
  const runs = [];
  for (const turn of paired(entries)) {
    const run = runs.at(-1);
    if (run?.[0]?.entry.active === turn.entry.active) run.push(turn);
    else runs.push([turn]);
  }
  return runs.flatMap((run) => {
    const turns = () => run.map((turn, index) => article(turn, run[index - 1], focus));
    if (run[0]?.entry.active) return turns();
    const label = [icon("branch"), `Abandoned branch, ${format.counted(run.length, "turn")}`];
    return fold(label, turns, { open: run.some((turn) => holds(turn, focus)), kind: "branch" });
  });
}

/** A result joins its call, unless only one of them was abandoned. @param {StoredEntry[]} entries */
function paired(entries) {
  /** @type {Map<string, {turn: Turn, call: Block}>} */
  const waiting = new Map();
  return entries.flatMap((entry, index) => {
    const forks = index > 0 && entry.parent !== entries[index - 1]?.id;
    /** @type {Turn} */
    const turn = { entry: { ...entry, blocks: [] }, answers: new Map(), forks };
    for (const block of entry.blocks) {
      if (block.type === "tool_call") waiting.set(block.id, { turn, call: block });
      const asked = block.type === "tool_result" && waiting.get(block.call_id);
      if (asked && asked.turn.entry.active === entry.active) {
        asked.turn.answers.set(asked.call, { result: block, entry: entry.id });
        waiting.delete(block.call_id);
      } else turn.entry.blocks.push(block);
    }
    return turn.entry.blocks.length || !entry.blocks.length ? [turn] : [];
  });
}

/** @param {Turn} turn @param {Focus} focus */
function holds({ entry, answers }, focus) {
  return [entry.id, ...[...answers.values()].map((each) => each.entry)].includes(focus.entry ?? "");
}

/** @param {Turn} turn @param {Turn | undefined} before @param {Focus} focus */
function article(turn, before, focus) {
  const { entry, forks } = turn;
  const wanted = holds(turn, focus);
  const said = entry.role === "user" || entry.blocks.some((block) => block.type === "text");
  const goesOn = !said && !forks && !wanted && before?.entry.role === entry.role;
  /** @param {string} id */
  const link = (id) => href("session", { id: focus.session, entry: id });
  const about = meta(
    badge(format.capital(entry.role), entry.role),
    entry.author,
    h("a", { href: link(entry.id), title: "Link to this turn" }, format.dateTime(entry.at)),
    entry.pending && badge("pending", "warn"),
    forks &&
      (entry.parent
        ? h("a", { class: "fork", href: link(entry.parent) }, "Continues from an earlier turn")
        : "Starts afresh"),
  );
  const attributes = {
    class: `turn by-${entry.role}${goesOn ? " goes-on" : ""}`,
    "aria-current": wanted && "true",
    "data-row": said || wanted,
    tabindex: -1,
  };
  const blocks = entry.blocks.map((block) => shown(block, turn, focus));
  return h(
    "article",
    attributes,
    !goesOn && about,
    blocks.length ? blocks : h("p", "note", "Empty"),
  );
}

/** @param {Block} block @param {Turn} turn @param {Focus} focus */
function shown(block, turn, focus) {
  const wanted = turn.entry.id === focus.entry;
  const how = { query: focus.query, whole: wanted };
  switch (block.type) {
    case "text":
      return stored(block.text.trim(), how);
    case "image":
      return h(
        "p",
        "note",
        `An image (${block.media_type ?? "image"}). Its pixels are not stored.`,
      );
    case "tool_call": {
      const answer = turn.answers.get(block);
      return tool(
        block,
        answer?.result,
        focus.query,
        wanted || answer?.entry === (focus.entry ?? ""),
      );
    }
    case "tool_result":
      return tool(undefined, block, focus.query, wanted);
    default: {
      const label = [h("strong", {}, format.capital(block.type)), gist(block.text)];
      return fold(label, () => stored(block.text, how), { open: wanted });
    }
  }
}

/** @param {ToolCall | undefined} call @param {ToolResult | undefined} result
 * @param {string} query @param {boolean} wanted */
function tool(call, result, query, wanted) {
  const given = call?.arguments ?? {};
  const fields = Object.entries(typeof given === "object" ? given : { input: given }).map(
    ([name, value]) => ({ name, text: typeof value === "string" ? value : JSON.stringify(value) }),
  );
  const label = [
    h("strong", {}, call?.name ?? result?.name ?? "Result"),
    gist(fields[0]?.text ?? result?.text ?? ""),
    result?.is_error && badge("failed", "bad"),
  ];
  const body = () =>
    [...fields, ...(result ? [{ name: "result", text: result.text }] : [])].flatMap((field) => [
      h("h3", {}, field.name),
      stored(field.text, { query, whole: wanted, code: true }),
    ]);
  return fold(label, body, { open: wanted, kind: "call" });
}

/** @param {string} text */
const gist = (text) => h("span", "gist", format.opening(text, GIST_CHARS));
