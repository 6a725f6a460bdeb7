// From the search view's fields to hits.

/** @import { Hit, Memory } from "recalld-protocol" */
/** @import { State } from "../lib/route.js" */
import { call } from "../lib/api.js";
import { endOf, midnight } from "../lib/format.js";
import { hasWord } from "../lib/highlight.js";
import { isDerived } from "./hits.js";

// No hit is to be left out for its cost to a model.
const TOKENS_MAX = 1_000_000;
// What is typed here stays on this machine.
const LOCAL = { bank_deadline_ms: 0 };
// A scan for exact text reads every entry. Unless it was asked for, it must not hold up typing.
const SCAN = { timeout_ms: 10_000 };
const GLANCE = { timeout_ms: 400 };
// The starts of words are in the index.
const BEGUN = { ...SCAN, prefix: true };

/**
 * `exact` have the very text. `loose` were ranked, but have little of the query in word or meaning.
 * @typedef {{exact: Hit[], ranked: Hit[], loose: Hit[], more: boolean, complete: boolean}} Findings
 */

/**
 * Ranking goes by whole words. If no hit has the last word, that may be half typed.
 * @param {State} state @param {number} limit @param {AbortSignal} signal
 * @returns {Promise<Findings>}
 */
export async function find(state, limit, signal) {
  // Observations can only be ranked.
  const scannable = !isDerived(state.kind);
  if (state.match && scannable) return exactly(state, limit, SCAN, signal);
  const params = { ...asked(state), ...LOCAL, limit, explain: true, max_tokens: TOKENS_MAX };
  const { hits } = await call("recall", params, signal);
  const last = params.query.match(/[\p{L}\p{N}]+$/u)?.[0];
  const unfinished = scannable && last && !hits.some((hit) => hasWord(hit.text, last));
  let found = unfinished ? await exactly(state, limit, BEGUN, signal) : null;
  if (!hits.length && !found?.exact.length && scannable) {
    return exactly(state, limit, GLANCE, signal);
  }
  found ??= { exact: [], ranked: [], loose: [], more: false, complete: true };
  const shown = new Set(found.exact.map(nameOf));
  const others = found.more ? [] : hits.filter((hit) => !shown.has(nameOf(hit)));
  if (others.every((hit) => hit.labels?.includes("weak"))) return { ...found, loose: others };
  return { ...found, ranked: others, more: hits.length === limit };
}

/** @param {Hit} hit */
const nameOf = ({ id, session, entry }) => id ?? `${session} ${entry}`;

/** The search, as both `recall` and a verdict on its hits take it. @param {State} state */
export function asked(state) {
  return {
    query: state.q?.trim() ?? "",
    cwd: state.project || null,
    kinds: state.kind ? [/** @type {Memory["kind"] & {}} */ (state.kind)] : null,
    tags: state.harness ? [`harness:${state.harness}`] : null,
    after: midnight(state.from ?? ""),
    before: midnight(state.to ?? "", 1),
    as_of: endOf(state.day ?? ""),
  };
}

/**
 * @param {State} state @param {number} limit @param {typeof SCAN} how @param {AbortSignal} signal
 * @returns {Promise<Findings>}
 */
async function exactly(state, limit, how, signal) {
  const { kinds, tags, as_of, ...common } = asked(state);
  const both = { ...common, limit, mode: /** @type {const} */ ("literal") };
  const harness = state.harness || null;
  const before = [common.before, as_of].filter(Boolean).sort()[0] ?? null;
  const [memories, entries] = await Promise.all([
    state.kind === "entry" ? null : call("memory.search", { ...both, kinds, tags, as_of }, signal),
    kinds && state.kind !== "entry"
      ? null
      : call("session.search", { ...both, harness, before, ...how }, signal),
  ]);
  return {
    exact: [...(memories?.hits.map(asHit) ?? []), ...(entries?.hits ?? [])],
    more: Boolean(memories?.next_offset ?? entries?.next_offset),
    ranked: [],
    loose: [],
    complete: entries?.complete ?? true,
  };
}

/** @param {Memory} memory @returns {Hit} */
function asHit({ id, content, kind = "fact", updated_at, scope, project, classification }) {
  const owner = scope === "global" ? null : project;
  return { id, text: content, kind, at: updated_at, project: owner, classification };
}
