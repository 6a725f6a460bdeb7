import { call } from "../lib/api.js";

/** Takes back exactly this revision: it is refused if another has followed.
 * @param {{id: string, revision: number}} change */
export function undoOf({ id, revision }) {
  return () => call("memory.undo", { id, expected_revision: revision });
}
