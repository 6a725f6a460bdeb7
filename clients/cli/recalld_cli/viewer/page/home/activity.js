// How many episodes there were on each day, by project.

/** @import { Activity } from "recalld-protocol" */
import { bars, dayAfter, shortDay, sum, swatch } from "../lib/bars.js";
import { projectName } from "../lib/catalog.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card } from "../lib/parts.js";
import { dayOf } from "./timeline.js";

const PROJECTS_MAX = 7;
const DAYS_MIN = 28;

/** @param {Activity[]} activity Oldest first, and not empty.
 * @param {string | null | undefined} chosen @param {(day: string) => unknown} choose */
export function activityCard(activity, chosen, choose) {
  const busiest = [...Map.groupBy(activity, (each) => each.project)].sort(
    ([, one], [, other]) => episodesIn(other) - episodesIn(one),
  );
  const others = busiest.slice(PROJECTS_MAX).flatMap(([, own]) => own);
  const series = busiest.slice(0, PROJECTS_MAX).map(([project, own], colour) => ({
    name: projectName(project) ?? "No project",
    colour,
    amounts: byDay(own),
  }));
  if (others.length) series.push({ name: "Others", colour: PROJECTS_MAX, amounts: byDay(others) });

  const days = [...byDay(activity).keys()];
  const [first = "", last = ""] = [days[0], days.at(-1)];
  const [start = first] = [first, dayAfter(last, 1 - DAYS_MIN)].sort();
  const legend = series.map((each) =>
    h("span", {}, swatch(each), `${each.name} ${format.number(sum(each.amounts.values()))}`),
  );
  const amount = `${format.counted(episodesIn(activity), "episode")} on ${format.counted(days.length, "day")}`;
  return card(
    "Activity",
    bars(series, start, last, { unit: "episode", chosen, choose }),
    h("div", "legend", legend, h("span", "total", `${amount} since ${shortDay(first)}`)),
  );
}

/** @param {Activity[]} activity */
const episodesIn = (activity) => sum(activity.map((each) => each.episodes));

/** @param {Activity[]} activity */
function byDay(activity) {
  const days = Map.groupBy(activity, (each) => dayOf(each.at));
  return new Map([...days].map(([day, own]) => [day, episodesIn(own)]));
}
