/** Runs conformance commands through the public API; see protocol/conformance/README.md. */

import { createInterface } from "node:readline";
import { Client, type Commit, type Method, RecallError } from "../src/index.ts";

interface Command {
  id: number;
  op: "connect" | "call" | "cancel" | "subscribe" | "next" | "close";
  client: string;
  home?: string;
  autostart: boolean;
  timeout_ms: number;
  method: Method;
  params: never;
  target: number;
  after?: number;
}

const clients = new Map<string, Client>();
const subscriptions = new Map<string, AsyncGenerator<Commit, void>>();
const calls = new Map<number, AbortController>();

async function perform(command: Command, progress: unknown[]): Promise<unknown> {
  const client = clients.get(command.client) as Client;
  switch (command.op) {
    case "connect": {
      const start = command.autostart ? (["recall", "start"] as const) : undefined;
      const options = { home: command.home, start, timeoutMs: command.timeout_ms };
      return void clients.set(command.client, new Client(options));
    }
    case "call": {
      const controller = new AbortController();
      calls.set(command.id, controller);
      return client.call(command.method, command.params, {
        signal: controller.signal,
        onProgress: (notice) => progress.push(notice),
      });
    }
    case "cancel":
      return calls.get(command.target)?.abort({ kind: "cancelled" });
    case "subscribe":
      return void subscriptions.set(command.client, await client.subscribe(command));
    case "next":
      return (await subscriptions.get(command.client)?.next())?.value;
    case "close":
      return client.close();
  }
}

function describe(error: unknown): unknown {
  if (error instanceof RecallError) return { ...error, message: error.message };
  return error instanceof Error ? { kind: "crash", message: error.stack } : error;
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const command: Command = JSON.parse(line);
  const progress: unknown[] = [];
  const reply = await perform(command, progress).then(
    (result) => ({ result: result ?? null, progress }),
    (error) => ({ error: describe(error) }),
  );
  console.log(JSON.stringify({ id: command.id, ...reply }));
});
