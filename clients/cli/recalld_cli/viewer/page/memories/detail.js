// One memory, with what can be done to it and its history.

/** @import { Memory } from "recalld-protocol" */
/** @import { Saved } from "./editor.js" */
import { call } from "../lib/api.js";
import { projectName } from "../lib/catalog.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { complain, toast } from "../lib/overlays.js";
import { badge, button, details, meta, stored, time } from "../lib/parts.js";
import { href } from "../lib/route.js";
import { classBadge } from "../search/hits.js";
import { editMemory, supersedeMemory } from "./editor.js";
import { offerPurge } from "./purge.js";
import { noticed, undoOf } from "./undo.js";

const PIN = /** @type {const} */ (["Pin", "pin"]);
const UNPIN = /** @type {const} */ (["Unpin", "fact"]);
const COMPARED = /** @type {const} */ (["kind", "scope", "tags", "priority", "classification"]);

/** @param {string} id @param {AbortSignal} signal */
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

/** @param {Memory} memory */
export function aboutMemory(memory) {
  const { kind = "fact", status = "active", scope } = memory;
  return meta(
    badge(format.capital(kind), kind),
    status !== "active" && badge(status, "warn"),
    classBadge(memory.classification),
    scope === "global" ? "All projects" : projectName(memory.project),
    (scope === "session" || scope === "branch") && `one ${scope}`,
    time(memory.updated_at),
    (memory.tags ?? []).map((tag) => `#${tag}`),
  );
}

/** With `until`, it is shown as it stood just before then.
 * @param {Memory[]} revisions @param {string | null} until @param {Saved} saved */
export function memoryDetail(revisions, until, saved) {
  const now = /** @type {Memory} */ (revisions.at(-1));
  const then = until && revisions.findLast((each) => new Date(each.updated_at) < new Date(until));
  const memory = then || now;
  const origin = href("session", { id: memory.session, entry: memory.entry });
  const successor = href("memories", { id: memory.superseded_by });
  const steps = revisions.map((each, index) => step(each, revisions[index - 1], now, saved));
  return [
    aboutMemory(memory),
    stored(memory.content),
    memory === now
      ? h("div", "actions", actions(now, saved))
      : h("div", "notice", `This is revision ${memory.revision}. It has changed since.`),
    details({
      "Replaced by": memory.superseded_by && h("a", { href: successor }, memory.superseded_by),
      "Saved in": memory.session && h("a", { href: origin }, memory.session),
      Source: memory.source,
      Key: memory.key,
      Priority: String(memory.priority),
      Created: format.dateTime(memory.created_at),
      Id: h("code", {}, memory.id),
    }),
    h("h2", {}, "History"),
    h("ol", "history", steps.reverse()),
  ];
}

/** @param {Memory} memory @param {Saved} saved */
function actions(memory, saved) {
  const { id, kind, revision } = memory;
  const target = { id, expected_revision: revision };
  const purge = () => offerPurge("this memory", { memory: id }, () => saved(""));
  const purging = button("Purge…", purge, { class: "danger" });
  if (memory.status !== "active") {
    return [changer("Restore", "Restored.", undoOf(memory), saved), purging];
  }
  const [label, other] = kind === "pin" ? UNPIN : PIN;
  return [
    button("Edit", () => editMemory(memory, saved), { "data-shortcut": "e" }),
    button("Supersede", () => supersedeMemory(memory, saved)),
    changer(label, `${label}ned.`, () => call("memory.edit", { ...target, kind: other }), saved),
    changer("Delete", "Deleted.", () => call("memory.delete", target), saved),
    purging,
  ];
}

/** @param {string} label @param {string} done @param {() => Promise<Memory>} change @param {Saved} saved */
function changer(label, done, change, saved) {
  return button(label, async () => {
    const changed = await change().catch(complain);
    if (!changed) return;
    toast(noticed(done, changed), undoOf(changed));
    saved(changed.id);
  });
}

/** @param {Memory} memory @param {Memory | undefined} before @param {Memory} now @param {Saved} saved */
function step(memory, before, now, saved) {
  const { id, revision } = memory;
  const restore = () => call("memory.undo", { id, revision, expected_revision: now.revision });
  const differs = summary(memory, now) !== "Unchanged";
  return h(
    "li",
    {},
    meta(
      h("strong", {}, before ? summary(memory, before) : "Created"),
      `revision ${revision}`,
      time(memory.updated_at),
      differs &&
        memory.status === "active" &&
        changer("Go back to this", "Restored.", restore, saved),
    ),
    memory.reason && h("p", "note", memory.reason),
    memory.content !== before?.content && now.revision > 1 && stored(memory.content),
  );
}

/** @param {Memory} memory @param {Memory} before */
function summary(memory, before) {
  const changes = [
    memory.status !== before.status && (memory.status === "active" ? "restored" : memory.status),
    memory.content !== before.content && "text edited",
    ...COMPARED.filter((name) => String(memory[name]) !== String(before[name])).map(
      (name) => `${name}: ${String(memory[name]) || "none"}`,
    ),
    ...(memory.key !== before.key || memory.source !== before.source ? ["key or source"] : []),
  ];
  return format.capital(changes.filter(Boolean).join(", ") || "unchanged");
}
