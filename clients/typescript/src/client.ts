import { Dialer, type Start } from "./dialer.ts";
import { Dropped, gaveUp, unavailable } from "./errors.ts";
import { Link, type OnProgress } from "./link.ts";
import type { Commit } from "./protocol.ts";
import type { Method, Params, Request, Result } from "./requests.ts";
import { ATTEMPTS, allowanceMs, Holds, identified } from "./requests.ts";
import { follow } from "./subscription.ts";
import { unlessAborted, within } from "./waiting.ts";

const TIMEOUT_MS = 60_000;

export interface ClientOptions {
  /** The store's folder. Default: RECALLD_HOME, else the XDG data folder. */
  home?: string;
  /** Run when nobody listens, such as `["recall", "start"]`. It must end once the daemon runs. */
  start?: Start;
  /** Default: a minute. What a request itself asks to wait is added, and imports have no limit. */
  timeoutMs?: number;
}

export interface CallOptions {
  /** The limit for this whole call: starting the daemon, connecting and retrying included. */
  timeoutMs?: number;
  /** Cancels the request, unless it is a write that has begun, and rejects with its reason. */
  signal?: AbortSignal;
  onProgress?: OnProgress;
}

type CallArguments<M extends Method> =
  Record<string, never> extends Params<M>
    ? [params?: Params<M>, options?: CallOptions]
    : [params: Params<M>, options?: CallOptions];

/**
 * Connects when first used, and again if the connection is lost. A request is then sent again, a
 * write under the same request id, and open sessions are opened again. Leases that were bound to
 * the old connection are gone. Calls are pipelined in the order made.
 */
export class Client {
  readonly #dialer: Dialer;
  readonly #timeoutMs: number;
  readonly #holds = new Holds();
  readonly #lifetime = new AbortController();
  #link: Link | undefined;
  #connecting: Promise<Link> | undefined;

  constructor({ home, start, timeoutMs = TIMEOUT_MS }: ClientOptions = {}) {
    this.#dialer = new Dialer(home, start);
    this.#timeoutMs = timeoutMs;
  }

  /** Rejects with a RecallError if the daemon declines or cannot be reached. */
  call<M extends Method>(method: M, ...rest: CallArguments<M>): Promise<Result<M>>;
  async call(method: Method, params: object = {}, options: CallOptions = {}): Promise<unknown> {
    const request = { method, params } as Request;
    const sent = identified(request);
    const timeoutMs = options.timeoutMs ?? allowanceMs(request, this.#timeoutMs);
    return within(method, { timeoutMs, signal: options.signal }, async (signal) => {
      for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
        try {
          const link = await unlessAborted(this.#connected(), signal);
          const result = await link.ask(method, sent, signal, options.onProgress);
          this.#holds.note(request);
          return result;
        } catch (error) {
          if (!(error instanceof Dropped)) throw error;
        }
      }
      throw gaveUp();
    });
  }

  /** Every commit that follows `after` (default: now), across restarts, without gaps. */
  async subscribe({
    after,
    signal,
  }: {
    after?: number;
    signal?: AbortSignal;
  } = {}): Promise<AsyncGenerator<Commit, void>> {
    const { seq, epoch } = await this.call("status", {}, { signal });
    const ended = AbortSignal.any([this.#lifetime.signal, ...(signal ? [signal] : [])]);
    return follow(this.#dialer, { after: after ?? seq, epoch }, this.#timeoutMs, ended);
  }

  /** Ends all calls and subscriptions, and releases sessions and bound leases. It is final. */
  close(): void {
    this.#lifetime.abort(unavailable("The client is closed.", "Make a new one."));
    this.#link?.close(this.#lifetime.signal.reason);
  }

  async #connected(): Promise<Link> {
    this.#lifetime.signal.throwIfAborted();
    if (!this.#connecting && this.#link?.closed === false) return this.#link;
    this.#connecting ??= this.#connect().finally(() => {
      this.#connecting = undefined;
    });
    return await this.#connecting;
  }

  async #connect(): Promise<Link> {
    const { signal } = this.#lifetime;
    this.#link = new Link(await unlessAborted(this.#dialer.dial(signal), signal));
    // The daemon works in order, so these take effect before any call that follows.
    for (const hold of this.#holds.open.values()) this.#link.send("session.open", hold);
    return this.#link;
  }
}
