/** @import { Injection, Injections, Manifest } from "recalld-protocol" */
/** @import { Options } from "../lib/controls.js" */
/** @import { State, View } from "../lib/route.js" */
import { call, latest } from "../lib/api.js";
import { projectName, titleOf } from "../lib/catalog.js";
import { select } from "../lib/controls.js";
import { fill, h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card, empty, fold, heading, note, problem, time } from "../lib/parts.js";
import { href, remember } from "../lib/route.js";
import { hitCard } from "../search/hits.js";
import { verdicts } from "../search/verdicts.js";
import { chart } from "./chart.js";
import { planDetail } from "./plan.js";

const SESSIONS_OFFERED = 30;
const PLANS_SHOWN = 60;
const LABEL_CHARS = 60;
/** @type {Record<string, string>} */
const OCCASIONS = {
  start: "At the start",
  resume: "On resuming",
  compacted: "After a compaction",
  prompt: "With a prompt",
  tool: "Before a tool call",
};

/** @param {State} state @returns {View} */
export function contextView(state) {
  const [picker, trouble, plot, detail, given] = [
    h("div", "actions"),
    h("div"),
    h("div"),
    h("div", "columns even"),
    h("div"),
  ];
  const body = h(
    "div",
    "stack",
    trouble,
    card("Tokens in each plan", plot),
    detail,
    card("Injected", given),
  );
  const element = h("div", "view wide", heading("Context", picker), body);

  const refresh = latest(
    async (signal) => {
      const { session } = state;
      if (!session) return;
      const [{ manifests }, injected] = await Promise.all([
        call("manifest.list", { session, limit: PLANS_SHOWN }, signal),
        call("recall.injections", { session }, signal),
      ]);
      const chosen = manifests.find((plan) => plan.id === state.plan) ?? manifests.at(-1);
      const plan = chosen && (await call("manifest.get", { id: chosen.id }, signal));
      fill(trouble);
      update(plot, [manifests, chosen], () => plans(manifests, chosen, choose));
      update(detail, plan ?? null, () => plan && planDetail(plan));
      update(given, injected, () => injections(injected, session));
    },
    (error) => fill(trouble, problem(error)),
  );

  /** @param {string} plan */
  function choose(plan) {
    remember(state, { plan });
    refresh();
  }

  async function load() {
    const [options, { manifests }] = await Promise.all([
      sessionOptions(),
      call("manifest.list", { limit: 1 }),
    ]);
    state.session ||= manifests[0]?.session ?? options[0]?.[0];
    if (!state.session) {
      const advice = "Once an agent has run, this shows what it was given, and why.";
      return element.replaceChildren(
        heading("Context"),
        empty("context", "No sessions yet", advice),
      );
    }
    const change = (/** @type {{target: HTMLSelectElement}} */ event) => {
      remember(state, { session: event.target.value, plan: null });
      offer(options, change);
      refresh();
    };
    offer(options, change);
    await refresh();
  }

  const transcript = h("a", "button", "Transcript");
  /** @param {Options} options @param {(event: any) => void} change */
  function offer(options, change) {
    transcript.href = href("session", { id: state.session });
    if (picker.hasChildNodes()) return;
    fill(
      picker,
      select(options, state.session ?? "", { "aria-label": "Session", change }),
      transcript,
    );
  }

  return { element, load, refresh };
}

/** @returns {Promise<Options>} */
async function sessionOptions() {
  const { sessions } = await call("session.list", { limit: SESSIONS_OFFERED, subagents: false });
  return sessions.map((session) => {
    const title = format.opening(titleOf(session), LABEL_CHARS);
    const label = [session.harness, projectName(session.project), title];
    return [session.id, label.filter(Boolean).join(" · ")];
  });
}

/** @param {Manifest[]} all @param {Manifest | undefined} chosen @param {(id: string) => void} choose */
function plans(all, chosen, choose) {
  const none =
    "This session has no plans. They are made where recalld shapes each model call, as in pi.";
  return chosen ? chart(all, chosen, choose) : note(none);
}

/** @param {Injections} given @param {string} session */
function injections({ injections, count, tokens }, session) {
  if (!count)
    return note(
      "Nothing was given to this session unasked. What a plan recalls is listed with that plan.",
    );
  const total = `${format.counted(count, "injection")}, ${format.counted(tokens, "token")} in all.`;
  const folds = injections.toReversed().map((each, index) => injection(each, session, !index));
  return [note(total), ...folds];
}

/** @param {Injection} given @param {string} session @param {boolean} open */
function injection({ at, occasion, tokens, hits }, session, open) {
  const size = `${format.counted(hits.length, "item")}, ${format.counted(tokens, "token")}`;
  const label = [
    h("strong", {}, OCCASIONS[occasion] ?? occasion),
    h("span", "gist", size),
    time(at),
  ];
  const cards = () => hits.map((hit) => hitCard(hit, {}, verdicts(hit, { session })));
  return fold(label, () => (hits.length ? cards() : note("Only guidance and notices.")), {
    open,
  });
}
