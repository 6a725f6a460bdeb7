// Keeping up with the daemon. Commits arrive on a stream. What is never logged (the backlog, who
// waits for a lease, plans) is asked for every few seconds, which also shows if the daemon is gone.

/** @import { Health } from "recalld-protocol" */
import { call } from "./api.js";

const POLL_MS = 2000;
// An import commits many times a second.
const GATHER_MS = 400;

/** @typedef {{number: number, seq: number, at: string, events: string[]}} Change */

/** The latest commits, newest first. @type {Change[]} */
export const activity = [];
const ACTIVITY_MAX = 12;

/**
 * @param {(health: Health, events: string[]) => unknown} alive
 * @param {(error: unknown) => void} gone
 */
export function watch(alive, gone) {
  /** @type {EventSource | undefined} */
  let stream;
  const events = new Set();
  let timer = 0;
  let beating = false;

  async function beat() {
    if (beating || document.hidden) return;
    beating = true;
    clearTimeout(timer);
    try {
      const health = await call("status", {});
      const happened = [...events];
      events.clear();
      await alive(health, happened);
    } catch (error) {
      gone(error);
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
