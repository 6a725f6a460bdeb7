// Showing what a purge would erase and leave, and then erasing exactly that.

/** @import { Purged, PurgeParams } from "recalld-protocol" */
/** @import { Child } from "../lib/dom.js" */
import { call, failed } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { forgetDrafts } from "../lib/drafts.js";
import * as format from "../lib/format.js";
import { memoryName, memoryNow, sessionName, sessionNow, withNames } from "../lib/names.js";
import { complain, dialog } from "../lib/overlays.js";
import { note, problem } from "../lib/parts.js";
import { forgetPlaces } from "../lib/place.js";

const NAMED_MAX = 8;
const TEXT_CHARS_MAX = 2000;

/** @param {string} what @param {PurgeParams} target @param {() => void} done */
export const offerPurge = (what, target, done) => confirm(what, target, done).catch(complain);

/** @param {string} what @param {PurgeParams} target @param {() => void} done */
async function confirm(what, target, done) {
  let shown = await preview(target);
  const body = h("div", "preview", shown.elements);

  async function submit() {
    const purged = await call("purge", { ...target, expected: shown.found.extent });
    forget(target, purged);
    done();
    const unerased = (purged.remaining ?? []).map((path) =>
      h("div", "notice bad", `It is still in ${path}.`),
    );
    const said = h("p", {}, `Erased ${amount(purged, target)}.`);
    dialog("Purged", [said, ...unerased, h("div", "preview", shown.staying())]);
  }

  /** @param {unknown} error */
  async function explain(error) {
    if (!failed(error, "conflict")) return problem(error);
    shown = await preview(target);
    fill(body, shown.elements);
    const title = h("strong", {}, "This has changed since you looked, so nothing was erased.");
    return h("div", { class: "notice warn", role: "alert" }, title, " Above is what would go now.");
  }

  const warning = h(
    "p",
    {},
    h("strong", {}, "It cannot be undone."),
    " A large store takes a minute or more.",
  );
  const action = { label: "Purge for good", danger: true, submit, explain };
  dialog(`Purge ${what}?`, [body, warning], action);
}

/** It keeps no draft, since the text may be a secret. @param {string} text @param {() => void} done */
export function offerTextPurge(text, done) {
  const attributes = { rows: 3, required: true, autofocus: true, "aria-label": "Text to erase" };
  const field = h("textarea", attributes, text);
  const advice = note("It is erased from every memory and session, in any case or spacing.");
  const submit = () => confirm("this text", { text: field.value }, done);
  dialog("Purge a text", [advice, h("label", "field", field)], { label: "Preview", submit });
}

/** @param {PurgeParams} target */
async function preview(target) {
  const found = await call("purge", { ...target, preview: true });
  const { memories = [], sessions = [], ...altered } = found.affected ?? {};
  const { altered_memories = [], altered_sessions = [] } = altered;
  const loses = target.text ? "The text, in the" : "Its copies of these turns, in the";
  const going = await Promise.all([
    named(sessions, "The session", sessionName),
    named(memories, "The memory", memoryName),
    named(altered_sessions, `${loses} session`, sessionName),
    named(altered_memories, `${loses} memory`, memoryName),
  ]);
  const files = (found.removed_files ?? []).map((path) => `${path}, which was set aside`);
  const staying = await whatStays(target, found);
  const elements = [
    h("p", {}, `This erases ${amount(found, target)}, history included.`),
    listed("What goes", [...going.flat(), ...files]),
    ...staying(),
  ];
  return { found, elements, staying };
}

/** Worded before the purge, while the sessions still have their names.
 * @param {PurgeParams} target @param {Purged} found */
async function whatStays(target, { affected, unreachable = [] }) {
  const memory = target.memory ? await memoryNow(target.memory) : null;
  const own = target.session ? await sessionNow(target.session) : null;
  const { sessions = [], altered_sessions = [] } = affected ?? {};
  const known = [...sessions, ...altered_sessions, memory?.session ?? "", own?.parent ?? ""];
  const notes = await Promise.all(
    unreachable.map((each) => withNames(each, known.filter(Boolean))),
  );
  const forks = target.text
    ? []
    : await named(altered_sessions, "The rest of the session", sessionName);
  const elsewhere = target.text ? [] : ["The same words, wherever else they were said or saved."];
  const words = memory && memory.content.length <= TEXT_CHARS_MAX ? memory.content : "";

  /** @param {MouseEvent} event */
  function click(event) {
    /** @type {HTMLElement} */ (event.target).closest("dialog")?.close();
    offerTextPurge(words, () => {});
  }

  return () => [
    listed("What stays", [...forks, ...notes, ...elsewhere]),
    !target.text && h("button", { type: "button", click }, "Purge a text…"),
  ];
}

/** @param {string[]} ids @param {string} kind @param {(id: string) => Promise<string>} name */
async function named(ids, kind, name) {
  const names = await Promise.all(ids.slice(0, NAMED_MAX).map(name));
  const more = ids.length > NAMED_MAX ? ["And more like these"] : [];
  return [...names.map((each) => `${kind} “${each}”`), ...more];
}

/** @param {string} title @param {string[]} items @returns {Child} */
function listed(title, items) {
  const rows = items.map((item) => h("li", {}, item));
  return h("section", { "aria-label": title }, h("h3", {}, title), h("ul", {}, rows));
}

/** @param {Purged} purged @param {PurgeParams} target */
function amount({ memories = 0, sessions = 0, entries = 0, affected }, target) {
  const whole = target.text ? sessions : sessions - (affected?.altered_sessions?.length ?? 0);
  const parts = [
    whole && format.counted(whole, "session"),
    entries && format.entries(entries),
    memories && format.counted(memories, "memory", "memories"),
  ];
  const all = new Intl.ListFormat("en").format(parts.filter((part) => part !== 0));
  return all ? `${target.text ? "the text in " : ""}${all}` : "nothing";
}

/** The browser's storage has drafts, and addresses with what was searched for.
 * @param {PurgeParams} target @param {Purged} purged */
function forget({ text }, { affected }) {
  for (const trace of [...(affected?.memories ?? []), ...(text ? [text] : [])]) forgetDrafts(trace);
  if (text) forgetPlaces();
}
