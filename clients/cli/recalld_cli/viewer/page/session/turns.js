// Entries as a conversation: a call folds with its result, and so does a dead branch.

/** @import { Block, StoredEntry, ToolResult } from "recalld-protocol" */
/** @import { Markup } from "./markup.js" */
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge, fold, meta, note, stored } from "../lib/parts.js";
import { href } from "../lib/route.js";
import { rendered } from "./markup.js";
import { gist, tool } from "./tools.js";

/**
 * `entry` is the one that was asked for. `folder` is where the session ran, and `root` where its
 * project is. With `raw`, everything is shown as it is stored.
 * @typedef {{session: string, entry?: string | null, query: string, raw: boolean,
 *   folder?: string | null, root?: string | null}} Focus
 */
/** @typedef {{entry: StoredEntry, answers: Map<Block, {result: ToolResult, entry: string}>, forks: boolean}} Turn */

/**
 * Each part comes with a key, which is the same as long as the part would look the same.
 * @param {StoredEntry[]} entries @param {Focus} focus
 * @returns {[key: string, build: () => HTMLElement][]}
 */
export function conversation(entries, focus) {
  /** @type {Turn[][]} */
  const runs = [];
  for (const turn of paired(entries).filter(
    (each, at, all) => !isPadding(each, all[at + 1], focus),
  )) {
    const run = runs.at(-1);
    if (run?.[0]?.entry.active === turn.entry.active) run.push(turn);
    else runs.push([turn]);
  }
  return runs.flatMap((run) => {
    /** @type {[string, () => HTMLElement][]} */
    const turns = run.map((turn, index) => {
      const { id, active, pending } = turn.entry;
      const before = run[index - 1];
      const key = [id, active, pending, turn.forks, turn.answers.size, before?.entry.role];
      return [key.join(), () => article(turn, before, focus)];
    });
    if (run[0]?.entry.active) return turns;
    const label = [icon("branch"), `Abandoned branch, ${format.counted(run.length, "turn")}`];
    const how = {
      open: run.some((turn) => holds(turn, focus)),
      kind: "branch",
      key: `branch ${run[0]?.entry.id}`,
    };
    const branch = () => fold(label, () => turns.map(([, build]) => build()), how);
    return [[turns.map(([key]) => key).join(), branch]];
  });
}

/** Some harnesses write a blank entry before each reply.
 * @param {Turn} turn @param {Turn | undefined} next @param {Focus} focus */
function isPadding(turn, next, focus) {
  const { role, blocks } = turn.entry;
  return blocks.every(isBlank) && next?.entry.role === role && !turn.forks && !holds(turn, focus);
}

/** @param {Block} block */
const isBlank = (block) =>
  ["text", "thinking"].includes(block.type) && "text" in block && !block.text.trim();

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
  const said =
    entry.role === "user" || entry.blocks.some((block) => block.type === "text" && !isBlank(block));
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
    "data-key": entry.id,
    tabindex: -1,
  };
  const blocks = entry.blocks
    .filter((block) => !isBlank(block))
    .map((block, index) => shown(block, `${entry.id} ${index}`, turn, focus));
  const nothing =
    entry.role === "assistant" ? "The reply broke off before it had any text." : "No text.";
  return h("article", attributes, !goesOn && about, blocks.length ? blocks : note(nothing));
}

/** @param {Block & {markup?: Markup[]}} block @param {string} key
 * @param {Turn} turn @param {Focus} focus */
function shown(block, key, turn, focus) {
  const wanted = turn.entry.id === focus.entry;
  /** @param {string} text */
  const said = (text) =>
    block.markup && !focus.raw && block.markup.some(Array.isArray)
      ? rendered(block.markup, focus)
      : stored(text.replace(/^\s*\n/, "").trimEnd(), { query: focus.query, whole: wanted, key });
  switch (block.type) {
    case "text":
      return said(block.text);
    case "image":
      return h(
        "p",
        "note",
        `An image (${block.media_type ?? "image"}). Its pixels are not stored.`,
      );
    case "tool_call": {
      const answer = turn.answers.get(block);
      return tool(block, answer?.result, {
        ...focus,
        key,
        whole: wanted || answer?.entry === (focus.entry ?? ""),
      });
    }
    case "tool_result":
      return tool(undefined, block, { ...focus, key, whole: wanted });
    default: {
      const label = [h("strong", {}, format.capital(block.type)), gist(block.text)];
      return fold(label, () => said(block.text), { open: wanted, key });
    }
  }
}
