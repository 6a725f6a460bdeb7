// The fields in which a memory is written.

/** @import { Memory } from "recalld-protocol" */
import { projectName, projectOptions, projectRoot } from "../lib/catalog.js";
import { select } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";

const CHARS_MAX = 100_000;
// The value of a place that is no project's folder, such as one session.
const AS_IT_IS = "kept";

/** @typedef {Partial<Memory> & {content: string}} Shown */
/** @typedef {Pick<Required<Memory>, "content" | "kind" | "classification" | "tags" | "priority">} Values */
/** @typedef {ReturnType<typeof memoryFields>} Fields */

/** @param {Shown} memory */
export function placeName({ scope = "global", project }) {
  if (scope === "global") return "All projects";
  return scope === "project" ? (projectName(project) ?? "One project") : `One ${scope}`;
}

/** @param {Shown} memory @param {string} [project] The folder that a new one is first meant for. */
export function memoryFields(memory, project) {
  const content = h("textarea", { rows: 5, required: true, autofocus: true });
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
    "fact",
    {},
  );
  const place = select(projectOptions("All projects"), project ?? "", {});
  const classification = select(
    ["normal", "internal", "sensitive", "local-only"].map((name) => [name, format.capital(name)]),
    "normal",
    {},
  );
  const tags = h("input", { placeholder: "deploy, billing" });
  const priority = h("input", { type: "number", min: 0, max: 100, required: true });
  const reason = h("input", { placeholder: "Optional; kept in its history" });
  const controls = { content, kind, classification, tags, priority, place };
  const names = /** @type {(keyof typeof controls)[]} */ (Object.keys(controls));
  /** What each control held before the user touched it. @type {Record<string, string>} */
  const untouched = {};

  /** Make `now` what the changes are to. What the user has changed stays, and tags are merged.
   * @param {Shown} now */
  function rebase(now) {
    const texts = textsOf(now);
    if (texts.place === AS_IT_IS && !place.querySelector(`[value=${AS_IT_IS}]`)) {
      place.prepend(h("option", { value: AS_IT_IS }, placeName(now)));
    }
    const [before, typed] = [split(untouched.tags ?? ""), split(tags.value)];
    for (const name of names) {
      const control = controls[name];
      const own = name in untouched && control.value !== untouched[name] ? control.value : null;
      // A control may normalise its value, as a text area does with line ends.
      control.value = texts[name];
      untouched[name] = control.value;
      control.value = own ?? control.value;
    }
    const kept = (now.tags ?? []).filter((tag) => typed.includes(tag) || !before.includes(tag));
    const added = typed.filter((tag) => !before.includes(tag));
    tags.value = [...new Set([...kept, ...added])].join(", ");
  }

  const values = () =>
    /** @type {Values} */ ({
      content: content.value,
      kind: kind.value,
      classification: classification.value,
      tags: split(tags.value),
      priority: priority.valueAsNumber,
    });

  /** @returns {{scope?: "global" | "project", cwd?: string}} */
  function where() {
    if (place.value === AS_IT_IS) return {};
    return place.value ? { scope: "project", cwd: place.value } : { scope: "global" };
  }

  /** @param {string} name */
  const touched = (name) => names.some((n) => n === name && controls[n].value !== untouched[n]);

  rebase(memory);
  place.value = project ?? place.value;
  const settings = h(
    "div",
    "grid",
    labelled("Kind", kind),
    labelled("Applies to", place),
    labelled("Tags", tags),
    h("div", "grid", labelled("Privacy", classification), labelled("Priority", priority)),
  );
  return {
    elements: [labelled("Text", content), settings, memory.id ? labelled("Reason", reason) : null],
    rebase,
    values,
    where,
    reason: () => reason.value || null,
    moved: () => (touched("place") ? where() : {}),
    /** @returns {Partial<Values>} */
    changes: () => Object.fromEntries(Object.entries(values()).filter(([name]) => touched(name))),
  };
}

/** @param {Shown} memory */
function textsOf({ content, kind, classification, tags = [], priority = 50, ...memory }) {
  const root = memory.scope === "project" && projectRoot(memory.project);
  return {
    content,
    kind: kind ?? "fact",
    classification: classification ?? "normal",
    tags: tags.join(", "),
    priority: String(priority),
    place: (memory.scope ?? "global") === "global" ? "" : root || AS_IT_IS,
  };
}

/** @param {string} tags */
const split = (tags) => tags.split(",").flatMap((tag) => tag.trim() || []);

/** @param {string} name @param {HTMLElement} control */
function labelled(name, control) {
  control.ariaLabel = name;
  return h("label", "field", h("span", {}, name), control);
}
