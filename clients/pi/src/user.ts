/** Talking to the user, in whichever mode pi runs. */

import { stripVTControlCharacters } from "node:util";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { RecallError } from "../../typescript/src/index.ts";

export class User {
  readonly #ctx: ExtensionContext;
  readonly #warned = new Set<string>();
  #hasScreen: boolean;

  constructor(ctx: ExtensionContext) {
    this.#ctx = ctx;
    this.#hasScreen = ctx.hasUI;
  }

  tell(text: string, level: "info" | "warning" | "error" = "info"): void {
    if (this.#hasScreen) this.#ctx.ui.notify(printable(text), level);
    else console.error(printable(text));
  }

  warnOnce(text: string): void {
    if (!this.#warned.has(text)) this.tell(`recalld: ${text}`, "warning");
    this.#warned.add(text);
  }

  /** False where nobody can be asked. */
  async confirm(title: string, question: string, signal?: AbortSignal): Promise<boolean> {
    return this.#hasScreen && (await this.#ctx.ui.confirm(title, printable(question), { signal }));
  }

  /** For what cannot be undone. pi's own `confirm` takes a stray Enter for a yes. */
  async confirmFinal(question: string): Promise<boolean> {
    if (!this.#hasScreen) return false;
    return (await this.#ctx.ui.select(printable(question), ["No", "Yes"])) === "Yes";
  }

  setStatus(text: string): void {
    if (this.#hasScreen) this.#ctx.ui.setStatus("recalld", text || undefined);
  }

  /** From now on, messages go to stderr. */
  loseScreen(): void {
    this.#hasScreen = false;
  }
}

/** Remembered text must not drive the terminal. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, "");
}

export function explain(error: unknown): string {
  if (error instanceof RecallError) return `${error.message} ${error.hint}`.trim();
  return error instanceof Error ? error.message : String(error);
}
