/** Checked by tsc and never run: each expected error fails the check if it stops being one. */

import type { Client } from "../src/index.ts";

export async function callsAreTyped(client: Client): Promise<number> {
  await client.call("status");
  // @ts-expect-error: no such method
  await client.call("memory.ad", { content: "x" });
  // @ts-expect-error: the parameters are required
  await client.call("memory.add");
  // @ts-expect-error: no such kind
  await client.call("memory.add", { content: "x", kind: "rumour" });
  const added = await client.call("memory.add", { content: "x" });
  // @ts-expect-error: a field of another result
  added.hits;
  return added.revision;
}
