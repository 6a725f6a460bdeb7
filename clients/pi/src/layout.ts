/** Turning a plan into pi's own messages, so that signatures and images survive. Pure. */

import { getCurrentSystemMessage } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  type SessionEntry,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import type { PlanItem } from "../../typescript/src/index.ts";
import { anchorOf, isRecorded, type Message } from "./entries.ts";

/** A message that the daemon does not know, and the recorded entries on either side of it. */
interface Stray {
  message: Message;
  /** Another extension made it for this request alone. */
  fresh: boolean;
  after?: string;
  before?: string;
}

export class Layout {
  /** The message of each recorded entry; none if pi or another extension has taken it out. */
  readonly #native = new Map<string, Message | undefined>();
  readonly #edited = new Set<string>();
  readonly #strays: Stray[] = [];
  readonly #system: Message[];

  /** `messages` are what pi would send for `branch`. */
  constructor(branch: SessionEntry[], messages: Message[]) {
    this.#system = messages.filter(({ role }) => role === "system");
    this.#readBranch(branch);
    this.#readRequest(branch, messages);
  }

  /** The messages to send, and which of them are the plan's. Throws if it is of another branch. */
  apply(items: PlanItem[]): { messages: Message[]; planned: Set<Message> } {
    const kept = new Set(items.map(({ entry }) => entry).filter(Boolean));
    const places = Map.groupBy(this.#strays, (stray) => placeOf(stray, kept));
    const folded = places.get("dropped")?.some(({ message }) => message.role === "system");
    const at = (place: string) =>
      (places.get(place) ?? [])
        .map(({ message }) => message)
        .filter(({ role }) => !folded || role !== "system");
    const planned = new Set<Message>();
    const body = items.flatMap((item) => {
      const own = this.#messageOf(item);
      for (const message of own) planned.add(message);
      return [...at(`before ${item.entry}`), ...own, ...at(`after ${item.entry}`)];
    });
    // A later system message amends the prompt or the tools, so it cannot just be left out.
    const head = folded ? getCurrentSystemMessage(this.#system) : this.#system[0];
    return { messages: [...(head ? [head] : []), ...at("first"), ...body, ...at("last")], planned };
  }

  /** As if pi had never compacted, since a plan may reach back past that. */
  #readBranch(branch: SessionEntry[]): void {
    const whole = branch.map((entry) =>
      entry.type === "compaction" ? { ...entry, type: "custom" as const, customType: "" } : entry,
    );
    for (const [at, { messages }] of buildSessionProjection(whole).entries.entries()) {
      const entry = branch[at] as SessionEntry;
      if (entry.type === "context_edit") this.#edited.add(entry.targetId);
      const own = entry.type === "compaction" ? sessionEntryToContextMessages(entry) : messages;
      if (isRecorded(entry)) this.#native.set(entry.id, own.at(-1));
    }
  }

  /** What pi would send now is taken as other extensions have left it. */
  #readRequest(branch: SessionEntry[], messages: Message[]): void {
    const stored = buildSessionProjection(branch).entries.flatMap(({ sourceEntry, messages }) =>
      messages.map((message) => {
        const recorded = isRecorded(sourceEntry) && message.role !== "system";
        return { anchor: anchorOf(message), id: recorded ? sourceEntry.id : undefined };
      }),
    );
    for (const { id } of stored) if (id) this.#native.set(id, undefined);
    const unmatched = Map.groupBy(stored, ({ anchor }) => anchor);
    let after: string | undefined;
    let waiting: Stray[] = [];
    for (const message of messages.filter((each) => each !== this.#system[0])) {
      const match = unmatched.get(anchorOf(message))?.shift();
      if (match?.id) {
        this.#native.set(match.id, message);
        for (const stray of waiting) stray.before = match.id;
        [after, waiting] = [match.id, []];
      } else {
        const stray = { message, fresh: !match, after };
        waiting.push(stray);
        this.#strays.push(stray);
      }
    }
  }

  #messageOf({ entry, text }: PlanItem): Message[] {
    if (!entry) {
      const content = text ?? "";
      return [{ role: "custom", customType: "recalld", content, display: false, timestamp: 0 }];
    }
    if (!this.#native.has(entry)) throw new Error(`The entry ${entry} is not on this branch.`);
    const message = this.#native.get(entry);
    if (!message) return [];
    // The plan's text is made from the original, which an edit has replaced.
    return [
      typeof text !== "string" || this.#edited.has(entry) ? message : reworded(message, text),
    ];
  }
}

function placeOf({ fresh, after, before }: Stray, kept: Set<unknown>): string {
  if (kept.has(after)) return `after ${after}`;
  if (!before) return "last";
  if (kept.has(before) && (after || !fresh)) return `before ${before}`;
  return fresh ? "first" : "dropped";
}

function reworded(message: Message, text: string): Message {
  if (message.role === "bashExecution") return { ...message, output: text };
  if ("summary" in message) return { ...message, summary: text };
  if (typeof message.content === "string") return { ...message, content: text } as Message;
  const parts: { type: string }[] = message.content;
  const first = parts.findIndex(({ type }) => type === "text");
  const content = parts.flatMap((part, at) => {
    if (at === first) return [{ type: "text", text }];
    return part.type === "text" ? [] : [part];
  });
  return { ...message, content } as Message;
}
