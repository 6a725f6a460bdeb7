/** Leaving word for a daemon that was away when the session ended, as the hooks do. */

import { randomUUID } from "node:crypto";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { socketPath } from "../../typescript/src/index.ts";
import type { Session } from "./session.ts";
import { explain } from "./user.ts";

/** It names the transcript, and holds none of its text. */
export async function leaveWord(session: Session): Promise<void> {
  if (!session.file || !session.enabled) return;
  const folder = join(dirname(socketPath()), "spool");
  const path = join(folder, randomUUID());
  const word = JSON.stringify({ ...session.identity, ended: true });
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(`${path}.tmp`, word, { mode: 0o600 });
    await rename(`${path}.tmp`, `${path}.json`);
  } catch (error) {
    session.user.warnOnce(`This session needs \`recall import\`: ${explain(error)}`);
  }
}
