/** Reaching the daemon, and having it started when nobody listens. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createConnection, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { unavailable } from "./errors.ts";
import { launchOverrides } from "./overrides.ts";
import { chosenHome, socketPath } from "./paths.ts";

export type Start = readonly [command: string, ...args: string[]] | (() => void | Promise<void>);

// How long to wait for a daemon that was there before, or has just been started.
const PATIENCE_MS = 10_000;
const POLL_MS = 20;
// Node reports a reset from connecting itself, if the daemon goes before it accepts.
const NOBODY_LISTENS = ["ENOENT", "ECONNREFUSED", "EAGAIN", "ECONNRESET"];
const SOCKET_PATH_BYTES_MAX = process.platform === "linux" ? 107 : 103;

export class Dialer {
  readonly #home: string | undefined;
  readonly #path: string;
  readonly #start: Start | undefined;
  #wasConnected = false;

  constructor(home?: string, start?: Start) {
    this.#home = chosenHome(home);
    this.#path = socketPath(home);
    this.#start = /^(0|off|false|no)$/i.test(process.env.RECALLD_AUTOSTART ?? "")
      ? undefined
      : start;
  }

  async dial(signal: AbortSignal): Promise<Socket> {
    let socket = await tryConnect(this.#path);
    if (!socket && this.#start) await startDaemon(this.#start, this.#home);
    const deadline = performance.now() + (this.#wasConnected || this.#start ? PATIENCE_MS : 0);
    while (!socket && !signal.aborted && performance.now() < deadline) {
      await sleep(POLL_MS, undefined, { ref: false });
      socket = await tryConnect(this.#path);
    }
    if (signal.aborted) {
      socket?.destroy();
      throw signal.reason;
    }
    this.#wasConnected = socket !== undefined;
    if (socket) return socket;
    throw unavailable(`No daemon is listening on ${this.#path}.`, "Start it with `recall start`.");
  }
}

async function tryConnect(path: string): Promise<Socket | undefined> {
  if (Buffer.byteLength(path) > SOCKET_PATH_BYTES_MAX) {
    throw unavailable(
      `The socket path ${path} is too long.`,
      "Set RECALLD_HOME to a shorter path.",
    );
  }
  const socket = createConnection({ path }).unref();
  try {
    await once(socket, "connect");
    return socket;
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    if (NOBODY_LISTENS.includes(code)) return undefined;
    const hint =
      code === "EPERM"
        ? "Use recalld's MCP tools, or allow that socket in the harness's sandbox settings."
        : "Check RECALLD_HOME and the folder's owner.";
    throw unavailable(`Cannot connect to ${path}: ${code}.`, hint);
  }
}

async function startDaemon(start: Start, home: string | undefined): Promise<void> {
  try {
    await (typeof start === "function" ? start() : run(start, home));
  } catch (error) {
    const cause = error instanceof Error ? error.message : String(error);
    throw unavailable(`The daemon did not start. ${cause}`, "`recalld serve` shows why.");
  }
}

async function run([command, ...args]: readonly [string, ...string[]], home?: string) {
  const env: NodeJS.ProcessEnv = { ...process.env, RECALLD_HOME: home };
  // The daemon is shared, and must not keep what was meant for this launch.
  for (const name of Object.keys(launchOverrides())) delete env[name];
  const child = spawn(command, args, { env, stdio: ["ignore", "ignore", "pipe"] });
  const stderr = child.stderr as Socket;
  const said: Buffer[] = [];
  stderr.on("data", (data) => said.push(data)).unref();
  child.unref();
  // Not "close": a daemon that inherits the pipe keeps it open.
  const [code] = await once(child, "exit");
  if (code === 0) return;
  if (!stderr.closed) await once(stderr, "close");
  throw new Error(Buffer.concat(said).toString().trim() || `${command} failed.`);
}
