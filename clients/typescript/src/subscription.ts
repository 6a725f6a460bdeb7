/** Following the log across connections. */

import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Dialer } from "./dialer.ts";
import { Dropped, gaveUp } from "./errors.ts";
import type { Commit, Notifications, Subscription } from "./protocol.ts";
import { ATTEMPTS } from "./requests.ts";
import { unlessAborted, within } from "./waiting.ts";
import { decode, encode, FrameReader, type Message, outcome } from "./wire.ts";

const RESUME_PAUSE_MS = 20;

/** It has a connection of its own and reads on demand, so a slow consumer holds up nothing else. */
export async function* follow(
  dialer: Dialer,
  cursor: { after: number; epoch: string },
  timeoutMs: number,
  signal: AbortSignal,
): AsyncGenerator<Commit, void> {
  const wait = <T>(timeoutMs: number, work: (signal: AbortSignal) => Promise<T>) =>
    within("subscribe", { timeoutMs, signal }, (limit) => unlessAborted(work(limit), limit));

  for (let failures = 0; failures < ATTEMPTS; failures++) {
    const socket = await wait(timeoutMs, (limit) => dialer.dial(limit));
    const hangUp = () => socket.destroy();
    signal.addEventListener("abort", hangUp);
    try {
      const messages = read(socket);
      socket.write(encode(1, "subscribe", cursor));
      const reply = (await wait(timeoutMs, () => messages.next())).value;
      cursor.epoch = (outcome(reply) as Subscription).epoch;
      failures = 0;
      for (;;) {
        const { value: message } = await wait(Infinity, () => messages.next());
        outcome(message);
        if (message.method !== "commit") continue;
        const { commit } = message.params as Notifications["commit"];
        cursor.after = commit.seq;
        yield commit;
      }
    } catch (error) {
      if (!(error instanceof Dropped)) throw error;
    } finally {
      signal.removeEventListener("abort", hangUp);
      hangUp();
    }
    await sleep(RESUME_PAUSE_MS);
  }
  throw gaveUp();
}

async function* read(socket: Socket): AsyncGenerator<Message, never> {
  const reader = new FrameReader();
  const chunks = socket[Symbol.asyncIterator]();
  for (;;) {
    const chunk = await chunks.next().catch(() => undefined);
    if (!chunk || chunk.done) throw new Dropped();
    yield* reader.feed(chunk.value).map(decode);
  }
}
