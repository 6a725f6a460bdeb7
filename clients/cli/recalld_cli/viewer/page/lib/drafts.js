// What is typed stays in the browser's storage until it is saved or discarded.

import { fill, h } from "./dom.js";
import { button } from "./parts.js";
import { shelf } from "./shelf.js";

const DRAFTS_MAX = 20;

const drafts = shelf("drafts", DRAFTS_MAX);

/** @param {string} name */
export const hasDraft = (name) => drafts.get(name) !== undefined;

/** After a purge: those that have this id in their name, or this text. @param {string} trace */
export function forgetDrafts(trace) {
  const plain = (/** @type {string} */ text) => text.trim().toLowerCase().replace(/\s+/g, " ");
  drafts.drop((name, typed) =>
    plain([name, ...Object.values(typed)].join(" ")).includes(plain(trace)),
  );
}

/**
 * Put back what was typed into the fields of `form`, and keep what is typed from now on. A field
 * takes part by its `aria-label`. Show `notice` near them, and call `done` once they are saved.
 * @param {HTMLElement} form @param {string} name What is being written.
 */
export function keepTyped(form, name) {
  const fields = /** @type {HTMLInputElement[]} */ ([
    ...form.querySelectorAll(":is(input, select, textarea)[aria-label]"),
  ]);
  const values = () => Object.fromEntries(fields.map((each) => [each.ariaLabel, each.value]));
  const untouched = values();
  const notice = h("div");

  /** @param {Record<string, string>} typed */
  function put(typed) {
    for (const field of fields) {
      field.value = typed[field.ariaLabel ?? ""] ?? field.value;
      field.dispatchEvent(new Event("input"));
    }
  }

  function keep() {
    const changed = Object.entries(values()).filter(([label, value]) => value !== untouched[label]);
    drafts.set(name, changed.length ? Object.fromEntries(changed) : undefined);
  }

  function done() {
    drafts.set(name, undefined);
    fill(notice);
  }

  function discard() {
    put(untouched);
    done();
    fields[0]?.focus();
  }

  const isKept = () => hasDraft(name);
  if (isKept()) {
    put(drafts.get(name));
    const offer = button("Discard it", discard, { class: "link" });
    fill(notice, h("p", "note", "This is what you typed before, and have not saved. ", offer));
  }
  form.addEventListener("input", keep);
  return { notice, done, isKept };
}
