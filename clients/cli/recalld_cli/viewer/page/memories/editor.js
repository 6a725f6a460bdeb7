// The dialog that adds, edits or supersedes a memory.

/** @import { Added, Memory, MemoryAddParams } from "recalld-protocol" */
import { call, failed } from "../lib/api.js";
import { projectOptions } from "../lib/catalog.js";
import { select } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { dialog, toast } from "../lib/overlays.js";
import { problem, stored } from "../lib/parts.js";
import { noticed, undoOf } from "./undo.js";

const CHARS_MAX = 100_000;

/** @typedef {(id: string) => void} Saved */
/** @typedef {MemoryAddParams & {content: string}} Draft */

/** @param {string} project @param {Saved} saved */
export function addMemory(project, saved) {
  const form = fields({ content: "" }, project);
  async function submit() {
    const added = await call("memory.add", form.read());
    announce(added, "Saved.", undoOf(added));
    saved(added.id);
  }
  dialog("New memory", form.elements, { label: "Save", draft: "new memory", submit });
}

/** Only the fields that were touched are sent, so another's change to the rest survives.
 * @param {Memory} memory @param {Saved} saved */
export function editMemory(memory, saved) {
  const form = fields(memory);
  const untouched = /** @type {Record<string, unknown>} */ ({ ...form.read() });
  guarded("Edit memory", form.elements, memory, async (expected_revision) => {
    const changes = Object.entries(form.read()).filter(
      ([name, value]) => JSON.stringify(value) !== JSON.stringify(untouched[name]),
    );
    const params = { ...Object.fromEntries(changes), id: memory.id, expected_revision };
    const edited = await call("memory.edit", params);
    if (edited.revision !== expected_revision) toast(noticed("Saved.", edited), undoOf(edited));
    saved(memory.id);
  });
}

/** @param {Memory} memory @param {Saved} saved */
export function supersedeMemory(memory, saved) {
  const form = fields({ ...memory, content: "" });
  const old = h("div", "quote", h("h3", {}, "No longer true"), stored(memory.content));
  guarded("Supersede memory", [old, ...form.elements], memory, async (revision) => {
    const params = { ...form.read(), supersedes: memory.id, supersedes_revision: revision };
    const added = await call("memory.add", params);
    async function undo() {
      if (added.created) await undoOf(added)();
      await undoOf({ id: memory.id, revision: revision + 1 })();
      saved(memory.id);
    }
    if (added.id === memory.id) toast("That is what it says already.");
    else announce({ ...added, created: true }, "Superseded.", undo);
    saved(added.id);
  });
}

/**
 * A save over a revision that the user has not seen is refused, and shows them that revision.
 * @param {string} title @param {HTMLElement[]} body @param {Memory} memory
 * @param {(revision: number) => Promise<void>} save
 */
function guarded(title, body, memory, save) {
  let seen = memory.revision;
  /** @param {unknown} error */
  function explain(error) {
    /** @type {Memory | undefined} */
    const now = failed(error, "conflict") ? error.data.current : undefined;
    if (now?.id !== memory.id || now.revision === seen) return problem(error);
    seen = now.revision;
    return h(
      "div",
      { class: "notice warn", role: "alert" },
      h("strong", {}, "This memory changed while you were writing."),
      ` Nothing was saved. It is now ${now.status === "active" ? `a ${now.kind}` : now.status}, and says:`,
      h("div", "quote", stored(now.content)),
      "Save again to apply your changes over it, or cancel to keep it.",
    );
  }
  dialog(title, body, {
    label: "Save",
    draft: `${title} ${memory.id}`,
    submit: () => save(seen),
    explain,
  });
}

/** @param {Added} added @param {string} done @param {() => Promise<unknown>} undo */
function announce(added, done, undo) {
  const { created, displaced = [] } = added;
  const message = noticed(done, added);
  const room = `To make room, ${format.counted(displaced.length, "rule became a fact", "rules became facts")}.`;
  if (!created) toast("That memory exists already.");
  else toast(displaced.length ? `${message} ${room}` : message, undo);
}

/** With `project`, the memory's place can be chosen.
 * @param {Partial<Memory> & {content: string}} memory @param {string} [project] */
function fields(memory, project) {
  const content = h("textarea", { rows: 5, required: true, autofocus: true }, memory.content);
  // Not `maxlength`, which would cut pasted text without a word.
  content.addEventListener("input", () => {
    const fits = [...content.value].length <= CHARS_MAX;
    content.setCustomValidity(fits ? "" : `A memory holds ${format.number(CHARS_MAX)} characters.`);
  });
  const kind = select(
    [
      ["fact", "Fact: found by search"],
      ["rule", "Rule: one line, in every prompt"],
      ["pin", "Pin: in every plan"],
    ],
    memory.kind ?? "fact",
    {},
  );
  const place = select(projectOptions("All projects"), project ?? "", {});
  const level = select(
    ["normal", "internal", "sensitive", "local-only"].map((name) => [name, format.capital(name)]),
    memory.classification ?? "normal",
    {},
  );
  const tags = h("input", { value: memory.tags?.join(", "), placeholder: "deploy, billing" });
  const range = { type: "number", min: 0, max: 100, required: true };
  const priority = h("input", { ...range, value: memory.priority ?? 50 });
  const reason = h("input", { placeholder: "Optional; kept in its history" });
  const settings = h(
    "div",
    "grid",
    labelled("Kind", kind),
    project === undefined ? labelled("Reason", reason) : labelled("Applies to", place),
    labelled("Tags", tags),
    h("div", "grid", labelled("Privacy", level), labelled("Priority", priority)),
  );
  const read = () =>
    /** @type {Draft} */ ({
      content: content.value,
      kind: kind.value,
      classification: level.value,
      tags: tags.value.split(",").flatMap((tag) => tag.trim() || []),
      priority: priority.valueAsNumber,
      reason: reason.value || null,
      ...(place.value && { scope: "project", cwd: place.value }),
    });
  return { elements: [labelled("Text", content), settings], read };
}

/** @param {string} name @param {HTMLElement} control */
function labelled(name, control) {
  control.ariaLabel = name;
  return h("label", "field", h("span", {}, name), control);
}
