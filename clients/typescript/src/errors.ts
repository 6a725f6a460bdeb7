import type { ErrorKind } from "./protocol.ts";

/**
 * A stable kind for programs; a message and a next step for people.
 * After `unavailable`, a write that was sent may or may not have happened.
 */
export class RecallError extends Error {
  override readonly name = "RecallError";
  readonly kind: ErrorKind;
  readonly hint: string;
  readonly details: Record<string, unknown>;

  constructor(kind: ErrorKind, message: string, hint: string, details = {}) {
    super(message);
    this.kind = kind;
    this.hint = hint;
    this.details = details;
  }
}

/** The connection ended before the reply came. Callers never see this: the client tries again. */
export class Dropped extends Error {}

export function unavailable(message: string, hint: string): RecallError {
  return new RecallError("unavailable", message, hint);
}

export function gaveUp(): RecallError {
  return unavailable("The daemon keeps closing the connection.", "`recalld serve` shows why.");
}
