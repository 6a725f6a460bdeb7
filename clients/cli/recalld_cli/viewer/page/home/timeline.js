// Episodes under their day and project.

/** @import { Episode } from "recalld-protocol" */
/** @import { Child } from "../lib/dom.js" */
import { fileLink, nameOf, sentence } from "../file/paths.js";
import { dayAfter } from "../lib/bars.js";
import { projectName, projectRoot } from "../lib/catalog.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { badge, button, meta } from "../lib/parts.js";
import { jot, noted } from "../lib/place.js";
import { href } from "../lib/route.js";

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const FILES_SHOWN = 4;
const COMMITS_SHOWN = 3;

/** `unnamed` counts further files.
 * @typedef {Episode & {labels?: string[], unnamed?: number}} Shown */

/** The browser's day, as a date field writes it. @param {string | number} at */
export function dayOf(at) {
  const moment = new Date(at);
  moment.setUTCMinutes(moment.getUTCMinutes() - moment.getTimezoneOffset());
  return moment.toISOString().slice(0, 10);
}

/** @param {Shown[]} episodes Newest first. */
export function timeline(episodes) {
  return [...Map.groupBy(episodes, (each) => dayOf(each.at))].map(([day, all]) => {
    const projects = [...Map.groupBy(all, (each) => each.project)].map(([project, own]) =>
      h("div", "rows", h("h3", {}, projectName(project) ?? "No project"), own.map(row)),
    );
    return h("section", "date", h("h2", {}, dayName(day)), projects);
  });
}

/** @param {string} day */
function dayName(day) {
  const today = dayOf(Date.now());
  if (day === today) return "Today";
  return day === dayAfter(today, -1) ? "Yesterday" : DAY.format(new Date(`${day}T00:00`));
}

/** @param {Shown} episode */
function row({ session, entry, at, request, conclusion, commits, files, ...about }) {
  const root = projectRoot(about.project);
  const link = href("session", { id: session, entry });
  const title = (request || commits[0] || "Work without a request").replaceAll("`", "");
  const made = commits.map((subject) => h("div", "commit", icon("commit"), subject));
  const edited = files.map((path) => fileLink(path, root, nameOf(path)));
  const others = about.unnamed ? [h("span", "note", `and ${about.unnamed} more`)] : [];
  return h(
    "article",
    "episode",
    h("time", { datetime: at }, CLOCK.format(new Date(at))),
    h("a", { class: "request", href: link, "data-row": true }, title),
    conclusion && h("p", "conclusion", sentence(conclusion, root)),
    some("commits", made, COMMITS_SHOWN, link),
    some("files", [...edited, ...others], FILES_SHOWN, link),
    meta(
      about.harness,
      about.branch,
      (about.labels ?? []).map((label) => badge(label, "warn")),
    ),
  );
}

/** @param {string} kind @param {Child[]} items @param {number} count @param {string} key */
function some(kind, items, count, key) {
  const element = h("div", kind);
  const expand = () => {
    jot(`${kind} ${key}`, true);
    fill(element, items);
  };
  const rest = button(`${items.length - count} more`, expand, { class: "link" });
  const whole = noted(`${kind} ${key}`, items.length <= count + 1);
  fill(element, whole ? items : [...items.slice(0, count), rest]);
  return items.length > 0 && element;
}
