/** pi's compaction: not needed under a plan, else recalld's summary or, failing that, pi's own. */

import type { ExtensionAPI, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import { isRecorded } from "./entries.ts";
import type { Stages } from "./requests.ts";
import type { Session } from "./session.ts";
import { explain } from "./user.ts";

// For model jobs. After that the summary is extractive.
const WAIT_MS = 300_000;

export function supplyCompaction(pi: ExtensionAPI, { session, planner, guard }: Stages): void {
  pi.on("session_before_compact", async (event) => {
    if (!session.enabled) return undefined;
    if (event.reason === "threshold" && planner.inCharge) return { cancel: true };
    if (event.reason === "overflow") planner.overflowed();
    const summary = isOurs(session, event) && (await summarise(session, event));
    const { preparation, customInstructions } = event;
    const { firstKeptEntryId, tokensBefore } = preparation;
    if (summary) return { compaction: { summary, firstKeptEntryId, tokensBefore } };
    const cleared = await guard.clearForSummary(preparation, customInstructions);
    return cleared ? undefined : { cancel: true };
  });
}

/** Only pi's summary can follow the instructions of `/compact TEXT`. */
function isOurs({ settings, planner, file }: Session, event: SessionBeforeCompactEvent): boolean {
  if (event.customInstructions || !file) return false;
  return settings.compaction === "auto" ? planner === "managed" : settings.compaction === "recalld";
}

async function summarise(session: Session, event: SessionBeforeCompactEvent) {
  const { branchEntries, preparation, signal } = event;
  const kept = branchEntries.findIndex(({ id }) => id === preparation.firstKeptEntryId);
  const through = branchEntries.slice(0, kept).findLast(isRecorded)?.id;
  if (!through) return undefined;
  const { id, provider } = session;
  try {
    const params = { session: id, provider, through, wait_ms: WAIT_MS };
    return (await session.ask("compaction.run", params, { waitMs: WAIT_MS, signal })).text;
  } catch (error) {
    if (!signal.aborted) session.user.warnOnce(`pi writes the summary itself: ${explain(error)}`);
    return undefined;
  }
}
