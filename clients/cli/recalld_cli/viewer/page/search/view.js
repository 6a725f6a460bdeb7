/** @import { Hit, Session } from "recalld-protocol" */
/** @import { State, View } from "../lib/route.js" */
/** @import { Findings } from "./finding.js" */
import { storyOffer } from "../file/paths.js";
import { call, latest } from "../lib/api.js";
import { harnessOptions, projectOptions, titleOf } from "../lib/catalog.js";
import { controls } from "../lib/controls.js";
import { h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { highlighted } from "../lib/highlight.js";
import { empty, fold, heading, paging, problem } from "../lib/parts.js";
import { href, touches } from "../lib/route.js";
import { aboutSession } from "../session/about.js";
import { asked, find } from "./finding.js";
import { DERIVED_KINDS, hitCard } from "./hits.js";
import { verdictsOn } from "./verdicts.js";

const PAGE = 25;
const HITS_MAX = 200;
const SESSIONS_MAX = 800;

/** @param {State} state @returns {View} */
export function searchView(state) {
  const [story, results] = [h("div", "offer"), h("div", "results")];
  const shown = paging("results", PAGE, () => load());

  const load = latest(
    async (signal) => {
      update(story, [state.q, state.project], () => storyOffer(state.q ?? "", state.project));
      results.ariaBusy = "true";
      await (state.q?.trim() ? showHits({ ...state }, signal) : showSessions(signal));
      results.ariaBusy = "false";
    },
    (error) => {
      results.ariaBusy = "false";
      update(results, String(error), () => problem(error));
    },
  );

  /** The fields may change while the answer is awaited.
   * @param {State} state @param {AbortSignal} signal */
  async function showHits(state, signal) {
    const [found, verdicts] = await Promise.all([
      find(state, shown.count(), signal),
      verdictsOn(asked(state), signal),
    ]);
    /** @param {Hit[]} hits */
    const cards = (hits) => hits.map((hit) => hitCard(hit, state, verdicts.buttons(hit)));
    const { exact, ranked, loose } = found;
    const vague = h("strong", {}, format.counted(loose.length, "loose match", "loose matches"));
    update(results, [state, found, verdicts.standing], () => [
      exact.length || ranked.length ? caption(summary(found, state)) : nothing(found, state),
      ...cards([...exact, ...ranked]),
      found.more && shown.more("Show more", HITS_MAX),
      loose.length > 0 &&
        fold([vague], () => cards(loose), {
          key: `loose ${state.q}`,
          open: !exact.length && showWords(loose, state),
        }),
    ]);
  }

  /** @param {AbortSignal} signal */
  async function showSessions(signal) {
    const place = { cwd: state.project || null, harness: state.harness || null };
    const params = { ...place, subagents: Boolean(state.subagents), limit: shown.count() };
    const { sessions, next_offset } = await call("session.list", params, signal);
    const idle = state.kind || state.from || state.to || state.day;
    const title = `Recent sessions${idle ? ". The kind and dates apply once you type a query." : ""}`;
    update(results, [sessions, title], () => {
      if (!sessions.length) return noSessions(Boolean(params.cwd ?? params.harness));
      const list = h("div", "rows", sessions.map(sessionRow));
      return [caption(title), list, next_offset !== null && shown.more("Show more", SESSIONS_MAX)];
    });
  }

  const field = controls(state, shown.restart);
  const filters = h(
    "div",
    "filters",
    field.choice("project", "Project", projectOptions("All projects")),
    field.choice("harness", "Harness", harnessOptions()),
    field.choice("kind", "Kind", [
      ["", "Turns and memories"],
      ["entry", "Session turns"],
      ["fact", "Facts"],
      ["rule", "Rules"],
      ["pin", "Pins"],
      ...DERIVED_KINDS,
    ]),
    field.choice("match", "Match", [
      ["", "Best match"],
      ["exact", "Exact text"],
    ]),
    field.choice("subagents", "Subagents", [
      ["", "List without subagents"],
      ["listed", "List subagents too"],
    ]),
    h("div", "days", field.day("from", "From"), field.day("to", "To"), field.day("day", "As of")),
  );
  const query = field.query("Search memories and sessions");
  return {
    element: h("div", "view", heading("Search"), query, filters, story, results),
    load,
    // Hits stay put under the reader's eyes while agents work.
    refresh: (events) => (state.q ? touches(events) : touches(events, "session")) && load(),
  };
}

/** @param {string} text */
const caption = (text) => h("p", { class: "caption", role: "status" }, text);

/** @param {Findings} found @param {State} state */
function summary({ exact, ranked, more, complete }, state) {
  const first = more && !(exact.length && ranked.length) ? "First " : "";
  const count = `${first}${format.counted(exact.length || ranked.length, "result")}`;
  if (exact.length) {
    const rest = ranked.length ? `, then ${format.number(ranked.length)} by rank` : "";
    return `${count} with this exact text${complete ? "" : ", from the newest turns only"}${rest}`;
  }
  return `${count}, best first${showWords(ranked, state) ? "" : ". None shows these words."}`;
}

/** @param {Hit[]} hits @param {State} state */
const showWords = (hits, { q }) => hits.some((hit) => highlighted(hit.text, q ?? "").length > 1);

/** @param {Findings} found @param {State} state */
function nothing(found, state) {
  const narrowed = ["project", "harness", "kind", "from", "to", "day"].some((name) => state[name]);
  const title = showWords(found.loose, state) ? "Nothing matches well" : "Nothing found";
  const advice = [
    narrowed ? "Try other words, or fewer filters." : "Try other words.",
    !found.complete && "Older turns were not read for parts of words.",
    !found.complete && (state.match ? "Narrow the dates." : "“Exact text” reads on."),
  ];
  return empty("search", title, advice.filter(Boolean).join(" "));
}

/** @param {boolean} narrowed */
function noSessions(narrowed) {
  const start =
    "`recall setup` connects your agents, and `recall import` adds their past sessions.";
  return narrowed
    ? empty("search", "No sessions here", "Try another project or harness.")
    : empty("search", "No sessions yet", start);
}

/** @param {Session} session */
function sessionRow(session) {
  const link = { class: "row", href: href("session", { id: session.id }), "data-row": true };
  return h("a", link, h("div", "title", titleOf(session)), aboutSession(session));
}
