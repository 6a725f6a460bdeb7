import type { Notes } from "../notes.ts";
import type { Session } from "../session.ts";

export interface Parts {
  session: Session;
  notes: Notes;
}

/** One word after /recall. `run` gets the rest of the line, and returns what the user is shown. */
export interface Command {
  usage: string;
  summary: string;
  run(rest: string, parts: Parts): string | Promise<string>;
}

/** Answered with the command's usage. */
export class Misuse extends Error {}

export function required(rest: string): string {
  if (!rest) throw new Misuse();
  return rest;
}

export function count(number: number, one: string, many = `${one}s`): string {
  return `${number} ${number === 1 ? one : many}`;
}

export function entries(number = 0): string {
  return count(number, "entry", "entries");
}
