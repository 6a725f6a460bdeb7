// What differs between two revisions of a memory, in words.

/** @import { Memory } from "recalld-protocol" */
import * as format from "../lib/format.js";
import { placeName } from "./fields.js";

/** @type {Record<string, (memory: Memory) => unknown>} */
const COMPARED = {
  kind: (memory) => memory.kind,
  "applies to": placeName,
  tags: (memory) => memory.tags?.join(", "),
  priority: (memory) => memory.priority,
  privacy: (memory) => memory.classification,
  key: (memory) => memory.key,
  source: (memory) => memory.source,
};

/** Empty if nothing does. @param {Memory} memory @param {Memory} before */
export function differences(memory, before) {
  const changes = [
    memory.status !== before.status && (memory.status === "active" ? "restored" : memory.status),
    memory.content !== before.content && "text edited",
    ...Object.entries(COMPARED)
      .filter(([, read]) => read(memory) !== read(before))
      .map(([name, read]) => `${name}: ${String(read(memory) ?? "") || "none"}`),
  ];
  return format.capital(changes.filter(Boolean).join("; "));
}
