/** Commands on memories and pins. The user types these, so nothing needs confirming. */

import type { Memory } from "../../../typescript/src/index.ts";
import type { Session } from "../session.ts";
import { type Command, required } from "./command.ts";

export const commands: Record<string, Command> = {
  memories: {
    usage: "[QUERY]",
    summary: "search the memories, or list the newest",
    async run(query, { session }) {
      const { hits } = await session.request("memory.search", { query, session: session.id });
      return listed(hits) || "No memories found.";
    },
  },
  remember: {
    usage: "TEXT",
    summary: "save a fact for this project",
    run: (text, { session }) => save(session, "fact", required(text)),
  },
  forget: {
    usage: "ID",
    summary: "delete a memory",
    async run(typed, { session }) {
      const id = await target(session, typed);
      const { content } = await session.request("memory.delete", { id });
      return `Deleted: ${content}`;
    },
  },
  pin: {
    usage: "[TEXT]",
    summary: "keep a text in the context of this project's sessions, or list the pins",
    async run(text, { session }) {
      if (text) return await save(session, "pin", text);
      const { pins } = await session.request("memory.standing", { session: session.id });
      return listed(pins) || "Nothing is pinned.";
    },
  },
  unpin: {
    usage: "ID",
    summary: "turn a pin into a fact",
    async run(typed, { session }) {
      const id = await target(session, typed);
      const { kind, revision } = await session.request("memory.get", { id });
      if (kind !== "pin") throw new Error(`${id} is a ${kind}, not a pin.`);
      await session.request("memory.edit", { id, kind: "fact", expected_revision: revision });
      return `${id} is now a fact.`;
    },
  },
};

async function save(session: Session, kind: "fact" | "pin", content: string): Promise<string> {
  const added = await session.request("memory.add", { content, kind, session: session.id });
  return `${added.created ? "Saved" : "Already saved"} as ${added.id}, scope ${added.scope}.`;
}

async function target(session: Session, typed: string): Promise<string> {
  const asked = { id: required(typed), kind: "memory", changing: true } as const;
  return (await session.request("id.resolve", asked)).id;
}

function listed(memories: Memory[]): string {
  return memories.map(({ id, kind, content }) => `${id} (${kind}) ${content}`).join("\n");
}
