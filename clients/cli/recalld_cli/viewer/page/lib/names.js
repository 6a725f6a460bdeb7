// Memories, sessions and turns by what they say, where the daemon gives only their ids.

/** @import { Memory, StoredEntry } from "recalld-protocol" */
import { call, failed } from "./api.js";
import { titleOf } from "./catalog.js";
import * as format from "./format.js";

const NAME_CHARS = 80;
const MEMORY_ID = /\bm_[0-9a-f]{16}\b/g;

/** @param {string} text */
export const oneLine = (text) => format.opening(text.trim().replace(/\s+/g, " "), NAME_CHARS);

/** Oldest first, and also of a deleted memory. @param {string} id @param {AbortSignal} [signal] */
export async function revisionsOf(id, signal) {
  /** @type {Memory[]} */
  const revisions = [];
  for (let more = true; more; ) {
    const page = await call("memory.history", { id, offset: revisions.length }, signal);
    revisions.push(...page.revisions);
    more = page.next_offset !== null;
  }
  return revisions;
}

/** For a `catch`: what has been purged is null. @param {unknown} error */
export function ifPurged(error) {
  if (failed(error, "not_found")) return null;
  throw error;
}

/** @param {string} id */
export const memoryNow = async (id) => (await revisionsOf(id).catch(ifPurged))?.at(-1) ?? null;

/** @param {string} id */
export async function memoryName(id) {
  const memory = await memoryNow(id);
  return memory ? oneLine(memory.content) : "A purged memory";
}

/** @param {string} id */
export const sessionNow = async (id) =>
  (await call("session.read", { session: id, limit: 1 }).catch(ifPurged))?.session ?? null;

/** @param {string} id */
export async function sessionName(id) {
  const session = await sessionNow(id);
  return session ? oneLine(titleOf(session)) : "A session that is not stored";
}

/** @param {string} session @param {string} entry */
export async function turnName(session, entry) {
  const found = await call("session.read", { session, entry, limit: 1 }).catch(ifPurged);
  const [turn] = found?.entries ?? [];
  return turn
    ? `${format.capital(turn.role)}: ${oneLine(gistOf(turn))}`
    : "A turn that is not stored";
}

/** @param {StoredEntry} turn */
function gistOf({ blocks }) {
  const said = blocks.map((block) =>
    "text" in block ? block.text : block.type === "tool_call" ? block.name : block.type,
  );
  return said.join(" ");
}

/** A sentence of the daemon's, with quotations in place of the ids of memories and of `sessions`.
 * @param {string} sentence @param {string[]} sessions */
export async function withNames(sentence, sessions = []) {
  /** @type {Map<string, string>} */
  const names = new Map();
  for (const [id] of sentence.matchAll(MEMORY_ID)) names.set(id, await memoryName(id));
  const words = sentence.split(/([.,]?(?: |$))/);
  for (const id of sessions) if (words.includes(id)) names.set(id, await sessionName(id));
  return words.map((word) => (names.has(word) ? `“${names.get(word)}”` : word)).join("");
}
