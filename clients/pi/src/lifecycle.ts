/** Reporting pi's lifecycle. The daemon's [flush] settings decide what each event flushes. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Params } from "../../typescript/src/index.ts";
import { isRecorded } from "./entries.ts";
import type { Session } from "./session.ts";
import { leaveWord } from "./spool.ts";

type Lifecycle = Params<"session.event">["event"];

const ENDINGS = {
  quit: "quit",
  reload: "reload",
  new: "switch",
  resume: "switch",
  fork: "fork",
} as const;
// Holds the session, and so its claims, until the reloaded extension has opened it again.
const RELOAD_MS = 10_000;

export function reportLifecycle(pi: ExtensionAPI, session: Session): void {
  pi.on("session_compact", async () => {
    await report(session, "compact");
  });
  pi.on("session_tree", async (_, ctx) => {
    await report(session, "tree", ctx.sessionManager.getBranch().findLast(isRecorded)?.id);
  });
  pi.on("session_shutdown", async ({ reason }, ctx) => {
    const event = ENDINGS[reason];
    if (event === "quit" && ctx.mode === "tui") session.user.loseScreen();
    if (!(await report(session, event))) {
      await leaveWord(session);
    } else if (event !== "quit") {
      if (event === "reload") {
        await session.attempt("session.open", { session: session.id, ttl_ms: RELOAD_MS });
      }
      await session.release();
    }
    session.close();
  });
}

/** A blocked flush is shown at quit, the last chance to act on it. */
async function report(session: Session, event: Lifecycle, leaf?: string): Promise<boolean> {
  if (!(await session.report({ occasion: "activity" }))) return false;
  const flushed = await session.attempt("session.event", { session: session.id, event, leaf });
  if (event === "quit" || session.settings.debug) {
    for (const reason of flushed?.blocked ?? []) session.user.tell(`recalld: ${reason}`, "warning");
  }
  return flushed !== undefined;
}
