/** @import { Purged, PurgeParams } from "recalld-protocol" */
import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { complain, dialog } from "../lib/overlays.js";
import { note } from "../lib/parts.js";

/**
 * Show what would go, and ask.
 * @param {string} what @param {PurgeParams} target @param {() => void} done
 */
export async function offerPurge(what, target, done) {
  const found = await call("purge", { ...target, preview: true }).catch(complain);
  if (!found) return;
  const body = [
    h("p", {}, `This erases ${amount(found)} from every file of the store, history included.`),
    ...(found.removed_files ?? []).map((path) => note(`It removes ${path}, which was set aside.`)),
    h("p", {}, h("strong", {}, "It cannot be undone."), " A large store takes a minute or more."),
  ];
  async function submit() {
    const purged = await call("purge", target);
    done();
    dialog("Purged", [h("p", {}, `Erased ${amount(purged)}.`), ...leftOver(purged)]);
  }
  dialog(`Purge ${what}?`, body, { label: "Purge for good", danger: true, submit });
}

/** @param {Purged} purged */
function amount({ memories = 0, sessions = 0, entries = 0 }) {
  const parts = [
    memories && format.counted(memories, "memory", "memories"),
    sessions && format.counted(sessions, "session"),
    entries && format.entries(entries),
  ];
  return new Intl.ListFormat("en").format(parts.filter((part) => part !== 0)) || "nothing";
}

/** @param {Purged} purged */
function leftOver({ remaining = [], unreachable = [] }) {
  const kept = remaining.map((path) => h("div", "notice bad", `It is still in ${path}.`));
  return [...kept, ...unreachable.map(note)];
}
