/** Running the daemon's model jobs on pi's model, for as long as jobs are on. */

import { isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Assignment } from "../../typescript/src/index.ts";
import type { Session } from "./session.ts";

type Model = NonNullable<ExtensionContext["model"]>;

const WAIT_MS = 60_000;
const LEASE_MS = 600_000;

export class Worker {
  readonly #pi: ExtensionAPI;
  readonly #session: Session;
  readonly #lifetime = new AbortController();
  #waiting = new AbortController();
  #working = false;

  constructor(pi: ExtensionAPI, session: Session) {
    this.#pi = pi;
    this.#session = session;
    // Each of these finds out whether jobs have been switched on, or the daemon is back.
    pi.on("turn_start", () => this.start());
    pi.on("session_before_compact", () => this.start());
    pi.on("model_select", () => this.#waiting.abort());
    pi.on("session_shutdown", () => this.#lifetime.abort());
  }

  start(): void {
    const { settings, reachable, enabled } = this.#session;
    if (this.#working || !settings.jobs || !reachable || !enabled) return;
    this.#working = true;
    void this.#work()
      .catch(() => {})
      .finally(() => {
        this.#working = false;
      });
  }

  async #work(): Promise<void> {
    while (!this.#lifetime.signal.aborted) {
      const { model } = this.#session.ctx;
      // A virtual model does not say where a job would go.
      if (model?.provider !== this.#session.provider) return;
      const offer = await this.#lease(model);
      if (offer?.enabled === false) return;
      if (offer?.assignment) await this.#run(offer.assignment, model);
    }
  }

  /** Nothing if the model was switched meanwhile. */
  async #lease({ provider, id: model, contextWindow: context_window }: Model) {
    this.#waiting = new AbortController();
    const signal = AbortSignal.any([this.#waiting.signal, this.#lifetime.signal]);
    // A run without a user ends with its answer, and would abandon other sessions' jobs.
    const session = this.#session.ctx.hasUI ? undefined : this.#session.id;
    const params = { provider, model, context_window, session, ttl_ms: LEASE_MS, wait_ms: WAIT_MS };
    try {
      return await this.#session.ask("job.lease", params, { waitMs: WAIT_MS, signal });
    } catch (error) {
      if (signal.aborted) return undefined;
      throw error;
    }
  }

  async #run(assignment: Assignment, model: Model): Promise<void> {
    const { job, token, kind, system: systemPrompt, prompt: content } = assignment;
    const signal = AbortSignal.any([this.#lifetime.signal, AbortSignal.timeout(LEASE_MS)]);
    const answer = await this.#session.ctx.modelRegistry.complete(
      model,
      { systemPrompt, messages: [{ role: "user", content, timestamp: Date.now() }] },
      { maxTokens: Math.min(assignment.max_output_tokens, model.maxTokens), signal },
    );
    const { provider, usage, stopReason } = answer;
    if (usage.totalTokens > 0) {
      this.#pi.appendUsage({ kind: "recalld", note: kind, provider, model: model.id, usage });
    }
    if (stopReason === "error" || stopReason === "aborted") {
      const transport = stopReason === "aborted" || isRetryableAssistantError(answer);
      await this.#session.ask("job.fail", { job, token, transport });
      return;
    }
    await this.#session.ask("job.complete", {
      job,
      token,
      text: answer.content.map((part) => (part.type === "text" ? part.text : "")).join(""),
      truncated: stopReason === "length",
      input_tokens: usage.input + usage.cacheRead + usage.cacheWrite || undefined,
      output_tokens: usage.output || undefined,
    });
  }
}
