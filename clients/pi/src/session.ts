/** One pi session, held open in the daemon. Every call has a deadline. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Briefing, CallOptions, Method, Params, Result } from "../../typescript/src/index.ts";
import { Client, launchOverrides, RecallError } from "../../typescript/src/index.ts";
import { launchSwitch } from "./launch.ts";
import { RECALL } from "./program.ts";
import { provisionalSettings, type Settings, settingsIn } from "./settings.ts";
import { explain, User } from "./user.ts";

// Deadlines, as multiples of the setting `timeout_ms`.
const STARTING = 2;
const REQUESTED = 15;

// Its provider only lists it, and each request may go to another.
const VIRTUAL_API = "pi-virtual";

const REBUILDING = "The indexes are being rebuilt. Rules apply now, and recall follows.";

type Report = Pick<
  Params<"agent.report">,
  "occasion" | "prompt" | "tool" | "arguments" | "recall" | "output" | "failed"
>;

export class Session {
  readonly id: string;
  readonly cwd: string;
  readonly file: string | undefined;
  readonly overrides = launchOverrides();
  readonly ctx: ExtensionContext;
  readonly user: User;
  settings = provisionalSettings();
  /** Whether the last call that could tell found memory working. */
  available = true;
  /** Whether the last call that could tell got an answer, even if that was a refusal. */
  reachable = true;
  readonly #client = new Client({ start: [RECALL, "start"] });
  #opening: Promise<number> | undefined;
  #misconfigured = false;
  #rebuilding = false;

  constructor(ctx: ExtensionContext) {
    this.id = ctx.sessionManager.getSessionId();
    this.cwd = ctx.cwd;
    this.file = ctx.sessionManager.getSessionFile();
    this.ctx = ctx;
    this.user = new User(ctx);
    if (!this.file) this.overrides.RECALLD_RETAIN = "off";
  }

  get enabled(): boolean {
    return this.settings.enabled;
  }

  /** Whose model gets the next request. An unknown provider counts as remote. */
  get provider(): string {
    const { model } = this.ctx;
    // To the daemon, "user" is the person at this machine.
    const known = model && model.api !== VIRTUAL_API && model.provider !== "user";
    return known ? model.provider : "unknown";
  }

  /** The daemon plans from the session's file. */
  get planner(): Settings["planner"] {
    return this.file ? this.settings.planner : "off";
  }

  get identity() {
    const { id: session, cwd, file: transcript, overrides } = this;
    return { session, harness: "pi", cwd, transcript, overrides };
  }

  async begin(): Promise<void> {
    await this.#tolerating(() => this.#opened(STARTING));
  }

  /** For what happens unasked. A failure gives nothing, and is shown to the user once. */
  attempt<M extends Method>(method: M, params: Params<M>): Promise<Result<M> | undefined> {
    return this.#tolerating(async () => {
      await this.#opened();
      return await this.#send(method, params);
    });
  }

  /** For a caller that has its own way on after a failure. `waitMs` is added to the deadline. */
  async ask<M extends Method>(
    method: M,
    params: Params<M>,
    { waitMs = 0, signal }: { waitMs?: number; signal?: AbortSignal } = {},
  ): Promise<Result<M>> {
    await this.#opened();
    return await this.#send(method, params, 1 + waitMs / this.settings.timeout_ms, signal);
  }

  /** For what the user or the model asked for: it may take longer, and a failure is theirs. */
  async request<M extends Method>(method: M, params: Params<M>, signal?: AbortSignal) {
    try {
      await this.#opened();
      if (!this.available) await this.#send("hello", {});
      const result = await this.#send(method, params, REQUESTED, signal);
      this.#setAvailable(true);
      return result;
    } catch (error) {
      if (error instanceof RecallError && error.kind === "unavailable") this.#setAvailable(false);
      throw error;
    }
  }

  /** Each report names the transcript, so that a daemon that was away catches up. */
  async report(report: Report): Promise<Briefing | undefined> {
    const { identity, provider } = this;
    const briefing = await this.attempt("agent.report", { ...identity, provider, ...report });
    for (const warning of briefing?.warnings ?? []) this.user.warnOnce(warning);
    return briefing;
  }

  /** A daemon that is rebuilding opens no session, but has the rules. Otherwise nothing. */
  async earlyStanding(): Promise<string | undefined> {
    if (!this.#rebuilding) return undefined;
    const report = { ...this.identity, provider: this.provider, occasion: "resume" } as const;
    return (await this.#send("agent.report", report).catch(() => undefined))?.standing;
  }

  /** Lets go on purpose, where a connection that just ends would count as a crash. */
  async release(): Promise<void> {
    const token = await this.#opened();
    await this.attempt("lease.release", { name: `recalld/session/${this.id}`, token });
  }

  close(): void {
    this.user.loseScreen();
    this.#client.close();
  }

  #opened(patience = 1): Promise<number> {
    this.#opening ??= this.#open(patience).catch((error) => {
      this.#opening = undefined;
      throw error;
    });
    return this.#opening;
  }

  /** The daemon hears of the session only once it is known that the extension is switched on. */
  async #open(patience: number): Promise<number> {
    const { id: session, cwd, overrides } = this;
    this.#rebuilding = false;
    const here = await this.#send("config.get", { cwd }, patience);
    if (!(launchSwitch() ?? settingsIn(here).enabled)) {
      this.settings.enabled = false;
      this.user.setStatus("");
      this.#client.close();
      throw new Error("recalld is switched off for pi here.");
    }
    if (here.rebuild) {
      this.#rebuilding = true;
      throw new RecallError("unavailable", REBUILDING, "`recall status` shows how far they are.");
    }
    const { token } = await this.#send("session.open", { session, harness: "pi", cwd, overrides });
    const configuration = await this.#send("config.get", { session });
    this.settings = { ...settingsIn(configuration), enabled: true };
    this.#misconfigured = configuration.warnings.length > 0;
    for (const warning of configuration.warnings) this.user.warnOnce(warning);
    return token;
  }

  async #send<M extends Method>(method: M, params: Params<M>, patience = 1, signal?: AbortSignal) {
    const call: (method: M, params: Params<M>, options: CallOptions) => Promise<Result<M>> =
      this.#client.call.bind(this.#client) as never;
    const timeoutMs = patience * this.settings.timeout_ms;
    const began = performance.now();
    let outcome = "failed";
    try {
      const result = await call(method, params, { timeoutMs, signal });
      outcome = "answered";
      return result;
    } finally {
      const took = Math.round(performance.now() - began);
      if (this.settings.debug) this.user.tell(`recalld: ${method} ${outcome} in ${took} ms`);
    }
  }

  async #tolerating<T>(work: () => Promise<T>): Promise<T | undefined> {
    if (!this.enabled) return undefined;
    try {
      const result = await work();
      this.#setAvailable(true);
      return result;
    } catch (error) {
      if (!this.enabled) return undefined;
      this.#setAvailable(false, error instanceof RecallError && error.kind !== "unavailable");
      this.user.warnOnce(explain(error));
      return undefined;
    }
  }

  #setAvailable(available: boolean, reachable = available): void {
    this.reachable = reachable;
    this.available = available;
    if (!this.enabled) return;
    const { status_healthy, status_unhealthy } = this.settings;
    this.user.setStatus(available && !this.#misconfigured ? status_healthy : status_unhealthy);
  }
}
