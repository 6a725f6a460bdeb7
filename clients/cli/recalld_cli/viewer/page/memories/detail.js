// One memory, with what can be done to it and its history.

/** @import { Memory } from "recalld-protocol" */
/** @import { Saved, Task } from "./editor.js" */
import { call } from "../lib/api.js";
import { projectName } from "../lib/catalog.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { memoryName, sessionName } from "../lib/names.js";
import { complain } from "../lib/overlays.js";
import { awaited, badge, button, details, meta, stored, time } from "../lib/parts.js";
import { href } from "../lib/route.js";
import { classBadge } from "../search/hits.js";
import { differences } from "./changes.js";
import { begunOn, rewriteMemory } from "./editor.js";
import { offerPurge } from "./purge.js";
import { announce } from "./undo.js";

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
    stored(memory.content, { key: memory.id }),
    memory === now
      ? h("div", "actions", actions(now, revisions, saved))
      : h("div", "notice", `This is revision ${memory.revision}. It has changed since.`),
    details({
      "Replaced by":
        memory.superseded_by &&
        h("a", { href: successor }, awaited(memoryName(memory.superseded_by))),
      "Saved in": memory.session && h("a", { href: origin }, awaited(sessionName(memory.session))),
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

/** @param {Memory} memory @param {Memory[]} revisions @param {Saved} saved */
function actions(memory, revisions, saved) {
  const { id, revision } = memory;
  const target = { id, expected_revision: revision };
  const purge = () => offerPurge("this memory", { memory: id }, () => saved(""));
  const purging = button("Purge…", purge, { class: "danger" });
  /** What was typed for an earlier revision is opened on that one. @param {Task} task */
  const rewrite = (task) => () => rewriteMemory(task, begunOn(task, revisions) ?? memory, saved);

  if (memory.status !== "active") {
    const active = revisions.findLast((each) => each.status === "active");
    const restore = () => call("memory.undo", { ...target, revision: active?.revision });
    const begun = /** @type {const} */ (["Edit", "Supersede"]).find((task) =>
      begunOn(task, revisions),
    );
    return [
      active && changer("Restore", "Restored.", restore, memory, saved),
      begun && button("Open what you typed", rewrite(begun)),
      purging,
    ];
  }
  const unpinned = revisions.findLast((each) => each.kind !== "pin")?.kind ?? "fact";
  const [label, kind, done] =
    memory.kind === "pin"
      ? /** @type {const} */ (["Unpin", unpinned, `Unpinned. It is a ${unpinned}.`])
      : /** @type {const} */ (["Pin", "pin", "Pinned."]);
  return [
    button("Edit", rewrite("Edit"), { "data-shortcut": "e" }),
    button("Supersede", rewrite("Supersede")),
    changer(label, done, () => call("memory.edit", { ...target, kind }), memory, saved),
    changer("Delete", "Deleted.", () => call("memory.delete", target), memory, saved),
    purging,
  ];
}

/** @param {string} label @param {string} done @param {() => Promise<Memory>} change
 * @param {Memory} before @param {Saved} saved */
function changer(label, done, change, before, saved) {
  async function act() {
    await announce(done, await change(), before.revision);
    saved(before.id);
  }
  return button(label, () => act().catch(complain));
}

/** @param {Memory} memory @param {Memory | undefined} before @param {Memory} now @param {Saved} saved */
function step(memory, before, now, saved) {
  const { id, revision } = memory;
  const restore = () => call("memory.undo", { id, revision, expected_revision: now.revision });
  return h(
    "li",
    {},
    meta(
      h("strong", {}, before ? differences(memory, before) || "Unchanged" : "Created"),
      `revision ${revision}`,
      time(memory.updated_at),
      differences(memory, now) &&
        memory.status === "active" &&
        changer("Go back to this", "Restored.", restore, now, saved),
    ),
    memory.reason && h("p", "note", memory.reason),
    memory.content !== before?.content &&
      now.revision > 1 &&
      stored(memory.content, { key: `${id} ${revision}` }),
  );
}
