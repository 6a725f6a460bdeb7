// A memory whose text two machines changed at once.

/** @import { Memory, TextConflict } from "recalld-protocol" */
import { call, failed } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { complain, toast } from "../lib/overlays.js";
import { badge, button, card, meta, note, stored, time } from "../lib/parts.js";
import { href } from "../lib/route.js";

/** @typedef {{now: Memory, lost: Memory}} Texts */

/** A deleted memory leaves nothing to decide.
 * @param {TextConflict} conflict @param {AbortSignal} signal @returns {Promise<Texts[]>} */
export async function bothTexts({ id, revision }, signal) {
  try {
    const now = await call("memory.get", { id }, signal);
    return [{ now, lost: await call("memory.get", { id, revision }, signal) }];
  } catch (error) {
    if (failed(error, "not_found")) return [];
    throw error;
  }
}

/** @param {Texts[]} conflicts @param {() => unknown} changed */
export function conflictsCard(conflicts, changed) {
  const advice = "Two machines changed a text at once. It is listed until the text changes again.";
  return card(
    "Conflicts",
    note(advice),
    conflicts.map((each) => sideBySide(each, changed)),
  );
}

/** @param {Texts} texts @param {() => unknown} changed */
function sideBySide({ now, lost }, changed) {
  const { id } = now;
  /** @param {string} content @param {number} expected_revision */
  const write = (content, expected_revision) =>
    call("memory.edit", { id, content, expected_revision });
  async function prefer() {
    const { revision } = await write(lost.content, now.revision);
    toast("The other text is now in force.", () => write(now.content, revision));
    await changed();
  }
  const open = h("a", { class: "button", href: href("memories", { id }) }, "Open to edit");
  const use = button("Use this text", () => prefer().catch(complain), {
    "data-row": true,
    "data-key": id,
  });
  return h(
    "div",
    "compared",
    h("div", {}, meta(badge("Won", "good"), time(now.updated_at)), stored(now.content), open),
    h("div", {}, meta(badge("Lost", "warn"), time(lost.updated_at)), stored(lost.content), use),
  );
}
