// What recalld has drawn from sessions, and from which turns.

/** @import { Citation, Observation } from "recalld-protocol" */
/** @import { State, View } from "../lib/route.js" */
import { call, latest } from "../lib/api.js";
import { projectOptions } from "../lib/catalog.js";
import { controls } from "../lib/controls.js";
import { h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, button, empty, fold, heading, meta, problem, stored, time } from "../lib/parts.js";
import { touches } from "../lib/route.js";
import { classBadge, DERIVED_KINDS, hitCard } from "../search/hits.js";
import { memoryTabs } from "./tabs.js";

const PAGE = 50;
const LIMIT_MAX = 1000;

/** @param {State} state @returns {View} */
export function observationsView(state) {
  const list = h("div", "results");
  let limit = PAGE;

  const load = latest(
    async (signal) => {
      const kinds = state.kind ? [/** @type {Observation["kind"]} */ (state.kind)] : null;
      const { observations, next_offset } = state.id
        ? {
            observations: [await call("observation.get", { id: state.id }, signal)],
            next_offset: null,
          }
        : await call("observation.list", { cwd: state.project || null, kinds, limit }, signal);
      update(list, [observations, next_offset], () => [
        ...observations.map((each) => observed(each, Boolean(state.id))),
        !observations.length && empty("memories", "No observations here", ADVICE),
        next_offset !== null && limit < LIMIT_MAX && button("Show more", grow, { class: "more" }),
      ]);
    },
    (error) => update(list, String(error), () => problem(error)),
  );

  function grow() {
    limit *= 2;
    load();
  }

  const field = controls(state, load);
  const filters = h(
    "div",
    "filters",
    field.choice("project", "Project", projectOptions("All projects")),
    field.choice("kind", "Kind", [["", "All kinds"], ...DERIVED_KINDS]),
  );
  return {
    element: h(
      "div",
      "view wide",
      heading("Memories"),
      memoryTabs("observations"),
      !state.id && filters,
      list,
    ),
    load,
    refresh: (events) => touches(events, "observation", "session") && load(),
  };
}

const ADVICE = "What is said again and again is gathered here, once its sessions are flushed.";

/** @param {Observation} observation @param {boolean} open */
function observed(
  { kind, text, at, support, sources, earlier, tags, classification, model },
  open,
) {
  const about = meta(
    badge(format.capital(kind), "fact"),
    classBadge(classification),
    time(at),
    model && `worded by ${model}`,
    tags.map((tag) => `#${tag}`),
  );
  const latest = sources.length < support && h("span", "gist", `the latest ${sources.length}`);
  const label = [h("strong", {}, format.counted(support, "source")), latest];
  const before = earlier.map((each) =>
    h("p", "note", `Until ${format.dateTime(each.at)}: ${each.text}`),
  );
  const cited = fold(label, () => sources.map(source), { open });
  return h("article", "card observation", about, stored(text), before, cited);
}

/** @param {Citation} citation */
function source({ session, entry }) {
  const element = h("div");
  call("session.read", { session, entry, limit: 1 })
    .then(({ session: { harness, project }, entries }) =>
      entries.map(({ blocks, role, at }) => {
        const text = blocks.flatMap((block) => ("text" in block ? block.text : [])).join("\n");
        return hitCard({ kind: "entry", session, entry, text, role, at, harness, project }, {});
      }),
    )
    .catch((error) => [problem(error)])
    .then((cards) => element.append(...cards));
  return element;
}
