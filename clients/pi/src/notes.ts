/**
 * What recalld adds to the conversation. A note is tied to the message that was newest when it was
 * first sent, and keeps that place in every later request, which keeps the prompt cache.
 *
 * Notes are saved as `custom` entries, which pi itself never sends. So they stay out of compaction
 * summaries, and out of every request once the extension is switched off or removed.
 */

import type { ExtensionAPI, SessionEntry } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { anchorOf, type Message } from "./entries.ts";
import type { Session } from "./session.ts";
import type { Settings } from "./settings.ts";
import { printable } from "./user.ts";

interface Note {
  text: string;
  role: Settings["role"];
  anchor: string;
}

const ENTRY_TYPE = "recalld-note";

export class Notes {
  readonly #pi: ExtensionAPI;
  readonly #session: Session;
  readonly #sent: Note[];
  readonly #waiting: string[] = [];
  /** What amends the system prompt's section, with the anchor of the note that has it. */
  #amendments: { text: string; anchor?: string }[] = [];

  constructor(pi: ExtensionAPI, session: Session) {
    this.#pi = pi;
    this.#session = session;
    this.#sent = session.ctx.sessionManager.getEntries().flatMap(noteIn);
    pi.registerEntryRenderer<Note>(ENTRY_TYPE, ({ data }, _, theme) =>
      data && session.settings.display
        ? new Text(theme.fg("dim", printable(data.text)), 1, 0)
        : undefined,
    );
  }

  get last(): string | undefined {
    return this.#sent.at(-1)?.text;
  }

  /** It goes out with the next request. */
  add(text: string | undefined): void {
    if (text && !this.#waiting.includes(text)) this.#waiting.push(text);
  }

  /** Like `add`, for changed rules: they still go when a plan leaves out their place. */
  amend(text: string | undefined): void {
    this.add(text);
    if (text) this.#amendments.push({ text });
  }

  forgetAmendments(): void {
    this.#amendments = [];
  }

  /** A note precedes a prompt, so that the user has the last word, and follows anything else. */
  weave(messages: Message[], { carry = false } = {}): Message[] {
    if (this.#waiting.length > 0) this.#tie(messages);
    const unplaced = Map.groupBy(this.#sent, (note) => note.anchor);
    const woven = messages.flatMap((message) => {
      const own = (unplaced.get(anchorOf(message)) ?? []).map((note) => asMessage(note, message));
      unplaced.delete(anchorOf(message));
      return message.role === "user" ? [...own, message] : [message, ...own];
    });
    const carried = this.#amendments.filter(({ anchor }) => carry && unplaced.has(anchor ?? ""));
    if (carried.length === 0) return woven;
    const content = carried.map(({ text }) => text).join("\n\n");
    const at = woven[0]?.role === "system" ? 1 : 0;
    return woven.toSpliced(at, 0, { role: "user", content, timestamp: 0 });
  }

  #tie(messages: Message[]): void {
    const { ctx, settings, user } = this.#session;
    // What other extensions add may be gone by the next request.
    const lasting = new Set(ctx.sessionManager.buildSessionProjection().messages.map(anchorOf));
    const newest = messages.findLast(
      (each) => each.role !== "system" && each.role !== "custom" && lasting.has(anchorOf(each)),
    );
    if (!newest) return;
    const note: Note = {
      text: this.#waiting.splice(0).join("\n\n"),
      // Providers refuse a request that ends with the assistant.
      role: newest.role === "user" ? settings.role : "user",
      anchor: anchorOf(newest),
    };
    this.#sent.push(note);
    for (const amendment of this.#amendments) amendment.anchor ??= note.anchor;
    if (settings.persist) this.#pi.appendEntry(ENTRY_TYPE, note);
    if (settings.display && !(settings.persist && ctx.mode === "tui")) user.tell(note.text);
  }
}

function noteIn(entry: SessionEntry): Note[] {
  return entry.type === "custom" && entry.customType === ENTRY_TYPE ? [entry.data as Note] : [];
}

function asMessage({ role, text }: Note, { timestamp }: Message): Message {
  const content = [{ type: "text" as const, text }];
  if (role === "user") return { role, content, timestamp };
  const none = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...none, totalTokens: 0, cost: { ...none, total: 0 } };
  const author = { api: "recalld", provider: "recalld", model: "recalld" };
  return { role, content, timestamp, usage, stopReason: "stop", ...author };
}
