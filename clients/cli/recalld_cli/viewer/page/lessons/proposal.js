// One proposal: its evidence, and accepting or dismissing it.

/** @import { Added, Lesson, LessonEvidence, Memory } from "recalld-protocol" */
/** @import { Child } from "../lib/dom.js" */
import { sentence } from "../file/paths.js";
import { call, failed } from "../lib/api.js";
import { projectRoot } from "../lib/catalog.js";
import { select } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { hasDraft } from "../lib/drafts.js";
import * as format from "../lib/format.js";
import { dialog } from "../lib/overlays.js";
import { badge, button, meta, note, problem, time } from "../lib/parts.js";
import { href } from "../lib/route.js";
import { fingerprint } from "../session/passage.js";

const KINDS = { preference: "You said so", habit: "You keep asking", command: "A command" };
const EXPLAINED = "A rule is always in an agent's prompt. A fact is found when it is needed.";

/** @typedef {"fact" | "rule"} Kind */

/** @param {Lesson} lesson @param {(id: string) => void} chosen @param {(id: string) => void} settled */
export function proposal(lesson, chosen, settled) {
  const { id } = lesson;
  const draft = `lesson ${id}`;
  /** @type {"open" | "dismissed" | "accepted"} */
  let stage = "open";
  let [selected, busy] = [false, false];
  const text = h("div", "stored", sentence(lesson.text, projectRoot(lesson.project)));
  const [outcome, actions] = [h("div", { role: "status" }), h("footer", "actions")];

  /** The text is always sent, since a later session may have reworded the proposal.
   * @param {Kind} kind */
  async function accept(kind, content = lesson.text) {
    keep(content, saved(await call("lesson.accept", { id, kind, content }), kind));
  }

  /** @param {Memory} memory What it was accepted as elsewhere. @param {Kind} kind @param {string} content */
  async function overwrite({ id, revision }, kind, content) {
    await call("memory.edit", { id, kind, content, expected_revision: revision });
    keep(content, saved({ id, created: true }, kind));
  }

  /** @param {string} content @param {Child[]} words */
  function keep(content, words) {
    fill(text, sentence(content, projectRoot(lesson.project)));
    settle("accepted", words);
  }

  async function dismiss() {
    await call("lesson.dismiss", { id });
    settle("dismissed", [
      badge("Dismissed"),
      " It will not be proposed again. You can still accept it.",
    ]);
  }

  /** @param {typeof stage} reached @param {Child[]} words */
  function settle(reached, words) {
    stage = reached;
    element.dataset.stage = stage;
    fill(outcome, h("p", "note", words));
    offer();
    // While a dialog is open, nothing else can take the focus.
    if (document.querySelector("dialog")) setTimeout(settled, 0, id);
    else settled(id);
  }

  /** @param {() => Promise<void>} decide */
  async function attempt(decide) {
    if (busy) return;
    busy = true;
    await decide().catch((error) => fill(outcome, problem(error)));
    busy = false;
  }

  function edit() {
    const content = h("textarea", { "aria-label": "Text", rows: 4, required: true }, lesson.text);
    const kind = select(
      [
        ["rule", "Rule"],
        ["fact", "Fact"],
      ],
      lesson.becomes,
      { "aria-label": "Save as" },
    );
    const body = [
      h("label", "field", h("span", {}, "Text"), content),
      h("label", "field", h("span", {}, "Save as"), kind),
      note(EXPLAINED),
    ];
    /** @type {Memory | undefined} */
    let taken;

    function submit() {
      const as = /** @type {Kind} */ (kind.value);
      return taken ? overwrite(taken, as, content.value) : accept(as, content.value);
    }

    /** @param {unknown} error */
    function explain(error) {
      // After that, a conflict may be with another memory, which says the same.
      const current = failed(error, "conflict") && error.data.current;
      if (!current || current.id !== (taken ?? current).id) return problem(error);
      taken = (current.status ?? "active") === "active" ? current : undefined;
      return h("div", {}, problem(error), note("Accept again to put your text in its place."));
    }

    dialog("Edit the lesson", body, { label: "Accept", draft, submit, explain });
  }

  /** The keys act on the selected one alone, so only that has buttons. */
  function offer() {
    /** @param {string} label @param {string} key @param {() => unknown} act */
    const action = (label, key, act, primary = false) =>
      button([label, h("kbd", { "aria-hidden": "true" }, key)], act, {
        "data-shortcut": key,
        class: primary && "primary",
      });
    const kinds = /** @type {const} */ (["rule", "fact"]).map((kind) => {
      const act = () => attempt(() => accept(kind));
      return action(`Accept as ${kind}`, kind.charAt(0), act, kind === lesson.becomes);
    });
    const last = stage === "open" && action("Dismiss", "d", () => attempt(dismiss));
    fill(actions, selected && stage !== "accepted" && [...kinds, action("Edit", "e", edit), last]);
  }

  const element = h(
    "article",
    {
      class: "card lesson",
      tabindex: -1,
      "data-row": true,
      "data-key": id,
      // Selecting moves the cards, so it waits until the mouse's button is up.
      focusin: () => element.matches(":active") || chosen(id),
      click: () => chosen(id),
    },
    meta(
      badge(KINDS[lesson.kind], "user"),
      lesson.project_name,
      format.counted(lesson.support, "session"),
      time(lesson.at),
    ),
    text,
    h("div", "evidence", lesson.evidence.map(quote)),
    outcome,
    actions,
  );
  return {
    element,
    isOpen: () => stage === "open",
    isTouched: () => stage !== "open" || busy || hasDraft(draft),
    /** @param {boolean} now */
    select(now) {
      if (selected === now) return;
      selected = now;
      element.ariaCurrent = now ? "true" : null;
      offer();
    },
  };
}

/** @param {Pick<Added, "id" | "created" | "displaced">} added @param {Kind} kind */
function saved({ id, created, displaced = [] }, kind) {
  /** @param {string} id @param {string} label */
  const link = (id, label) => h("a", { href: href("memories", { id }) }, label);
  return [
    badge(created ? `Saved as a ${kind}` : "A memory said this already", "good"),
    " ",
    link(id, "Open the memory"),
    ...displaced.flatMap((each) => [
      ". To make room, ",
      link(each, "another rule"),
      " became a fact",
    ]),
  ];
}

/** @param {LessonEvidence} evidence */
function quote({ text, session, entry, at, context }) {
  const target = href("session", { id: session, entry, passage: fingerprint(text) });
  const said = h("span", {}, sentence(text, null, false), context && h("small", {}, context));
  return h("a", { href: target }, said, time(at));
}
