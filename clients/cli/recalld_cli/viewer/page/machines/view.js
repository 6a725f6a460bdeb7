/** @import { SpaceStatus } from "recalld-protocol" */
/** @import { View } from "../lib/route.js" */
import { call, latest } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { complain, toast } from "../lib/overlays.js";
import { button, empty, heading, problem } from "../lib/parts.js";
import { bothTexts, conflictsCard } from "./conflicts.js";
import { offersCard } from "./offers.js";
import { spaceCard } from "./space.js";

const EXCHANGE = { wait_ms: 60_000 };
const ADVICE =
  "`recall sync create PLACE` keeps one memory on all of your machines. With `--project DIR` it makes a space for a team.";

/** @returns {View} */
export function machinesView() {
  const tools = h("div");
  const [offers, conflicts, spaces] = [h("div"), h("div"), h("div", "stack")];
  let hasOwn = false;

  const load = latest(
    async (signal) => {
      const [own, { teams }] = await Promise.all([
        call("sync.status", {}, signal),
        call("team.status", {}, signal),
      ]);
      const asked = (own.conflicts ?? []).map((each) => bothTexts(each, signal));
      const texts = (await Promise.all(asked)).flat();
      hasOwn = Boolean(own.place);
      const all = hasOwn ? [own, ...teams] : teams;
      update(tools, all.length, () => all.length > 0 && button("Exchange now", exchange));
      // These are drawn apart, so that an exchange does not take a button from under the mouse.
      update(
        offers,
        teams.map((team) => team.offers),
        () => offersCard(teams, load),
      );
      update(conflicts, texts, () => texts.length > 0 && conflictsCard(texts, load));
      update(spaces, all.map(shownOf), () =>
        all.length ? all.map(spaceCard) : empty("machines", "This machine is on its own", ADVICE),
      );
    },
    (error) => update(spaces, String(error), () => problem(error)),
  );

  async function exchange() {
    toast("Exchanging…");
    try {
      const own = hasOwn ? [await call("sync.now", EXCHANGE)] : [];
      const { teams } = await call("team.now", EXCHANGE);
      const met = [...own, ...teams].some((each) => each.problems?.length);
      toast(met ? "The exchange met a problem." : "Exchanged.");
    } catch (error) {
      complain(error);
    }
    await load();
  }

  const body = h("div", "stack", offers, conflicts, spaces);
  return {
    element: h("div", "view machines", heading("Machines and team", tools), body),
    load,
    // A failed exchange is not logged, so this is asked for with every beat.
    refresh: load,
  };
}

/** Without what changes with every exchange, and would clear a selection. @param {SpaceStatus} space */
function shownOf({ requests, bytes_sent, bytes_received, exchanged_at, ...rest }) {
  return [rest, exchanged_at?.slice(0, "2026-03-02T09:14".length)];
}
