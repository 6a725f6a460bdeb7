/** A plan for each model call: sent in managed mode, and only put on record in observer mode. */

import { type ExtensionAPI, estimateTokens } from "@earendil-works/pi-coding-agent";
import type { Plan } from "../../typescript/src/index.ts";
import { isRecorded, type Message } from "./entries.ts";
import { Layout } from "./layout.ts";
import type { Notes } from "./notes.ts";
import type { Session } from "./session.ts";
import { explain } from "./user.ts";

const MESSAGE_TOKENS = 8;
const OVERHEAD_STEP_TOKENS = 128;
// How much of a window is trusted after each request that the provider found too long.
const SHRINKAGE = 0.75;

export class Planner {
  /** Whether the last request was, or the first is expected to be, a plan's. */
  inCharge: boolean;
  readonly #session: Session;
  readonly #notes: Notes;
  readonly #overflows = new Map<string | undefined, number>();
  #overhead = 0;
  #sent: Promise<Plan | undefined> | undefined;

  constructor(pi: ExtensionAPI, session: Session, notes: Notes) {
    this.#session = session;
    this.#notes = notes;
    this.inCharge = session.planner === "managed";
    pi.on("message_end", ({ message }) => {
      if (message.role === "assistant") void this.#reportUsage(message).catch(() => {});
    });
  }

  /** The plan's messages with the notes among them. Nothing if pi's own context is to go. */
  async manage(messages: Message[]): Promise<Message[] | undefined> {
    this.#sent = undefined;
    this.inCharge = false;
    if (this.#session.planner !== "managed") return undefined;
    try {
      const layout = new Layout(this.#session.ctx.sessionManager.getBranch(), messages);
      const least = overheadOf(messages.filter(({ role }) => role === "system"));
      const claimed = Math.max(least, this.#overhead);
      // Which notes and other extensions' messages are sent depends on the plan.
      let laid = await this.#lay(layout, claimed);
      const { overhead } = laid;
      if (overhead > claimed) laid = await this.#lay(layout, overhead);
      if (overhead > claimed || overhead < claimed / 2) this.#overhead = overhead;
      this.#sent = Promise.resolve(laid.plan);
      this.inCharge = true;
      return laid.messages;
    } catch (error) {
      this.#session.user.warnOnce(`pi's own context is sent, not a plan: ${explain(error)}`);
      return undefined;
    }
  }

  /** Nobody waits for it. */
  observe(messages: Message[]): void {
    const { planner, reachable, ctx } = this.#session;
    if (planner !== "observer" || !reachable) return;
    const stored = ctx.sessionManager.buildSessionProjection().messages;
    const said = stored.filter(({ role }) => role !== "system" && role !== "custom");
    const overhead = Math.max(0, tokensOf(messages) - tokensOf(said));
    this.#sent = this.#plan("observer", overhead).catch(() => undefined);
  }

  /** The same plan would overflow again, whatever pi's compaction leaves. */
  overflowed(): void {
    const id = this.#session.ctx.model?.id;
    if (this.inCharge) this.#overflows.set(id, (this.#overflows.get(id) ?? 0) + 1);
  }

  async #lay(layout: Layout, overhead: number) {
    const plan = await this.#plan("managed", overhead);
    if (plan.managed === false) throw new Error(`${plan.fallback}.`);
    const { messages: bare, planned } = layout.apply(plan.items);
    const messages = this.#notes.weave(bare, { carry: true });
    return { plan, messages, overhead: overheadOf(messages.filter((each) => !planned.has(each))) };
  }

  async #plan(mode: "managed" | "observer", overhead_tokens: number): Promise<Plan> {
    const { id: session, provider, ctx } = this.#session;
    const { id = "", contextWindow = 0, maxTokens } = ctx.model ?? {};
    const context_window = Math.floor(contextWindow * SHRINKAGE ** (this.#overflows.get(id) ?? 0));
    const model = { provider, id, context_window, max_output_tokens: maxTokens };
    const leaf = ctx.sessionManager.getBranch().findLast(isRecorded)?.id;
    const params = { session, model, overhead_tokens, leaf, mode, standing: false };
    return await this.#session.ask("context.plan", params);
  }

  async #reportUsage({ usage, stopReason }: Extract<Message, { role: "assistant" }>) {
    const sent = this.#sent;
    this.#sent = undefined;
    const plan = await sent;
    const counted = usage.input + usage.cacheRead + usage.cacheWrite > 0;
    if (!plan || !counted || stopReason === "error" || stopReason === "aborted") return;
    await this.#session.ask("context.usage", {
      manifest: plan.manifest,
      input_tokens: usage.input,
      cache_read_tokens: usage.cacheRead,
      cache_write_tokens: usage.cacheWrite,
    });
  }
}

function tokensOf(messages: Message[]): number {
  return messages.reduce((sum, message) => sum + MESSAGE_TOKENS + estimateTokens(message), 0);
}

/** Rounded up, so that one more short note rarely needs another plan. */
function overheadOf(messages: Message[]): number {
  return Math.ceil(tokensOf(messages) / OVERHEAD_STEP_TOKENS) * OVERHEAD_STEP_TOKENS;
}
