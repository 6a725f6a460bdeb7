import { call } from "../lib/api.js";

/** Takes back exactly this revision: it is refused if another has followed.
 * @param {{id: string, revision: number}} change */
export function undoOf({ id, revision }) {
  return () => call("memory.undo", { id, expected_revision: revision });
}

/** A message, followed by what else the change did.
 * @param {string} message @param {{notices?: string[]}} reply */
export function noticed(message, { notices = [] }) {
  return [message, ...notices].join(" ");
}
