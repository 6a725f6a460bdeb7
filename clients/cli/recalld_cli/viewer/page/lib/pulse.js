// Keeping up with the daemon. Commits arrive on a stream. What is never logged (the backlog, who
// waits for a lease, plans) is asked for every few seconds, which also shows if the daemon is gone.

/** @import { Health } from "recalld-protocol" */
import { call, Failure } from "./api.js";

const POLL_MS = 2000;
// An import commits many times a second.
const GATHER_MS = 400;
const ANSWER_MS = 4000;
const SILENT = new Failure("The daemon is not answering.", {
  kind: "silent",
  hint: "It is busy or stuck. If this lasts, run `recall doctor`.",
});

/** @typedef {{number: number, seq: number, at: string, events: string[]}} Change */

/** The latest commits, newest first. @type {Change[]} */
export const activity = [];
const ACTIVITY_MAX = 12;

/**
 * `alive` is given what was committed since it last ran, and never runs twice at once.
 * @param {(health: Health) => void} answered
 * @param {(events: string[]) => Promise<unknown>} alive
 * @param {(error: unknown) => void} gone
 */
export function watch(answered, alive, gone) {
  /** @type {EventSource | undefined} */
  let stream;
  const events = new Set();
  let timer = 0;
  let beating = false;
  let refreshing = false;

  // A beat does not wait for this, or a daemon that froze meanwhile would go unnoticed.
  async function refresh() {
    if (refreshing) return;
    refreshing = true;
    const happened = [...events];
    events.clear();
    await alive(happened).catch(gone);
    refreshing = false;
  }

  async function beat() {
    if (beating || document.hidden) return;
    beating = true;
    clearTimeout(timer);
    const patience = AbortSignal.timeout(ANSWER_MS);
    try {
      answered(await call("status", {}, patience));
      refresh();
    } catch (error) {
      gone(patience.aborted ? SILENT : error);
    } finally {
      beating = false;
      timer = setTimeout(beat, events.size ? GATHER_MS : POLL_MS);
    }
  }

  /** @param {MessageEvent} message */
  function receive(message) {
    const before = events.size;
    for (const change of /** @type {Change[]} */ (JSON.parse(message.data))) {
      if (change.number <= (activity[0]?.number ?? 0) || !change.events.length) continue;
      activity.unshift(change);
      for (const event of change.events) events.add(event);
    }
    activity.splice(ACTIVITY_MAX);
    if (!before && events.size) {
      clearTimeout(timer);
      timer = setTimeout(beat, GATHER_MS);
    }
  }

  // A browser allows six connections to one server, so a hidden tab must give up its stream.
  function follow() {
    stream?.close();
    if (document.hidden) return;
    stream = new EventSource("changes");
    stream.addEventListener("message", receive);
    beat();
  }

  document.addEventListener("visibilitychange", follow);
  follow();
}
