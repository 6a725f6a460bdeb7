import { call } from "../lib/api.js";
import { withNames } from "../lib/names.js";
import { toast } from "../lib/overlays.js";

/** Takes back exactly this revision: it is refused if another has followed.
 * @param {{id: string, revision: number}} change */
export function undoOf({ id, revision }) {
  return async () => {
    const undone = await call("memory.undo", { id, expected_revision: revision });
    return noticed(undone.revision === revision ? "Nothing was undone." : "Undone.", undone);
  };
}

/** A message, followed by what else the change did.
 * @param {string} message @param {{notices?: string[]}} reply */
export async function noticed(message, { notices = [] }) {
  const said = await Promise.all(notices.map((notice) => withNames(notice)));
  return [message, ...said].join(" ").replace("classification", "privacy");
}

/** Say that it was `done` and offer to undo it, unless the memory is still at the revision `before`.
 * @param {string} done @param {{id: string, revision: number, notices?: string[]}} changed
 * @param {number} before */
export async function announce(done, changed, before) {
  if (changed.revision === before) toast(await noticed("Nothing changed.", changed));
  else toast(await noticed(done, changed), undoOf(changed));
}
