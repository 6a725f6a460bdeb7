// The dialogs that add, edit or supersede a memory.

/** @import { Added, Memory } from "recalld-protocol" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Fields } from "./fields.js" */
import { call, failed } from "../lib/api.js";
import { projectRoot } from "../lib/catalog.js";
import { h } from "../lib/dom.js";
import { hasDraft } from "../lib/drafts.js";
import { memoryNow, withNames } from "../lib/names.js";
import { dialog, toast } from "../lib/overlays.js";
import { problem, stored } from "../lib/parts.js";
import { differences } from "./changes.js";
import { memoryFields } from "./fields.js";
import { announce, noticed, undoOf } from "./undo.js";

/** @type {Record<string, string>} */
const FATES = {
  superseded: "replaced",
  invalid: "marked as untrue",
  expired: "marked as out of date",
  deleted: "deleted",
  purged: "purged",
};

/** @typedef {(id: string) => void} Saved */
/** @typedef {"Edit" | "Supersede"} Task */

/** @param {string} project @param {Saved} saved */
export function addMemory(project, saved) {
  const form = memoryFields({ content: "" }, project);
  const submit = async () => saved(await add(form, form.where()));
  dialog("New memory", form.elements, { label: "Save", draft: "new memory", submit });
}

/** The revision on which the user began and did not save. @param {Task} task @param {Memory[]} revisions */
export const begunOn = (task, revisions) =>
  revisions.findLast((each) => hasDraft(draftName(task, each)));

/** @param {Task} task @param {Memory} memory */
const draftName = (task, { id, revision }) => `${task} ${id} ${revision}`;

/**
 * A save over a revision that the user has not seen is refused. They are shown what has become of
 * the memory, and what saving again will do.
 * @param {Task} task @param {Memory} memory @param {Saved} saved
 */
export function rewriteMemory(task, memory, saved) {
  const editing = task === "Edit";
  const blank = (/** @type {Memory} */ shown) => (editing ? shown : { ...shown, content: "" });
  const form = memoryFields(blank(memory));
  const old = !editing && h("div", "quote", h("h3", {}, "No longer true"), stored(memory.content));
  /** The active memory that a save changes. Without one, it adds. @type {Memory | null} */
  let target = memory;

  async function submit() {
    if (target) return saved(await (editing ? edit(form, target) : supersede(form, target, saved)));
    saved(await add(form, { ...placeOf(memory), ...form.moved() }));
  }

  /** @param {unknown} error @returns {Promise<Child>} */
  async function explain(error) {
    if (!target || !failed(error, "conflict", "not_found")) return problem(error);
    const [seen, now] = [target, await memoryNow(target.id)];
    if (now?.revision === seen.revision) return problem(error);
    target = await inForce(now);
    if (target) form.rebase(blank(target));
    return meanwhile(seen, now, target);
  }

  const action = { label: "Save", draft: draftName(task, memory), submit, explain };
  dialog(`${task} memory`, [old, ...form.elements], action);
}

/** It, or whatever has taken its place. @param {Memory | null} memory */
async function inForce(memory) {
  const seen = new Set();
  let now = memory;
  while (now?.status === "superseded" && now.superseded_by && !seen.has(now.id)) {
    seen.add(now.id);
    now = await memoryNow(now.superseded_by);
  }
  return now?.status === "active" ? now : null;
}

/** @param {Memory} seen @param {Memory | null} now @param {Memory | null} target */
function meanwhile(seen, now, target) {
  const fate = now?.status === "active" ? "changed" : `was ${FATES[now?.status ?? "purged"]}`;
  const changes = target && differences(target, seen);
  const next = target
    ? [
        changes && ` ${changes}.`,
        target.id === seen.id ? " It now says:" : " What replaced it says:",
        h("div", "quote", stored(target.content)),
        "Save again to apply your changes to that, or cancel to keep it.",
      ]
    : [" Save again to keep your text as a new memory."];
  const title = h(
    "strong",
    {},
    `This memory ${fate} while you were writing, so nothing was saved.`,
  );
  return h("div", { class: "notice warn", role: "alert" }, title, next);
}

/** @param {Memory} memory */
function placeOf({ scope, session, project }) {
  if (scope === "global") return { scope };
  const cwd = scope === "project" ? projectRoot(project) : null;
  return cwd ? { scope, cwd } : { scope, session };
}

/** @param {Fields} form @param {object} place */
async function add(form, place) {
  const added = await call("memory.add", { ...form.values(), ...place, reason: form.reason() });
  if (added.created) toast(await reported("Saved.", added), undoOf(added));
  else if (!added.revised) toast("That memory exists already, and is unchanged.");
  else toast("That memory exists already. It now has your tags and privacy too.", undoOf(added));
  return added.id;
}

/** Only the fields that were touched are sent. @param {Fields} form @param {Memory} memory */
async function edit(form, { id, revision }) {
  const changes = { ...form.changes(), ...form.moved(), reason: form.reason() };
  const edited = await call("memory.edit", { ...changes, id, expected_revision: revision });
  await announce("Saved.", edited, revision);
  return id;
}

/** @param {Fields} form @param {Memory} memory @param {Saved} saved */
async function supersede(form, memory, saved) {
  const { id, revision } = memory;
  const undo = () => undoOf({ id, revision: revision + 1 })().finally(() => saved(id));
  const { tags, classification, priority } = form.values();
  const old = { supersedes: id, supersedes_revision: revision, reason: form.reason() };
  const added = await call("memory.add", { ...form.values(), ...form.moved(), ...old });
  if (!added.created && added.id !== id) {
    toast("Superseded by a memory that said this already.", undo);
    return added.id;
  }
  // A successor inherits tags and privacy, which only an edit can clear or lower.
  const wanted = {
    id: added.id,
    expected_revision: added.revision,
    tags,
    classification,
    priority,
  };
  const edited = await call("memory.edit", wanted);
  if (added.id === id) {
    const back = { id, revision, expected_revision: edited.revision };
    if (edited.revision === revision) toast("That is what it says already.");
    else
      toast("It says that already. Your other changes are saved.", () => call("memory.undo", back));
  } else toast(await reported("Superseded.", added), undo);
  return added.id;
}

/** @param {string} done @param {Added} added */
async function reported(done, added) {
  const { displaced = [] } = added;
  const room =
    displaced.length && `To make room, these rules are now facts: ${displaced.join(", ")}.`;
  return [await noticed(done, added), room && (await withNames(room))].filter(Boolean).join(" ");
}
