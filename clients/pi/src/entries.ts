/** pi's entries and messages, as recalld tells them apart. */

import type { ContextEvent, SessionEntry } from "@earendil-works/pi-coding-agent";

export type Message = ContextEvent["messages"][number];

/** The daemon keeps what was said, and none of pi's bookkeeping. */
export function isRecorded(entry: SessionEntry): boolean {
  if (entry.type !== "message") return ["compaction", "branch_summary"].includes(entry.type);
  const { message } = entry;
  if (message.role === "bashExecution") return !message.excludeFromContext;
  return ["user", "assistant", "toolResult"].includes(message.role);
}

/** A request's messages have no entry ids. */
export function anchorOf(message: Message): string {
  const call = message.role === "toolResult" ? `:${message.toolCallId}` : "";
  return `${message.role}:${message.timestamp}${call}`;
}

export function textOf({ content }: Pick<Extract<Message, { role: "user" }>, "content">): string {
  if (typeof content === "string") return content;
  return content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}
