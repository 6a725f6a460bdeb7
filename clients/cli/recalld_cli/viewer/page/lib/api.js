/** @import { Methods } from "./methods.js" */

import { plainly } from "./wording.js";

/** Its message and hint are in the user's words. Besides the daemon's kinds there are
 * `unavailable` (no daemon), `closed` (no viewer) and `silent` (no answer in time). */
export class Failure extends Error {
  /**
   * @param {string} message
   * @param {{kind: string, hint: string, current?: any}} data
   */
  constructor(message, data) {
    super(message);
    this.data = data;
  }
}

const CLOSED = { kind: "closed", hint: "Run `recall ui` again, and open the address it prints." };
const TOO_LARGE = { kind: "limit", hint: "Shorten it." };

/**
 * @template {keyof Methods} M
 * @param {M} method
 * @param {Methods[M]["params"]} params
 * @param {AbortSignal} [signal]
 * @returns {Promise<Methods[M]["result"]>}
 */
export async function call(method, params, signal) {
  const headers = { "Content-Type": "application/json" };
  const request = { method: "POST", headers, body: JSON.stringify(params), signal };
  const response = await fetch(`call/${method}`, request).catch(() => null);
  signal?.throwIfAborted();
  if (!response || response.status === 403) throw new Failure("The viewer has stopped.", CLOSED);
  if (!response.ok) throw new Failure("That is too much text to send.", TOO_LARGE);
  const { result, error } = await response.json();
  signal?.throwIfAborted();
  if (!error) return result;
  const [message, hint] = plainly(error.message, error.data);
  throw new Failure(message, { ...error.data, hint });
}

/**
 * @param {unknown} error
 * @param {string[]} kinds
 * @returns {error is Failure}
 */
export function failed(error, ...kinds) {
  return error instanceof Failure && kinds.includes(error.data.kind);
}

/**
 * Each run cancels the one before, so that a slow answer never replaces a newer one.
 * @param {(signal: AbortSignal) => Promise<unknown>} load
 * @param {(error: unknown) => void} onError
 */
export function latest(load, onError) {
  let running = new AbortController();
  return async () => {
    running.abort();
    running = new AbortController();
    const { signal } = running;
    await load(signal).catch((error) => signal.aborted || onError(error));
  };
}
