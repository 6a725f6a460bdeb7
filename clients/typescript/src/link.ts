/** One connection, shared by any number of requests. */

import type { Socket } from "node:net";
import { Dropped } from "./errors.ts";
import type { Notifications } from "./protocol.ts";
import { unlessAborted } from "./waiting.ts";
import { decode, encode, FrameReader, type Message, outcome } from "./wire.ts";

export type OnProgress = (progress: Notifications["progress"]) => void;

interface Awaited {
  resolve(reply: Message): void;
  reject(error: unknown): void;
  onProgress?: OnProgress;
}

export class Link {
  readonly #socket: Socket;
  readonly #awaited = new Map<number, Awaited>();
  #lastId = 0;

  constructor(socket: Socket) {
    this.#socket = socket;
    const reader = new FrameReader();
    socket.on("data", (data) => {
      try {
        for (const frame of reader.feed(data)) this.#deliver(decode(frame));
      } catch (error) {
        this.close(error);
      }
    });
    for (const event of ["end", "error", "close"]) socket.on(event, () => this.close());
  }

  get closed(): boolean {
    return this.#socket.destroyed;
  }

  /** Sends a request whose reply nobody awaits, and returns its id. */
  send(method: string, params: object): number {
    this.#socket.write(encode(++this.#lastId, method, params));
    return this.#lastId;
  }

  async ask(method: string, params: object, signal: AbortSignal, onProgress?: OnProgress) {
    signal.throwIfAborted();
    if (this.closed) throw new Dropped();
    const id = this.send(method, params);
    const { promise, resolve, reject } = Promise.withResolvers<Message>();
    this.#awaited.set(id, { resolve, reject, onProgress });
    let reply: Message | undefined;
    try {
      reply = await unlessAborted(promise, signal);
      return outcome(reply);
    } catch (error) {
      if (error instanceof Dropped) this.close();
      if (!reply && !this.closed) this.send("cancel", { id });
      throw error;
    } finally {
      this.#awaited.delete(id);
    }
  }

  close(reason: unknown = new Dropped()): void {
    this.#socket.destroy();
    for (const awaited of this.#awaited.values()) awaited.reject(reason);
  }

  #deliver(message: Message): void {
    if (message.method === "progress") {
      const awaited = this.#awaited.get(message.params?.request ?? 0);
      try {
        awaited?.onProgress?.(message.params as Notifications["progress"]);
      } catch (error) {
        awaited?.reject(error);
      }
    } else if (message.id != null) {
      this.#awaited.get(message.id)?.resolve(message);
    } else if (message.error) {
      // An error without an id is about the whole connection.
      outcome(message);
    }
  }
}
