"""Performs the steps of one case; protocol/conformance/README.md defines them."""

import json
import time
import uuid

from recalld_protocol.paths import Paths, daemon_pid
from tests.conformance.relay import FAULTS, Relay
from tests.conformance.values import expand, mismatch, pick
from tests.support import samples

PATIENCE_SECONDS = 20


class Run:
    def __init__(self, driver, daemon):
        self._driver, self._daemon = driver, daemon
        self._relay = Relay(daemon)
        self._variables = {"unique": f"u{uuid.uuid4().hex[:8]}", "folder": str(self._relay.home)}
        self._clients = set()
        self._running = {}

    def perform(self, step):
        """A step's first key is its action."""
        action = next(iter(step))
        for n in range(step.get("times", 1)):
            expanded = expand(step, {**self._variables, "n": n})
            getattr(self, f"_{action}")(expanded[action], expanded)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._relay.close()
        for client in self._clients:
            self._driver("close", client=client)
        if self._daemon.process.poll() is not None:
            self._start_daemon()

    def _connect(self, options, step):
        name = step.get("client", "main")
        home = {} if options.get("direct") else {"home": str(self._relay.home)}
        settings = {"autostart": False, "timeout_ms": PATIENCE_SECONDS * 1000, **options}
        self._driver("connect", client=name, **home, **settings)
        self._clients.add(name)

    def _client(self, step):
        name = step.get("client", "main")
        if name not in self._clients:
            self._connect({}, step)
        return name

    def _close(self, name, step):
        self._driver("close", client=name)
        self._clients.remove(name)

    def _call(self, method, step):
        def send():
            params = step.get("params", {})
            return self._driver.send(
                "call", client=self._client(step), method=method, params=params
            )

        self._request(send, step)

    def _request(self, send, step):
        if "as" in step:
            self._running[step["as"]] = send()
        else:
            self._check(lambda: self._driver.reply(send()), step)

    def _await(self, name, step):
        self._check(lambda: self._driver.reply(self._running.pop(name)), step)

    def _cancel(self, name, step):
        self._driver("cancel", client=self._client(step), target=self._running[name])

    def _subscribe(self, options, step):
        self._driver("subscribe", client=self._client(step), **options)

    def _next(self, _, step):
        self._request(lambda: self._driver.send("next", client=self._client(step)), step)

    def _commits(self, span, step):
        def following():
            return self._driver("next", client=self._client(step))["seq"]

        first = following()
        assert span["after"] <= first - 1 <= span.get("or_up_to", span["after"]) < span["through"]
        expected = list(range(first + 1, span["through"] + 1))
        assert [following() for _ in expected] == expected

    def _sent(self, method, step):
        def sent():
            return [each["params"] for each in self._relay.requests if each["method"] == method]

        self._check(lambda: {"result": sent()}, step)

    def _fault(self, fault, step):
        assert fault in FAULTS
        self._relay.fault = fault

    def _cut(self, _, step):
        self._relay.cut()

    def _transcript(self, name, step):
        records = [samples.pi_header(name), *samples.pi_chain(*step["messages"], prefix=name)]
        samples.write(self._relay.home / f"{name}.jsonl", records)

    def _server(self, change, step):
        if change == "start":
            self._start_daemon()
            self._relay.listen()
        else:
            self._relay.stop_listening()
            {"stop": self._daemon.stop, "kill": self._daemon.kill}[change]()

    def _start_daemon(self):
        if daemon_pid(Paths(self._daemon.home)):
            self._daemon.recall("stop")
        self._daemon.start()

    def _check(self, ask, step):
        deadline = time.monotonic() + (PATIENCE_SECONDS if step.get("eventually") else 0)
        expected = {key: step[key] for key in ("result", "progress") if key in step}
        while problem := mismatch(reply := ask(), {"error": step.get("error"), **expected}):
            assert time.monotonic() < deadline, f"{problem}\nin {json.dumps(step):.400}"
            time.sleep(0.01)
        for name, path in step.get("capture", {}).items():
            self._variables[name] = pick(reply["result"], path)
