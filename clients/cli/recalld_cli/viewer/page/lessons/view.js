/** @import { State, View } from "../lib/route.js" */
import { call, latest } from "../lib/api.js";
import { projectOptions } from "../lib/catalog.js";
import { controls } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { empty, heading, paging, problem } from "../lib/parts.js";
import { isReturn } from "../lib/place.js";
import { remember, touches } from "../lib/route.js";
import { proposal } from "./proposal.js";

const PAGE = 50;
const ADVICE =
  "What you lay down, correct or keep asking for shows up here, for you to keep or not.";

/** @param {State} state @returns {View} */
export function lessonsView(state) {
  const [status, list] = [h("p", { class: "caption", role: "status" }), h("div", "inbox")];
  const shown = paging("lessons", PAGE, () => load());
  /** @type {Map<string, ReturnType<typeof proposal>>} */
  let cards = new Map();
  let more = false;

  const load = latest(
    async (signal) => {
      const asked = { cwd: state.project || null, limit: shown.count() };
      const { lessons, next_offset } = await call("lesson.list", asked, signal);
      // What was settled here stays, so that a slip of the hand can be seen and put right.
      const listed = new Set(lessons.map((each) => each.id));
      const before = [...cards.keys()].join();
      cards = new Map([...cards].filter(([id, card]) => listed.has(id) || card.isTouched()));
      for (const lesson of lessons.filter((each) => !cards.has(each.id))) {
        cards.set(lesson.id, proposal(lesson, select, advance));
      }
      const isFirst = !before;
      if (isFirst || before !== [...cards.keys()].join() || more !== Boolean(next_offset)) {
        more = Boolean(next_offset);
        draw(isFirst);
      }
    },
    (error) => {
      cards.clear();
      fill(list, problem(error));
    },
  );

  /** @param {boolean} isFirst */
  function draw(isFirst) {
    const hadFocus = list.contains(document.activeElement);
    const elements = [...cards.values()].map((card) => card.element);
    fill(
      list,
      elements,
      more && shown.more(),
      !cards.size && empty("lessons", "Nothing is proposed", ADVICE),
    );
    const [first] = cards.keys();
    const id = cards.has(state.id ?? "") ? state.id : first;
    if (id) select(id);
    const { element } = cards.get(id ?? "") ?? {};
    const isFree = document.activeElement?.matches("main, body");
    if (hadFocus || (isFirst && isFree)) element?.focus({ preventScroll: hadFocus || isReturn() });
    count();
  }

  function count() {
    const left = [...cards.values()].filter((card) => card.isOpen()).length;
    const amount = `${more ? "Over " : ""}${format.counted(left, "proposal")}`;
    fill(
      status,
      cards.size > 0 && `${amount} to review. No agent is given one until you accept it.`,
    );
  }

  /** @param {string} id */
  function select(id) {
    remember(state, { id });
    for (const [each, card] of cards) card.select(each === id);
  }

  /** @param {string} id The one that has just been settled. */
  function advance(id) {
    const later = [...cards.values()].slice([...cards.keys()].indexOf(id));
    const next = later.find((card) => card.isOpen()) ?? cards.get(id);
    // The user may have moved on while it was saved.
    if (state.id === id) next?.element.focus();
    count();
  }

  /** A purge may have changed any of them, and another project has others. */
  function afresh() {
    cards.clear();
    return load();
  }

  const projects = controls(state, afresh).choice(
    "project",
    "Project",
    projectOptions("All projects"),
  );
  return {
    element: h("div", "view", heading("Lessons", projects), status, list),
    load,
    refresh: (events) =>
      touches(events) ? afresh() : touches(events, "lesson", "session.flushed") && load(),
  };
}
