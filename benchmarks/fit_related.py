"""Fit the weights that relate a new request to earlier episodes, and cross-validate them.

It replays the histories as `benchmarks.replay` does, but on one store and without the hook. An
episode is a positive as far as it shares edited files with the asking session. That proxy favours
sweeping renames, so model-labelled pairs count too. Each row of judged_episodes.json has the start
of the asking session's id, its prompt's number, the start of the id of an entry of the episode,
and 2 for useful, 1 for related but of no use, or 0 for noise.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import apsw
import numpy as np

from benchmarks import histories, opened, replay
from benchmarks.common import print_table
from recalld.features.episodes import prompts, queries, related
from recalld.features.recall import automatic

BY_WORDS = ["likeness", "opening", "symbols", "files", "edited", "recent", "bias"]
BY_MEANING = ["meaning", *BY_WORDS]
_JUDGED = Path(__file__).with_name("judged_episodes.json")
_JUDGED_WEIGHT = 2
_WORTH = (0, 0.35, 1)
_SHRINKAGE = 0.03
# The fitted log-odds from which an episode is named. It trades reach for precision.
_CUT = -1.18


@dataclass
class Asked:
    """A prompt that starts a task. The lists have an item for each of its `matches`."""

    session: str
    number: int
    prompt: str
    related: set[str]
    matches: list[related.Match]
    cited: list[str]
    proxy: list[float]
    judged: list[int | None]


def gather(data, project):
    """The prompts, and the sessions that have a related predecessor."""
    with (
        histories.unpacked(data, project) as transcripts,
        histories.imported(transcripts, embeddings=False) as daemon,
    ):
        daemon.stop()
        sessions = list(filter(None, map(replay.read_session, transcripts)))
        return _replayed(apsw.Connection(str(daemon.home / "derived/index.db")), sessions)


def _replayed(db, sessions):
    files, numbers = (
        replay.telling_files(sessions),
        dict(db.execute("SELECT id, num FROM sessions")),
    )
    ids = {num: id for id, num in numbers.items()}
    labels = {tuple(row[:3]): row[3] for row in json.loads(_JUDGED.read_text())}
    db.execute(
        "CREATE TEMP TABLE shapes AS SELECT * FROM request_shapes; DELETE FROM request_shapes"
    )
    found, reachable = [], set()
    for index, session in enumerate(sessions):
        own, before = files[session.id], sessions[:index]
        if index >= replay.UNASKED_SESSIONS and own:
            kin = {each.id for each in before if files[each.id] & own}
            reachable |= {session.id} if kin else set()
            visible = [numbers[each.id] for each in before if each.id in numbers]
            for number, prompt in enumerate(session.prompts[: replay.PROMPTS_PER_SESSION]):
                request = queries.without_templates(db, prompts.typed(prompt))
                if prompts.kind(request) is not prompts.Kind.TASK:
                    continue
                matches = [
                    each.with_meaning(
                        _cosine(request[: automatic.EMBEDDED_CHARS], each.summary.gist)
                    )
                    for each in related.find(db, request, visible)
                ]
                cited = [ids[each.episode.session] for each in matches]
                proxy = [
                    (id in kin) / 2 + _edited_one(each.episode, own) / 2
                    for id, each in zip(cited, matches, strict=True)
                ]
                judged = [_label(db, labels, session.id, number, each.episode) for each in matches]
                found.append(Asked(session.id, number, request, kin, matches, cited, proxy, judged))
        db.execute(
            "INSERT OR IGNORE INTO request_shapes SELECT * FROM shapes"
            " WHERE entry IN (SELECT entry FROM members WHERE session = ?)",
            (numbers.get(session.id),),
        )
    return found, reachable


def _direction(text):
    vector = np.array(opened.vector_of(text), float)
    return vector / np.linalg.norm(vector)


def _cosine(one, other):
    return _direction(one) @ _direction(other)


def _edited_one(episode, paths):
    return any(path.endswith(own) for own in episode.outline.files for path in paths)


def _label(db, labels, session, number, episode):
    query = """
        SELECT m.id FROM episodes e JOIN members m ON m.session = e.session
        WHERE e.session = ? AND e.first = ? AND m.position BETWEEN e.first AND e.last
    """
    entries = db.execute(query, (episode.session, episode.first))
    keys = ((session[:8], number, id[:8]) for (id,) in entries)
    return next((labels[key] for key in keys if key in labels), None)


def fit(projects, names):
    """Logistic regression. The proxy's rows get a bias of their own."""
    rows, judged = [], []
    for found, _ in projects:
        own = [
            ([*map(match.features.get, names), 1], proxy)
            for each in found
            for match, proxy in zip(each.matches, each.proxy, strict=True)
        ]
        # The largest project must not decide alone.
        rows += [(*row, len(own) ** -0.5) for row in own]
        judged += [
            ([*map(match.features.get, names), 0], _WORTH[label])
            for each in found
            for match, label in zip(each.matches, each.judged, strict=True)
            if label is not None
        ]
    share = _JUDGED_WEIGHT * sum(row[2] for row in rows) / len(judged)
    x, y, w = map(np.array, zip(*rows, *((*row, share) for row in judged), strict=True))
    w /= w.sum()
    penalty = np.diag(_SHRINKAGE * np.append(x.var(axis=0)[:-1], 0) + 1e-9)
    weights = np.zeros(x.shape[1])
    for _ in range(10):
        chance = 1 / (1 + np.exp(-x @ weights))
        curvature = (x.T * (w * chance * (1 - chance))) @ x + penalty
        weights += np.linalg.solve(curvature, x.T @ (w * (y - chance)) - penalty @ weights)
    return dict(zip(names, weights.round(2).tolist(), strict=False))


def play(found, by_words, weights):
    """Each prompt with the indexes of the matches that it is given."""
    named = {}
    for each in found:
        first, given = each.session not in named, named.setdefault(each.session, set())
        pairs = zip(each.matches, each.cited, strict=True)
        usable = automatic.shortlist([match for match, id in pairs if id not in given], by_words)
        chosen = automatic.choose(usable, weights, first=first)
        indexes = list(map(each.matches.index, chosen))[: automatic.EPISODES_A_SESSION - len(given)]
        given.update(each.cited[index] for index in indexes)
        yield each, indexes


def figures(played, reachable):
    """An injection counts as its best labelled episode."""
    hits = [(each, each.cited[index] in each.related) for each, given in played for index in given]
    reached = {each.session for each, right in hits if right}
    labels = ({each.judged[index] for index in given} - {None} for each, given in played)
    best = [max(each) for each in labels if each]
    return [
        sum(right for _, right in hits) / max(len(hits), 1),
        len(reached) / len(reachable),
        *(best.count(label) / max(len(best), 1) for label in (2, 0)),
    ]


def tables(projects):
    fitted = (fit(projects, names) for names in (BY_WORDS, BY_MEANING))
    return [weights | {"bias": round(weights["bias"] - _CUT, 2)} for weights in fitted]


def report(projects):
    held_out = {
        name: tables([each for other, each in projects.items() if other != name])
        for name in projects
    }
    everyone = set().union(*(reachable for _, reachable in projects.values()))
    for column, way in enumerate(("without", "with")):
        rows, pooled = [], []
        for name, (found, reachable) in projects.items():
            played = list(play(found, held_out[name][0], held_out[name][column]))
            rows.append([name, *figures(played, reachable)])
            pooled += played
        print_table(
            f"Related episodes {way} embeddings, with weights from the other projects",
            ["project", "precision", "reach", "useful", "noise"],
            [*rows, ["all", *figures(pooled, everyone)]],
        )
    print("BY_WORDS = {}\nBY_MEANING = {}".format(*tables(list(projects.values()))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit_related", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with histories/")
    data = parser.parse_args().data
    report({project: gather(data, project) for project in histories.projects(data)})
