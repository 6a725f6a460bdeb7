/** @import { Episode } from "recalld-protocol" */
/** @import { State, View } from "../lib/route.js" */
import { call, latest } from "../lib/api.js";
import { shortDay } from "../lib/bars.js";
import { projectOptions } from "../lib/catalog.js";
import { controls } from "../lib/controls.js";
import { h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { button, empty, heading, paging, problem } from "../lib/parts.js";
import { remember, touches } from "../lib/route.js";
import { activityCard } from "./activity.js";
import { dayOf, timeline } from "./timeline.js";
import { findOpen, learnedCard, offersNotice, openCard } from "./waiting.js";

const PAGE = 20;
const LESSONS_MAX = 99;
const START = "`recall setup` connects your agents, and `recall import` adds their past sessions.";

/** @param {State} state @returns {View} */
export function homeView(state) {
  const [chart, days] = [h("div", "chart-of-days"), h("div", "timeline")];
  const [offered, open, learned] = [h("div", "offered"), h("div"), h("div")];
  const shown = paging("episodes", PAGE, () => showEpisodes());
  /** @type {Episode[]} */
  let episodes = [];

  /** @param {HTMLElement} part @param {(cwd: string | null, signal: AbortSignal) => Promise<void>} show */
  const loader = (part, show) =>
    latest(
      (signal) => show(state.project || null, signal),
      (error) => update(part, String(error), () => problem(error)),
    );

  const showEpisodes = loader(days, async (cwd, signal) => {
    const before = state.day && format.midnight(state.day, 1);
    const asked = { cwd, before, offset: episodes.length, limit: shown.count() - episodes.length };
    const { activity, next_offset, ...page } = await call("timeline", asked, signal);
    episodes = [...episodes, ...page.episodes];
    update(
      chart,
      [activity, state.day],
      () => activity.length > 0 && activityCard(activity, state.day, choose),
    );
    update(days, [episodes, next_offset, state.day, dayOf(Date.now())], () => [
      before && state.day && h("p", "note", `From ${shortDay(state.day)} back. `, toLatest()),
      ...timeline(episodes),
      !episodes.length && empty("home", "No work is recorded yet", START),
      next_offset !== null && shown.more("Show earlier"),
    ]);
  });

  const showOpen = loader(open, async (cwd, signal) => {
    const found = await findOpen(cwd, signal);
    update(open, found, () => openCard(found));
  });

  const showLearned = loader(learned, async (cwd, signal) => {
    const [proposed, { hits }, { teams }] = await Promise.all([
      call("lesson.list", { cwd, limit: LESSONS_MAX }, signal),
      call("memory.search", { query: "", cwd, limit: 3 }, signal),
      call("team.status", {}, signal),
    ]);
    update(
      offered,
      teams.map((team) => team.offers.length),
      () => offersNotice(teams),
    );
    update(learned, [proposed, hits, cwd], () => learnedCard(proposed, hits, cwd));
  });

  const toLatest = () => button("Go to the latest", () => choose(null), { class: "link" });

  /** @param {string | null} day */
  function choose(day) {
    remember(state, { day: day === state.day ? null : day });
    episodes = [];
    return shown.restart();
  }

  async function load() {
    episodes = [];
    await Promise.all([showEpisodes(), showLearned()]);
    // It takes longest, and would hold up the others.
    await showOpen();
  }

  const field = controls(state, async () => {
    await Promise.all([choose(null), showLearned()]);
    await showOpen();
  });
  const top = heading("Home", field.choice("project", "Project", projectOptions("All projects")));
  return {
    element: h(
      "div",
      "view wide home",
      top,
      chart,
      h("div", "aside", offered, open, learned),
      days,
    ),
    load,
    refresh(events) {
      if (touches(events, "session.flushed", "session.described", "session.moved")) return load();
      return touches(events, "memory", "lesson", "team") && showLearned();
    },
  };
}
