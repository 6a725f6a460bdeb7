/** Telling the daemon what the agent is doing, and the model what the daemon answers. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { textOf } from "./entries.ts";
import { AVAILABLE_AGAIN, rulesFromFile, UNAVAILABLE } from "./fallback.ts";
import type { Notes } from "./notes.ts";
import type { Session } from "./session.ts";

const SECTION = "recalld";
const EDITING_TOOLS = ["edit", "write"];
const SHELLS = ["bash", "powershell"];
const PROMPT_CHARS_MAX = 1_000_000;
const OUTPUT_CHARS_MAX = 16_000;

export class Briefer {
  readonly #session: Session;
  readonly #notes: Notes;
  /** The report that the standing text is waiting for. */
  #owed: "start" | "resume" | "compacted" | undefined;
  #standing: string | undefined;
  /** The standing text that the model has, in the section or in a later note. */
  #given: string | undefined;
  /** Fixed from the first prompt until the next compaction, to keep the prompt cache. */
  #section: string | undefined;
  #toldUnavailable = false;
  readonly #prompts: string[] = [];

  constructor(pi: ExtensionAPI, session: Session, notes: Notes) {
    this.#session = session;
    this.#notes = notes;
    const entries = session.ctx.sessionManager.getEntries();
    this.#owed = entries.some((entry) => entry.type === "message") ? "resume" : "start";

    pi.on("before_agent_start", async ({ systemPromptOptions }) => {
      const section = await this.#fixSection();
      if (section && session.enabled) systemPromptOptions.sections[SECTION] = section;
    });
    // Unlike before_agent_start, this also sees what the user types while the agent works.
    pi.on("message_end", ({ message }) => {
      if (message.role === "user") this.#prompts.push(textOf(message));
    });
    pi.on("tool_call", async ({ toolName: tool, input }) => {
      if (!EDITING_TOOLS.includes(tool) || !session.available) return;
      notes.add((await session.report({ occasion: "tool", tool, arguments: input }))?.text);
    });
    pi.on("tool_result", async ({ toolName: tool, input, content, isError: failed }) => {
      if (!(SHELLS.includes(tool) || tool === "read") || !session.available) return;
      const output = tool === "read" ? "" : ends(textOf({ content }), OUTPUT_CHARS_MAX);
      const report = { occasion: "result", tool, arguments: input, output, failed } as const;
      notes.add((await session.report(report))?.text);
    });
    pi.on("session_compact", () => {
      this.#owed = "compacted";
      // The run may go on under the old section, and the notes that amended it may be gone.
      this.#given = this.#section ?? this.#given;
      this.#section = undefined;
      notes.forgetAmendments();
      this.#toldUnavailable = false;
    });
  }

  /** Unless the daemon was just found missing: it is tried again with the next prompt. */
  async catchUp(): Promise<void> {
    if (this.#session.available) await this.#settleOwed();
  }

  async #settleOwed(): Promise<void> {
    const briefing = this.#owed && (await this.#session.report({ occasion: this.#owed }));
    if (!briefing) {
      this.#standing = (await this.#session.earlyStanding()) ?? this.#standing;
      return;
    }
    this.#owed = undefined;
    this.#standing = briefing.standing ?? "";
    this.#notes.add(briefing.text);
  }

  async #fixSection(): Promise<string> {
    if (this.#section === undefined) {
      await this.catchUp();
      this.#standing ??=
        (await this.#session.earlyStanding()) ?? (await rulesFromFile(this.#session.user));
      this.#section = this.#given = this.#standing;
    }
    return this.#section;
  }

  /** Before each request. */
  async brief(): Promise<void> {
    const prompts = this.#prompts.splice(0);
    await (prompts.length > 0 ? this.#settleOwed() : this.catchUp());
    const prompt = prompts.join("\n\n").slice(0, PROMPT_CHARS_MAX);
    const due = prompts.length > 0 && !this.#owed;
    // A plan brings its own recall.
    const recall = this.#session.planner !== "managed";
    const report = { occasion: "prompt", prompt, recall } as const;
    const briefing = due ? await this.#session.report(report) : undefined;
    this.#standing = briefing?.standing || this.#standing;
    if (this.#standing !== this.#given) this.#notes.amend(this.#standing);
    this.#given = this.#standing;
    if (recall) this.#notes.add(briefing?.text);
    else this.#notes.amend(briefing?.text);
    if (this.#toldUnavailable === this.#session.available) {
      this.#toldUnavailable = !this.#session.available;
      this.#notes.add(this.#toldUnavailable ? UNAVAILABLE : AVAILABLE_AGAIN);
    }
  }
}

/** A cut may split a surrogate pair, which is not valid on the wire. */
function ends(text: string, chars: number): string {
  if (text.length <= chars) return text;
  return (text.slice(0, chars / 2) + text.slice(-chars / 2)).toWellFormed();
}
