/** What the model is told without a daemon. */

import { readFile } from "node:fs/promises";
import { rulesPath } from "../../typescript/src/index.ts";
import { explain, type User } from "./user.ts";

export const UNAVAILABLE =
  "[recalld] Memory is unavailable just now, which does not mean that it is empty. " +
  "Go on without it, and tell the user if the task depends on it.";
export const AVAILABLE_AGAIN = "[recalld] Memory is available again.";

const RULES_CHARS_MAX = 32_000;
const COMMENT = /^[^\S\r\n]*<!--[\s\S]*?(?:-->|(?![\s\S]))/gm;
const MARKS = /\\?\[(?:[mh]\\?_[\w-]+|p=\d+)\\?\] */g;

/** The lines of MEMORY.md, without its headings, comments, ids and priorities. */
export async function rulesFromFile(user: User): Promise<string> {
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(await readFile(rulesPath()));
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    if (!missing) user.warnOnce(`${rulesPath()} cannot be read: ${explain(error)}`);
    return "";
  }
  let rules = "";
  for (const line of text.replace(COMMENT, "").split(/[\r\n]+/)) {
    const rule = line.replace(MARKS, "").trimEnd();
    if (rules.length + rule.length > RULES_CHARS_MAX) break;
    if (rule && !/^#+\s/.test(rule)) rules += `\n${rule}`;
  }
  return rules && `The user's rules, from MEMORY.md:${rules}`;
}
