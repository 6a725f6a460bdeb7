/** The way of each request: brief the model, plan its context, and check what leaves. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Briefer } from "./briefer.ts";
import type { Message } from "./entries.ts";
import type { Guard } from "./guard.ts";
import type { Notes } from "./notes.ts";
import type { Planner } from "./planner.ts";
import type { Session } from "./session.ts";

export interface Stages {
  session: Session;
  notes: Notes;
  briefer: Briefer;
  planner: Planner;
  guard: Guard;
}

export function shapeRequests(pi: ExtensionAPI, stages: Stages): void {
  const { session, notes, briefer, planner, guard } = stages;
  let sent: Message[] = [];
  // A `context` handler would make pi fold later system messages into the first.
  pi.on("context_with_system", async ({ messages }) => {
    await briefer.brief();
    if (!session.enabled) return undefined;
    const shaped = (await planner.manage(messages)) ?? notes.weave(messages);
    sent = [...shaped];
    return { messages: await guard.messages(shaped) };
  });
  guard.watch(pi);
  // After the check, which would otherwise queue behind it.
  pi.on("before_provider_request", () => {
    if (sent.length > 0) planner.observe(sent.splice(0));
  });
}
