/** Bounded waiting. Sockets are unreferenced: only a caller who waits keeps the process alive. */

import { unavailable } from "./errors.ts";

const TIMER_MS_MAX = 2 ** 31 - 1;

/** Runs `work` with a signal that aborts with `signal`, or when `timeoutMs` have passed. */
export async function within<T>(
  what: string,
  { timeoutMs, signal }: { timeoutMs: number; signal?: AbortSignal },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const limit = new AbortController();
  const forward = () => limit.abort(signal?.reason);
  const expire = () => {
    if (timeoutMs > TIMER_MS_MAX) return;
    limit.abort(
      unavailable(`The daemon did not answer ${what} in time.`, "Check `recall status`."),
    );
  };
  const timer = setInterval(expire, Math.min(timeoutMs, TIMER_MS_MAX));
  signal?.addEventListener("abort", forward);
  try {
    return await work(limit.signal);
  } finally {
    clearInterval(timer);
    signal?.removeEventListener("abort", forward);
  }
}

/** Stops waiting when `signal` aborts. The work behind `promise` goes on. */
export function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
