/** @import { Manifest, Session } from "recalld-protocol" */
/** @import { Options } from "../lib/controls.js" */
/** @import { State, View } from "../lib/route.js" */
import { call, latest } from "../lib/api.js";
import { projectName, titleOf } from "../lib/catalog.js";
import { select } from "../lib/controls.js";
import { fill, h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { sessionNow } from "../lib/names.js";
import { card, empty, heading, note, paging, problem } from "../lib/parts.js";
import { href, remember } from "../lib/route.js";
import { verdictsOn } from "../search/verdicts.js";
import { chart } from "./chart.js";
import { injectionList } from "./injections.js";
import { planDetail } from "./plan.js";

const SESSIONS_OFFERED = 30;
const PLANS_SHOWN = 60;
const LABEL_CHARS = 60;
const INJECTIONS_SHOWN = 50;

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
  const top = heading("Context", picker);
  const element = h("div", "view wide", top, body);
  const shown = paging("injections", INJECTIONS_SHOWN, () => refresh());
  /** The newest injection when each session was first shown. @type {Map<string, number>} */
  const newest = new Map();

  const refresh = latest(
    async (signal) => {
      const { session } = state;
      if (!session) return;
      const [{ manifests }, injected, verdicts] = await Promise.all([
        call("manifest.list", { session, limit: PLANS_SHOWN }, signal),
        call("recall.injections", { session, limit: shown.count() }, signal),
        verdictsOn({ session }, signal),
      ]);
      const chosen = manifests.find((plan) => plan.id === state.plan) ?? manifests.at(-1);
      const plan = chosen && (await call("manifest.get", { id: chosen.id }, signal));
      fill(trouble);
      update(plot, [manifests, chosen], () => plans(manifests, chosen, choose));
      update(detail, plan ?? null, () => plan && planDetail(plan));
      newest.set(session, newest.get(session) || injected.count);
      update(given, [injected, verdicts.standing], () => [
        ...injectionList(injected, verdicts, session, newest.get(session) ?? 0),
        injected.injections.length < injected.count && shown.more("Show earlier"),
      ]);
    },
    (error) => fill(trouble, problem(error)),
  );

  /** @param {string} plan */
  function choose(plan) {
    remember(state, { plan });
    refresh();
  }

  async function load() {
    const [{ sessions }, { manifests }] = await Promise.all([
      call("session.list", { limit: SESSIONS_OFFERED, subagents: false }),
      call("manifest.list", { limit: 1 }),
    ]);
    remember(state, { session: state.session || (manifests[0]?.session ?? sessions[0]?.id) });
    if (!state.session) {
      const advice = "Once an agent has run, this shows what it was given, and why.";
      return element.replaceChildren(
        heading("Context"),
        empty("context", "No sessions yet", advice),
      );
    }
    const listed = sessions.some((each) => each.id === state.session);
    const own = listed ? null : await sessionNow(state.session);
    const options = [...(own ? [own] : []), ...sessions].map(option);
    if (!listed && !own) options.unshift([state.session, "A session that is not stored"]);
    if (!body.parentNode) element.replaceChildren(top, body);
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

  return { element, load, refresh: () => (state.session ? refresh() : load()) };
}

/** @param {Session} session @returns {Options[number]} */
function option(session) {
  const title = format.opening(titleOf(session), LABEL_CHARS);
  const label = [title, projectName(session.project), session.harness];
  return [session.id, label.filter(Boolean).join(" · ")];
}

/** @param {Manifest[]} all @param {Manifest | undefined} chosen @param {(id: string) => void} choose */
function plans(all, chosen, choose) {
  const none =
    "This session has no plans. They are made where recalld shapes each model call, as in pi.";
  return chosen ? chart(all, chosen, choose) : note(none);
}
