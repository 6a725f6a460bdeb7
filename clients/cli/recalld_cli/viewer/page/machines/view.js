/** @import { View } from "../lib/route.js" */
import { call, latest } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { complain, toast } from "../lib/overlays.js";
import { button, empty, heading, problem } from "../lib/parts.js";
import { bothTexts, conflictsCard } from "./conflicts.js";
import { spaceCard } from "./space.js";

const EXCHANGE_MS = 60_000;
const ADVICE = "`recall sync create PLACE` keeps one memory on all of your machines.";

/** @returns {View} */
export function machinesView() {
  const [body, tools] = [h("div", "stack"), h("div")];

  const load = latest(
    async (signal) => {
      // The counts of requests and bytes change with every exchange, and are not shown.
      const { requests, bytes_sent, bytes_received, ...space } = await call(
        "sync.status",
        {},
        signal,
      );
      const conflicts = await Promise.all(
        (space.conflicts ?? []).map((each) => bothTexts(each, signal)),
      );
      update(tools, space.place, () => space.place && button("Exchange now", exchange));
      update(body, [space, conflicts], () => {
        if (!space.place) return empty("machines", "This machine is on its own", ADVICE);
        return [
          spaceCard("Your machines", space),
          conflicts.length > 0 && conflictsCard(conflicts, load),
        ];
      });
    },
    (error) => update(body, String(error), () => problem(error)),
  );

  async function exchange() {
    const space = await call("sync.now", { wait_ms: EXCHANGE_MS }).catch(complain);
    if (space) toast(space.problems?.length ? "The exchange met a problem." : "Exchanged.");
    await load();
  }

  // A failed exchange is not logged, so this is asked for with every beat.
  return {
    element: h("div", "view machines", heading("Machines and team", tools), body),
    load,
    refresh: load,
  };
}
