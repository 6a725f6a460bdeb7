/** What may be sent again, how long it may take, and what a new connection must restore. */

import { randomUUID } from "node:crypto";
import { type Methods, type SessionOpenParams, WRITES } from "./protocol.ts";

/** `cancel` and `subscribe` name requests on one connection, so the client sends them itself. */
export type Method = Exclude<keyof Methods, "cancel" | "subscribe">;
export type Params<M extends Method> = Methods[M]["params"];
export type Result<M extends Method> = Methods[M]["result"];
export type Request = { [M in Method]: { method: M; params: Params<M> } }[Method];

export const ATTEMPTS = 4;

/**
 * A write gets a request id, so that sending it again is harmless. A claim that ends with its
 * connection gets none: after a reconnection it must be made anew.
 */
export function identified(request: Request): object {
  if (!WRITES.has(request.method) || endsWithConnection(request)) return request.params;
  const { request_id } = request.params as { request_id?: string | null };
  return { ...request.params, request_id: request_id ?? randomUUID() };
}

/** How long a reply may take, given what the request itself asks to wait. */
export function allowanceMs({ method, params }: Request, timeoutMs: number): number {
  if (method === "session.import") return Infinity;
  const { wait_ms, timeout_ms } = params as { wait_ms?: number; timeout_ms?: number };
  return timeoutMs + (wait_ms ?? timeout_ms ?? 0);
}

/** The sessions that a client has open. */
export class Holds {
  readonly open = new Map<string, SessionOpenParams>();

  note(request: Request): void {
    if (request.method === "session.open" && endsWithConnection(request)) {
      this.open.set(request.params.session, { ...request.params, request_id: null, lease: null });
    } else if (request.method === "session.event" && request.params.event === "quit") {
      this.open.delete(request.params.session);
    }
  }
}

function endsWithConnection({ method, params }: Request): boolean {
  if (method === "lease.acquire") return params.bound !== false;
  if (method === "session.open") return params.ttl_ms == null;
  return method === "agent.report";
}
