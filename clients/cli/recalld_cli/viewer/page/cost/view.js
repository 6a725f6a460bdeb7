/** @import { Cost, Setting } from "recalld-protocol" */
/** @import { State, View } from "../lib/route.js" */
/** @import { Cue } from "./cues.js" */
import { call, failed, latest } from "../lib/api.js";
import { bars, dayAfter, shortDay, sum, swatch } from "../lib/bars.js";
import { titleOf } from "../lib/catalog.js";
import { controls } from "../lib/controls.js";
import { h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { complain, toast } from "../lib/overlays.js";
import { button, card, heading, note, problem, table } from "../lib/parts.js";
import { href, remember, touches } from "../lib/route.js";
import { spending, TOOLS } from "./cues.js";

/** @type {import("../lib/controls.js").Options} */
const PERIODS = [
  ["7", "Last 7 days"],
  ["", "Last 30 days"],
  ["90", "Last 90 days"],
];
const USUAL_DAYS = 30;
const SESSIONS = 5;

/** @param {State} state @returns {View} */
export function costView(state) {
  const body = h("div", "stack");

  const load = latest(
    async (signal) => {
      const days = Number(PERIODS.find(([each]) => each === state.days)?.[0]) || USUAL_DAYS;
      const [cost, tools, switches] = await Promise.all([
        call("agent.cost", { days, limit: SESSIONS }, signal),
        call("tool.list", { count: true }, signal),
        call("viewer.switches", {}, signal),
      ]);
      const titles = await Promise.all(cost.sessions.map((each) => titleFor(each.session, signal)));
      const [today, toolTokens] = [new Date().toISOString().slice(0, 10), tools.tokens ?? 0];
      update(body, [cost, toolTokens, switches, titles, state, today], () => {
        const series = spending(cost, toolTokens);
        const chart = bars(series, dayAfter(today, 1 - days), today, {
          unit: "token",
          chosen: state.day,
          choose,
        });
        return [
          tiles(cost, toolTokens),
          card(
            "Tokens by day",
            cost.days.length
              ? [chart, note("Days are in UTC. Choose one to see its cues.")]
              : note("No agent was given anything in these days."),
          ),
          card(
            state.day ? `Cues on ${shortDay(state.day)}` : "Cues",
            table(
              ["Cue", "#Times", "#Tokens", "#On"],
              series.map((each) => row(each, switches.settings, toolTokens)),
            ),
            h(
              "p",
              "note",
              "A switch is saved in ",
              h("code", {}, switches.path),
              ". A project or a launch may have its own.",
            ),
          ),
          cost.sessions.length > 0 && costliest(cost, titles),
        ];
      });
    },
    (error) => update(body, String(error), () => problem(error)),
  );

  /** @param {string | null} day */
  function choose(day) {
    remember(state, { day: day === state.day ? null : day });
    return load();
  }

  /** @param {ReturnType<typeof spending>[number]} series @param {Setting[]} settings @param {number} toolTokens */
  function row(series, settings, toolTokens) {
    const { cue, times, amounts } = series;
    /** @param {Map<string, number>} byDay */
    const figure = (byDay) =>
      format.number(state.day ? (byDay.get(state.day) ?? 0) : sum(byDay.values()));
    const setting = settings.find((each) => each.key === cue.setting);
    const estimate =
      cue === TOOLS &&
      toolTokens > 0 &&
      ` Estimated: their present ${format.number(toolTokens)} tokens for each session that began.`;
    const fixed =
      setting?.origin === "environment" && " A variable in the daemon's environment decides this.";
    return [
      h(
        "div",
        {},
        swatch(series),
        h("strong", {}, cue.name),
        h("p", "note", cue.about, estimate, fixed),
      ),
      figure(times),
      figure(amounts),
      setting && toggle(cue, setting),
    ];
  }

  /** @param {Cue} cue @param {Setting} setting */
  function toggle({ name, switches = name }, { key, value, origin }) {
    /** @param {boolean} on */
    const set = (on) => call("viewer.switch", { key, on }).then(load);
    const said = () => toast(`${switches}: ${value ? "off" : "on"}.`, () => set(Boolean(value)));
    return button("", () => set(!value).then(said, complain), {
      class: "switch",
      role: "switch",
      "aria-checked": String(value),
      "aria-label": switches,
      "data-key": key,
      "data-row": origin !== "environment",
      disabled: origin === "environment",
    });
  }

  const period = controls(state, () => choose(null)).choice("days", "Period", PERIODS);
  return {
    element: h("div", "view cost", heading("Cost", period), body),
    load,
    refresh: (events) => touches(events, "recall.injected") && load(),
  };
}

/** A session that stores nothing is given things all the same.
 * @param {string} session @param {AbortSignal} signal */
async function titleFor(session, signal) {
  try {
    return titleOf((await call("session.read", { session, limit: 1 }, signal)).session);
  } catch (error) {
    if (failed(error, "not_found")) return null;
    throw error;
  }
}

/** @param {Cost} cost @param {number} toolTokens */
function tiles({ days }, toolTokens) {
  const tokens = sum(days.map((each) => each.tokens));
  const figures = {
    "Given unasked, without tools": tokens,
    "Per session and day": Math.round(tokens / (sum(days.map((each) => each.sessions)) || 1)),
    "Tools, in every request": toolTokens,
  };
  const each = Object.entries(figures).map(([label, figure]) =>
    h("div", "card tile", h("span", {}, label), h("strong", {}, format.number(figure))),
  );
  return h("div", "tiles", each);
}

/** @param {Cost} cost @param {(string | null)[]} titles */
function costliest({ sessions }, titles) {
  const rows = sessions.map(({ session, harness, injections, tokens }, index) => [
    titles[index]
      ? h("a", { href: href("context", { session }), "data-row": true }, titles[index])
      : "A session that is not stored",
    h("span", "named", harness),
    format.number(injections),
    format.number(tokens),
  ]);
  return card("Costliest sessions", table(["Session", "Agent", "#Times", "#Tokens"], rows));
}
