/** @import { InForce, Memory, MemorySearchParams } from "recalld-protocol" */
/** @import { State, View } from "../lib/route.js" */
import { call, latest } from "../lib/api.js";
import { projectOptions } from "../lib/catalog.js";
import { controls } from "../lib/controls.js";
import { h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { highlighted } from "../lib/highlight.js";
import { icon } from "../lib/icons.js";
import { revisionsOf } from "../lib/names.js";
import { button, empty, heading, meter, paging, problem } from "../lib/parts.js";
import { href, remember, touches } from "../lib/route.js";
import { aboutMemory, memoryDetail } from "./detail.js";
import { addMemory } from "./editor.js";
import { offerTextPurge } from "./purge.js";
import { memoryTabs } from "./tabs.js";

const PAGE = 50;
const ROW_CHARS = 400;
const NEARLY_FULL = 0.9;
const STATUSES = ["active", "superseded", "invalid", "expired", "deleted"];

/** @param {State} state @returns {View} */
export function memoriesView(state) {
  const list = h("div", "list");
  const detail = h("section", { class: "card detail", "aria-label": "Memory" });
  const close = button("Close", () => open(""), { class: "quiet close" });
  const rules = h("div", "rules");
  const shown = paging("memories", PAGE, () => load());

  const loadList = latest(
    async (signal) => {
      const [{ memories, more }, standing] = await Promise.all([
        search(state, shown.count(), signal),
        call("memory.standing", { cwd: state.project || null }, signal),
      ]);
      update(rules, [standing, state.project, state.day], () => fullness(standing, state));
      update(list, [memories, more, state], () =>
        memories.length
          ? [h("div", "rows", memories.map(row)), more && shown.more()]
          : nothing(state),
      );
    },
    (error) => update(list, String(error), () => problem(error)),
  );

  const loadDetail = latest(
    async (signal) => {
      const revisions = state.id ? await revisionsOf(state.id, signal) : null;
      const until = format.midnight(state.day ?? "", 1);
      update(
        detail,
        [revisions, until],
        () => revisions && [close, ...memoryDetail(revisions, until, open)],
      );
    },
    (error) => update(detail, String(error), () => [close, problem(error)]),
  );

  const load = () => Promise.all([loadList(), loadDetail()]);

  /** @param {string} id */
  function open(id) {
    remember(state, { id });
    load();
  }

  /** @param {Memory} memory */
  function row(memory) {
    const link = {
      class: "row",
      href: href("memories", { ...state, id: memory.id }),
      "aria-current": memory.id === state.id && "true",
      "data-row": true,
      "data-key": memory.id,
      click(/** @type {MouseEvent} */ event) {
        if (event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        open(memory.id);
      },
    };
    const text = highlighted(format.opening(memory.content, ROW_CHARS), state.q ?? "");
    return h("a", link, h("div", "stored", text), aboutMemory(memory));
  }

  const field = controls(state, shown.restart);
  const purge = button("Purge a text…", () => offerTextPurge("", load), { class: "danger" });
  const add = button([icon("plus"), "New memory"], () => addMemory(state.project ?? "", open), {
    class: "primary",
    "data-shortcut": "n",
  });
  const filters = h(
    "div",
    "filters",
    field.choice("project", "Project", projectOptions("All projects")),
    field.choice("kind", "Kind", [
      ["", "All kinds"],
      ["fact", "Facts"],
      ["rule", "Rules"],
      ["pin", "Pins"],
    ]),
    field.choice("status", "Status", [
      ["", "Active"],
      ["retired", "No longer active"],
      ["any", "Any status"],
    ]),
    field.day("day", "As of"),
    rules,
  );
  const query = field.query("Filter memories");
  return {
    element: h(
      "div",
      "view wide",
      heading("Memories", purge, add),
      memoryTabs("memories"),
      query,
      filters,
      h("div", "split", list, detail),
    ),
    load,
    refresh: (events) => touches(events, "memory") && load(),
  };
}

/** @param {State} state @param {number} count @param {AbortSignal} signal */
async function search(state, count, signal) {
  const params = /** @type {MemorySearchParams} */ ({
    query: state.q ?? "",
    cwd: state.project || null,
    kinds: state.kind ? [state.kind] : null,
    statuses: state.status ? STATUSES.slice(state.status === "retired" ? 1 : 0) : null,
    as_of: format.endOf(state.day ?? ""),
  });
  /** @type {Memory[]} */
  const memories = [];
  let more = true;
  while (more && memories.length < count) {
    const range = { offset: memories.length, limit: count - memories.length };
    const page = await call("memory.search", { ...params, ...range }, signal);
    memories.push(...page.hits);
    more = page.next_offset !== null;
  }
  return { memories, more };
}

/** @param {InForce} standing @param {State} state */
function fullness({ rules_chars: used, max_rules_chars: room, warnings = [] }, state) {
  if (state.day) return h("span", "badge warn", "As it stood at the end of that day");
  const label = state.project ? "Rules here" : "Global rules";
  return [
    h("span", {}, `${label}: ${format.number(used)} of ${format.counted(room, "character")}`),
    meter(used, room, label, used > room * NEARLY_FULL ? "warn" : ""),
    ...warnings.map((warning) => h("div", "notice warn", warning)),
  ];
}

/** @param {State} state */
function nothing(state) {
  const start = "Agents save what they learn as they work. Press `n` to add something yourself.";
  return ["q", "project", "kind", "status", "day"].some((name) => state[name])
    ? empty("memories", "No memory matches", "Try other words, or fewer filters.")
    : empty("memories", "No memories yet", start);
}
