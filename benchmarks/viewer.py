"""How long the viewer keeps its user waiting in a large store: `python -m benchmarks.viewer`."""

from benchmarks import corpus
from benchmarks.common import default_daemon, percentile, print_table
from tests.support.viewer import chromium, serving

ENTRIES = 100_000
LONG_SESSION_ENTRIES = 20_000
RUNS = 20
_OPEN_WORK = "[aria-label='Still open']"

# Milliseconds from going to an address, or typing there, until `shown` has been painted.
# What loads `later` is awaited untimed, or it would slow the next run.
_WAIT = """async ([address, typed, shown, later = shown]) => {
  const frame = () => new Promise(requestAnimationFrame);
  const go = (hash) => new Promise((done) => {
    addEventListener("hashchange", done, { once: true });
    location.hash = hash;
  });
  let start = performance.now();
  await go(`${address}&run=${start}`);
  if (typed) {
    while (!document.querySelector(".results .row")) await frame();
    const field = document.querySelector("[type=search]");
    field.value = typed;
    start = performance.now();
    field.dispatchEvent(new Event("input"));
  }
  while (!document.querySelector(shown)) await frame();
  await frame();
  const waited = performance.now() - start;
  while (!document.querySelector(later)) await frame();
  return waited;
}"""


def report():
    with default_daemon(embeddings=False) as daemon:
        # Drawing them from a fresh import would go on in the background for minutes.
        daemon.configure("[observations]\nenabled = false")
        folder = corpus.write(daemon.root / "usual", ENTRIES - LONG_SESSION_ENTRIES)
        long = corpus.write(daemon.root / "long", *[LONG_SESSION_ENTRIES] * 2, first=ENTRIES)
        importer = daemon.connect()
        importer.socket.settimeout(None)
        importer("session.import", paths=[str(folder), str(long)])
        for text in corpus.questions(1000):
            daemon("memory.add", content=text)
        stored = daemon.settle(600)["entries"]
        with serving(daemon) as url, chromium(daemon.user_home) as browser:
            page = browser.new_page()
            page.goto(f"{url}#/search")
            page.locator(".row").first.wait_for()
            rows = []
            for name, steps in _cases(daemon).items():
                waits = [page.evaluate(_WAIT, step) for step in steps]
                rows.append((name, round(percentile(waits, 0.5)), round(max(waits))))
    print_table(f"The viewer with {stored:,} entries, in ms", ("", "median", "slowest"), rows)


def _cases(daemon):
    session = f"s{ENTRIES}"
    turns = [
        daemon("session.read", session=session, offset=offset, limit=1)["entries"][0]["id"]
        for offset in range(0, LONG_SESSION_ENTRIES, LONG_SESSION_ENTRIES // RUNS)
    ]
    asked, answer = list(corpus.questions(RUNS)), ".hit, .empty"
    narrowed = "#/search?project=/srv/project3&harness=pi&from=2025-06-01&to=2025-06-30"
    return {
        "Last key to results": [("#/search?", query, answer) for query in asked],
        "The same, filtered": [(narrowed, query, answer) for query in asked],
        "The same, no match": [("#/search?", "zqxjk", answer)] * RUNS,
        "Recent sessions": [("#/search?", "", ".row")] * RUNS,
        "A turn of a long session": [
            (f"#/session?id={session}&entry={turn}", "", ".turn") for turn in turns
        ],
        "Home's episodes": [("#/home?", "", ".episode", _OPEN_WORK)] * RUNS,
        "Home's open work": [("#/home?", "", _OPEN_WORK)] * RUNS,
        "Memories": [("#/memories?", "", ".row")] * RUNS,
        "Live": [("#/live?", "", ".tile")] * RUNS,
    }


if __name__ == "__main__":
    report()
