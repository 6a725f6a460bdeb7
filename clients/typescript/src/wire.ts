/** JSON-RPC 2.0, one message per line. */

import { Dropped, RecallError, unavailable } from "./errors.ts";
import type { ErrorKind } from "./protocol.ts";

const FRAME_BYTES_MAX = 16 * 2 ** 20;
const NEWLINE = 0x0a;
// JSON.stringify escapes only lone surrogates. Matching `\\` keeps its second half from starting one.
const ESCAPE = /\\(?:\\|ud[89a-f][0-9a-f]{2})/g;

/** A reply, or with `method` a notification. */
export interface Message {
  id?: number | null;
  result?: unknown;
  error?: { message: string; data?: { kind?: ErrorKind; hint?: string } };
  method?: string;
  params?: { request?: number };
}

/** Half a surrogate pair, as in a string cut mid-emoji, is sent as U+FFFD. */
export function encode(id: number, method: string, params: object): string {
  const json = JSON.stringify({ jsonrpc: "2.0", id, method, params });
  const frame = `${json.replace(ESCAPE, (found) => (found === "\\\\" ? found : "\ufffd"))}\n`;
  if (Buffer.byteLength(frame) > FRAME_BYTES_MAX) {
    const message = `The frame is too large: the limit is ${FRAME_BYTES_MAX} bytes.`;
    throw new RecallError("limit", message, "Send less in each request.");
  }
  return frame;
}

export function decode(frame: string): Message {
  try {
    const message = JSON.parse(frame);
    if (message.jsonrpc === "2.0") return message;
  } catch {
    // Reported below, as any other stranger's answer is.
  }
  throw unavailable("The socket does not answer as recalld does.", "Run `recall restart`.");
}

export function outcome(reply: Message): unknown {
  if (!reply.error) return reply.result;
  const { kind = "internal", hint = "", ...details } = reply.error.data ?? {};
  if (kind === "stopping") throw new Dropped();
  throw new RecallError(kind, reply.error.message, hint, details);
}

/** Splits on \n alone. node:readline would also split on U+2028, which JSON leaves unescaped. */
export class FrameReader {
  #partial: Buffer[] = [];

  feed(data: Buffer): string[] {
    const frames: string[] = [];
    let start = 0;
    for (let end = data.indexOf(NEWLINE); end >= 0; end = data.indexOf(NEWLINE, start)) {
      frames.push(Buffer.concat([...this.#partial, data.subarray(start, end)]).toString());
      this.#partial = [];
      start = end + 1;
    }
    if (start < data.length) this.#partial.push(data.subarray(start));
    return frames;
  }
}
