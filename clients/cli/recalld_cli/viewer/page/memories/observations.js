// What recalld has drawn from sessions, and from which turns.

/** @import { Citation, Observation } from "recalld-protocol" */
/** @import { State, View } from "../lib/route.js" */
import { call, latest } from "../lib/api.js";
import { projectOptions } from "../lib/catalog.js";
import { controls } from "../lib/controls.js";
import { h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { dialog, toast } from "../lib/overlays.js";
import {
  badge,
  button,
  empty,
  fold,
  heading,
  LISTED_MAX,
  meta,
  note,
  paging,
  problem,
  stored,
  time,
} from "../lib/parts.js";
import { href, touches } from "../lib/route.js";
import { classBadge, DERIVED_KINDS, hitCard } from "../search/hits.js";
import { memoryTabs } from "./tabs.js";

const PAGE = 50;

/** @param {State} state @returns {View} */
export function observationsView(state) {
  const list = h("div", "results");
  const shown = paging("observations", PAGE, () => load());

  const load = latest(
    async (signal) => {
      const limit = shown.count();
      const kinds = state.kind ? [/** @type {Observation["kind"]} */ (state.kind)] : null;
      const { observations, next_offset } = state.id
        ? {
            observations: [await call("observation.get", { id: state.id }, signal)],
            next_offset: null,
          }
        : await call("observation.list", { cwd: state.project || null, kinds, limit }, signal);
      update(list, [observations, next_offset], () => [
        ...observations.map((each) => observed(each, Boolean(state.id), dismissed)),
        !observations.length && empty("memories", "No observations here", ADVICE),
        next_offset !== null && shown.more("Show more", LISTED_MAX),
      ]);
    },
    (error) => update(list, String(error), () => problem(error)),
  );

  const dismissed = () => (state.id ? location.replace(href("observations")) : load());
  const field = controls(state, shown.restart);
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

/** @param {Observation} observation @param {boolean} open @param {() => unknown} dismissed */
function observed(observation, open, dismissed) {
  const { id, kind, text, at, support, sources, earlier, tags, classification, model } =
    observation;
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
  const cited = fold(label, () => sources.map(source), { open, key: id });
  const dismiss = button("Dismiss…", () => offerDismissal(observation, dismissed), {
    class: "quiet",
    "data-key": `dismiss ${id}`,
  });
  const top = h("header", {}, about, dismiss);
  return h("article", "card observation", top, stored(text), before, cited);
}

/** @param {Observation} observation @param {() => unknown} dismissed */
function offerDismissal({ id, text }, dismissed) {
  async function submit() {
    await call("observation.dismiss", { id });
    toast("Dismissed.");
    dismissed();
  }
  const effect = note(
    "This observation is no longer listed or recalled, even if it is said again. The turns that it came from stay. It cannot be undone.",
  );
  const action = { label: "Dismiss for good", danger: true, submit };
  dialog("Dismiss this observation?", [h("div", "quote", stored(text)), effect], action);
}

/** @param {Citation} citation */
function source({ session, entry, text: statement }) {
  const element = h("div");
  call("session.read", { session, entry, limit: 1 })
    .then(({ session: { harness, project }, entries }) =>
      entries.map(({ blocks, role, at }) => {
        const said = blocks.flatMap((block) => ("text" in block ? block.text : []));
        const text = statement ?? said.join("\n");
        return hitCard({ kind: "entry", session, entry, text, role, at, harness, project }, {});
      }),
    )
    .catch((error) => [problem(error)])
    .then((cards) => element.append(...cards));
  return element;
}
