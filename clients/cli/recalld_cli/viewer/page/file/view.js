/** @import { FileHistory, Hit } from "recalld-protocol" */
/** @import { Shown } from "../home/timeline.js" */
/** @import { State, View } from "../lib/route.js" */
import { timeline } from "../home/timeline.js";
import { call, latest } from "../lib/api.js";
import { projectOptions } from "../lib/catalog.js";
import { controls } from "../lib/controls.js";
import { h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { empty, heading, LISTED_MAX, note, paging, problem } from "../lib/parts.js";
import { touches } from "../lib/route.js";
import { fileLink } from "./paths.js";

const PAGE = 15;
const NAMES_MAX = 12;
// As compilers, editors and links write a line, with a column or a last line after it.
const PLACE = /^(.*?)(?:(?::|#L)([1-9]\d{0,8})(?:[:-]L?\d+)?:?)?$/s;
const ADVICE =
  "Type a file or a folder, or the end of its path. `totals.py:12` asks about one line.";

/** @param {State} state @returns {View} */
export function fileView(state) {
  const story = h("div", "timeline");
  const shown = paging("episodes", PAGE, () => load());

  const load = latest(
    async (signal) => {
      const [, path, line] = PLACE.exec(state.q?.trim() ?? "") ?? [];
      if (!path) return update(story, null, () => empty("file", "Which file?", ADVICE));
      const cwd = state.project || null;
      const asked = { path, line: Number(line) || null, cwd, limit: shown.count() };
      story.ariaBusy = "true";
      const found = await call("why", asked, signal);
      story.ariaBusy = "false";
      update(story, [asked, found], () => [
        about(found, path, cwd),
        ...timeline(found.hits.map((hit) => asEpisode(hit, found.paths))),
        !found.hits.length &&
          empty("file", `No session changed it${cwd ? " in this project" : ""}`, ADVICE),
        Boolean(found.next_offset) && shown.more("Show earlier", LISTED_MAX),
      ]);
    },
    (error) => {
      story.ariaBusy = "false";
      update(story, String(error), () => problem(error));
    },
  );

  const field = controls(state, shown.restart);
  const projects = field.choice("project", "Project", projectOptions("All projects"));
  return {
    element: h(
      "div",
      "view story",
      heading("A file's story", projects),
      field.query("Path"),
      story,
    ),
    load,
    refresh: (events) => touches(events, "session.flushed") && load(),
  };
}

/** @param {FileHistory} found @param {string} path @param {string | null} project */
function about({ hits, paths, blame, next_offset, notices = [] }, path, project) {
  const count = `${next_offset ? "The last " : ""}${format.counted(hits.length, "episode")}`;
  const others = paths.filter((each) => each !== path);
  const more = others.length - NAMES_MAX;
  const links = others.slice(0, NAMES_MAX).map((each) => fileLink(each, project));
  const changed =
    blame && `${blame.hash.slice(0, 7)} on ${format.dateTime(blame.at)}: ${blame.subject}`;
  return h(
    "div",
    "about",
    hits.length > 0 && h("p", { class: "caption", role: "status" }, `${count}, newest first`),
    links.length > 0 && h("p", "note names", "This covers", links, more > 0 && `and ${more} more`),
    changed && h("p", "notice", `The line was last changed by ${changed}`),
    notices.map(note),
  );
}

/** `why` words an episode as lines that each start with a label.
 * @param {Hit} hit @param {string[]} paths All that the story covers. @returns {Shown} */
function asEpisode(hit, paths) {
  /** @param {string} label */
  const line = (label) => new RegExp(`^${label}: (.*)`, "m").exec(hit.text)?.[1] ?? "";
  const edited = paths.length > 1 ? line("Edited") : "";
  const [, named, unnamed = 0] = /^(.*?)(?: and (\d+) more)?$/.exec(edited) ?? [];
  return {
    session: hit.session ?? "",
    entry: hit.entry ?? "",
    at: hit.at,
    project: hit.project ?? null,
    harness: hit.harness ?? "",
    branch: hit.branch ?? null,
    labels: hit.labels,
    request: line("Asked"),
    conclusion: line("Result"),
    commits: line("Committed")
      .split(/; (?=[\da-f]{7} )/)
      .filter(Boolean),
    // A name may have a comma of its own.
    files: paths.filter((path) => `, ${named}, `.includes(`, ${path}, `)),
    unnamed: Number(unnamed),
  };
}
