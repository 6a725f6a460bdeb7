/** The privacy check of all that pi sends. pi skips a handler that throws, so none here does. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { RecallError } from "../../typescript/src/index.ts";
import type { Message } from "./entries.ts";
import { allIsClassified } from "./fallback.ts";
import { mapTexts, mayBeMarked, withheld } from "./markers.ts";
import type { Session } from "./session.ts";
import { explain } from "./user.ts";

const UNCHECKED =
  "The settings classify all text, and only the daemon can tell who may have it. Run `recall start`.";

export class Guard {
  readonly #session: Session;
  /** The daemon's last word on each provider: its refusal, if it may be sent nothing at all. */
  readonly #verdicts = new Map<string, RecallError | undefined>();

  constructor(session: Session) {
    this.#session = session;
  }

  /** In a payload a tool's arguments may be JSON text, which a placeholder could break. */
  async messages(messages: Message[]): Promise<Message[]> {
    if (markedIn(messages).length === 0) return messages;
    const screened = await this.#screened(messages).catch(() => mapTexts(messages, withheld));
    return screened.map((message, at) => withoutAlteredThinking(message, messages[at]));
  }

  watch(pi: ExtensionAPI): void {
    pi.on("before_provider_request", async ({ payload }, ctx) => {
      try {
        return this.#session.enabled ? await this.#screened(payload) : undefined;
      } catch (error) {
        this.#refuse(error);
        ctx.abort();
        return {};
      }
    });
    pi.on("session_before_tree", async ({ preparation }) => {
      const { userWantsSummary, entriesToSummarize: entries, customInstructions } = preparation;
      if (!userWantsSummary || !this.#session.enabled) return undefined;
      if (!(await this.#maySummarise(customInstructions))) return { cancel: true };
      // pi goes on with this very list.
      for (const [at, entry] of entries.entries()) entries[at] = mapTexts(entry, withheld);
      return undefined;
    });
  }

  /** pi's summaries pass no hook, and would lose the markers. So no provider gets marked text. */
  async clearForSummary(preparation: object, instructions?: string): Promise<boolean> {
    Object.assign(preparation, mapTexts(preparation, withheld));
    return await this.#maySummarise(instructions);
  }

  async #maySummarise(instructions = ""): Promise<boolean> {
    try {
      if ((await this.#screened(instructions)) === instructions) return true;
      throw new Error("The instructions have text that this provider may not be sent.");
    } catch (error) {
      this.#refuse(error);
      return false;
    }
  }

  /** Only texts with a marker can change, so only they go to the daemon, whatever the size. */
  async #screened<T>(value: T): Promise<T> {
    const marked = markedIn(value);
    const cleared = (await this.#check(marked)) ?? marked.map(withheld);
    const changes = new Map(marked.map((text, at) => [text, cleared[at] ?? ""]));
    if ([...changes].every(([text, clear]) => text === clear)) return value;
    return mapTexts(value, (text) => changes.get(text) ?? text);
  }

  /** Nothing without an answer. Rejects if the provider may be sent nothing. */
  async #check(payload: string[]): Promise<string[] | undefined> {
    const { provider, reachable } = this.#session;
    try {
      if (reachable) {
        const checked = await this.#session.ask("privacy.check", { provider, payload });
        this.#verdicts.set(provider, undefined);
        return checked.changed ? (checked.payload as string[]) : payload;
      }
    } catch (error) {
      if (error instanceof RecallError && error.kind === "privacy") {
        this.#verdicts.set(provider, error);
      }
    }
    const refusal = this.#verdicts.get(provider);
    if (refusal) throw refusal;
    if (!this.#verdicts.has(provider) && (await allIsClassified())) throw new Error(UNCHECKED);
    return undefined;
  }

  #refuse(error: unknown): void {
    this.#session.user.tell(`recalld: Nothing was sent. ${explain(error)}`, "error");
  }
}

function markedIn(value: unknown): string[] {
  const found = new Set<string>();
  mapTexts(value, (text) => {
    if (mayBeMarked(text)) found.add(text);
    return text;
  });
  return [...found];
}

/** A provider rejects thinking that no longer matches its signature. */
function withoutAlteredThinking(message: Message, original?: Message): Message {
  if (message.role !== "assistant" || original?.role !== "assistant") return message;
  const content = message.content.filter(
    (part, at) =>
      part.type !== "thinking" || JSON.stringify(part) === JSON.stringify(original.content[at]),
  );
  return { ...message, content };
}
