// From the search view's fields to hits.

/** @import { Hit, Memory } from "recalld-protocol" */
/** @import { State } from "../lib/route.js" */
import { call } from "../lib/api.js";
import { endOf, midnight } from "../lib/format.js";
import { isDerived } from "./hits.js";

// No hit is to be left out for its cost to a model.
const TOKENS_MAX = 1_000_000;
// What is typed here stays on this machine.
const LOCAL = { bank_deadline_ms: 0 };
// A scan for exact text reads every entry. Unless it was asked for, it must not hold up typing.
const SCAN_MS = { asked: 10_000, unasked: 400 };

/** @typedef {{hits: Hit[], more: boolean, exact: boolean, complete: boolean}} Findings */

/**
 * Ranking goes by whole words. If it finds nothing, the last word may be half typed.
 * @param {State} state @param {number} limit @param {AbortSignal} signal
 * @returns {Promise<Findings>}
 */
export async function find(state, limit, signal) {
  // Observations can only be ranked.
  const scannable = !isDerived(state.kind);
  if (state.match && scannable) return exactly(state, limit, SCAN_MS.asked, signal);
  const params = { ...asked(state), ...LOCAL, limit, explain: true, max_tokens: TOKENS_MAX };
  const { hits } = await call("recall", params, signal);
  if (!hits.length && scannable) return exactly(state, limit, SCAN_MS.unasked, signal);
  return { hits, more: hits.length === limit, exact: false, complete: true };
}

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
 * @param {State} state @param {number} limit @param {number} timeout_ms @param {AbortSignal} signal
 * @returns {Promise<Findings>}
 */
async function exactly(state, limit, timeout_ms, signal) {
  const { kinds, tags, as_of, ...common } = asked(state);
  const both = { ...common, limit, mode: /** @type {const} */ ("literal") };
  const harness = state.harness || null;
  const before = [common.before, as_of].filter(Boolean).sort()[0] ?? null;
  const [memories, entries] = await Promise.all([
    state.kind === "entry" ? null : call("memory.search", { ...both, kinds, tags, as_of }, signal),
    kinds && state.kind !== "entry"
      ? null
      : call("session.search", { ...both, harness, before, timeout_ms }, signal),
  ]);
  return {
    hits: [...(memories?.hits.map(asHit) ?? []), ...(entries?.hits ?? [])],
    more: Boolean(memories?.next_offset ?? entries?.next_offset),
    exact: true,
    complete: entries?.complete ?? true,
  };
}

/** @param {Memory} memory @returns {Hit} */
function asHit({ id, content, kind = "fact", updated_at, scope, project, classification }) {
  const owner = scope === "global" ? null : project;
  return { id, text: content, kind, at: updated_at, project: owner, classification };
}
