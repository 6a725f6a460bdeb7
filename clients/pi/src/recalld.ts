/** recalld's extension for pi. pi runs this anew for every session, and on /reload. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Briefer } from "./briefer.ts";
import { registerCommand } from "./commands/index.ts";
import { supplyCompaction } from "./compaction.ts";
import { Guard } from "./guard.ts";
import { Worker } from "./jobs.ts";
import { launchSwitch } from "./launch.ts";
import { reportLifecycle } from "./lifecycle.ts";
import { Notes } from "./notes.ts";
import { Planner } from "./planner.ts";
import { shapeRequests } from "./requests.ts";
import { Session } from "./session.ts";
import { registerTools } from "./tools.ts";

/** Switched off, it adds nothing to a request: not even the notes that a session had before. */
export default function recalld(pi: ExtensionAPI): void {
  if (launchSwitch() === false) return;
  let started = false;
  pi.on("session_start", async (_, ctx) => {
    if (started) return;
    started = true;
    const session = new Session(ctx);
    await session.begin();
    if (!session.enabled) return;
    const notes = new Notes(pi, session);
    const briefer = new Briefer(pi, session, notes);
    const planner = new Planner(pi, session, notes);
    const stages = { session, notes, briefer, planner, guard: new Guard(session) };
    const worker = new Worker(pi, session);
    shapeRequests(pi, stages);
    supplyCompaction(pi, stages);
    reportLifecycle(pi, session);
    registerCommand(pi, { session, notes });
    await registerTools(pi, session);
    await briefer.catchUp();
    worker.start();
  });
}
