/** Commands on how this session is stored and handed to recall. */

import type { Outlook, Retention, Session as Stored } from "../../../typescript/src/index.ts";
import { readSwitch } from "../launch.ts";
import type { Session } from "../session.ts";
import { type Command, count, entries, Misuse, required } from "./command.ts";

// An empty extra context says that none is needed, and null that nobody has said.
const CONTEXT_WORDS = new Map([
  ["none", ""],
  ["unset", null],
]);

export const commands: Record<string, Command> = {
  flush: {
    usage: "[all|preview|again]",
    summary: "hand this session, or all, to recall; preview that; or redo it under a new policy",
    async run(how, { session }) {
      if (!["", "all", "preview", "again"].includes(how)) throw new Misuse();
      const own = { session: session.id };
      if (how === "preview") return describeOutlook(await session.request("session.preview", own));
      const params = how === "all" ? {} : { ...own, again: how === "again" };
      const flushed = await session.request("session.flush", params);
      const sessions = count(flushed.sessions ?? 0, "session");
      const done = `Flushed ${entries(flushed.entries)} of ${sessions}.`;
      return [done, ...(flushed.blocked ?? [])].join("\n");
    },
  },
  retain: {
    usage: "[on|off]",
    summary: "show or switch whether this session is stored",
    async run(word, { session }) {
      const retained = readSwitch(word);
      if (word && retained === undefined) throw new Misuse();
      if (word) return await (retained ? retain(session) : stopRetaining(session));
      return describeRetention(await session.request("retention.get", { session: session.id }));
    },
  },
  tag: {
    usage: "[TAG...]",
    summary: "add tags to this session, or list them",
    run: (words, { session }) =>
      retag(session, (tags) => [...new Set([...tags, ...(words.match(/\S+/g) ?? [])])]),
  },
  untag: {
    usage: "TAG...",
    summary: "take tags off this session",
    run(words, { session }) {
      const unwanted = required(words).toLowerCase().split(/\s+/);
      return retag(session, (tags) => tags.filter((tag) => !unwanted.includes(tag.toLowerCase())));
    },
  },
  "extra-context": {
    usage: "[TEXT|none|unset]",
    summary: "show or set the caveat on all that is recalled from this session",
    async run(text, { session }) {
      if (!text) return describeContext(await stored(session));
      const extra_context = CONTEXT_WORDS.has(text) ? CONTEXT_WORDS.get(text) : text;
      const params = { session: session.id, extra_context };
      return describeContext(await session.request("session.update", params));
    },
  },
};

async function retain(session: Session): Promise<string> {
  if (!session.file) throw new Error("This session has no file (--no-session) to be stored from.");
  const own = { session: session.id };
  const { unstored } = await session.request("retention.get", own);
  const question = `Also store the ${entries(unstored)} from while retention was off?`;
  const backfill = Boolean(unstored) && (await session.user.confirm("recalld", question));
  const params = { ...own, retained: true, backfill };
  return describeRetention(await session.request("retention.set", params));
}

async function stopRetaining(session: Session): Promise<string> {
  const own = { session: session.id };
  const retention = await session.request("retention.set", { ...own, retained: false });
  const stored = `the ${entries(retention.stored)} stored so far`;
  const question = `Also erase ${stored}, and the memories saved in this session? This is final.`;
  if (!retention.stored || !(await session.user.confirmFinal(question))) {
    return describeRetention(retention);
  }
  const purged = await session.request("purge", own);
  const remains = (purged.unreachable ?? []).map((copy) => `Not erased: ${copy}`);
  return [`Retention is off. Erased ${entries(purged.entries)}.`, ...remains].join("\n");
}

async function retag(session: Session, change: (tags: string[]) => string[]): Promise<string> {
  const tags = change((await stored(session)).tags);
  return describeTags(await session.request("session.update", { session: session.id, tags }));
}

export async function stored(session: Session): Promise<Stored> {
  return (await session.request("session.read", { session: session.id, limit: 1 })).session;
}

export function describeRetention(retention: Retention): string {
  const { retained, automatic, decided_by, stored, unstored } = retention;
  const state = retained ? (automatic ? "on" : "on, but not automatic") : "off";
  return `Retention is ${state} (${decided_by}): ${entries(stored)} stored, ${unstored} not.`;
}

export function describeTags({ tags }: Stored): string {
  return `Tags: ${tags.join(", ") || "none"}.`;
}

export function describeContext({ extra_context }: Stored): string {
  return `Extra context: ${(extra_context ?? "not set.") || "none needed."}`;
}

function describeOutlook({ portions, pending, outdated, blocked }: Outlook): string {
  const lines = portions.map(({ kept, role, kind, tool, entries: number, chars }) => {
    const what = [role, kind, tool].filter(Boolean).join(" ");
    return `${kept ? "Kept" : "Left out"}: ${what}, ${entries(number)}, ${chars} characters`;
  });
  const redo = outdated && "The policy has changed: `/recall flush again` applies it.";
  return [`${entries(pending)} pending.`, ...lines, redo, blocked].filter(Boolean).join("\n");
}
