"""A stand-in for Hindsight that can be made to fail. test_contract.py holds it to the real one."""

import json
import re
import threading
import uuid
from contextlib import contextmanager
from urllib.parse import unquote

from recalld.core.text.tokens import encoding_named
from tests.support import loopback

KEY = "a-key-for-tests"


class StandIn:
    """`interfere(request)` may answer in its place. Operations stay pending while `holding`.

    One whose text has the `poison` fails. Recall returns all that its tags allow.
    """

    key = KEY

    def __init__(self):
        self.banks, self.operations = {}, {}
        self.interfere, self.holding, self.poison = None, False, None
        # A later one may get the same port, and must not pass for the same bank.
        self.root = f"/{uuid.uuid4().hex}"
        self._lock = threading.Lock()

    def dump(self):
        with self._lock:
            return json.dumps([self.banks, self.operations], ensure_ascii=False)

    def answer(self, request):
        if self.interfere and (answer := self.interfere(request)):
            return answer
        with self._lock:
            status, body = self._route(request)
        return status, json.dumps(body).encode()

    def _route(self, request):
        path = re.fullmatch(rf"{self.root}/v1/default/banks/([^/]+)/([^?]+).*", request.path)
        if not path:
            return 404, {"detail": "Not Found"}
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return 401, {"detail": "Authentication failed: Invalid API key"}
        self._work()
        bank, body = unquote(path[1]), json.loads(request.body or "{}")
        match request.command, *path[2].split("/"):
            case "POST", "memories":
                return self._retain(bank, body)
            case "POST", "memories", "recall":
                return self._recall(bank, body)
            case "GET", "operations", id:
                known = self.operations.get(id, {"status": "not_found"})
                children = [{"operation_id": each} for each in known.get("children", ())]
                return 200, {"status": known["status"], "child_operations": children or None}
            case "DELETE", "operations", id, "delete":
                gone = self.operations.pop(id, None)
                return (200, {}) if gone else (404, {"detail": f"Operation {id} not found"})
            case "DELETE", "documents", id:
                gone = self.banks.get(bank, {}).pop(id, None)
                return (200, {}) if gone else (404, {"detail": "Document not found"})
        return 404, {"detail": "Not Found"}

    def _retain(self, bank, body):
        id, child = body["operation_id"], str(uuid.uuid4())
        if id not in self.operations:
            self.banks.setdefault(bank, {})
            self.operations[id] = {"status": "pending", "children": [child]}
            self.operations[child] = {"status": "pending", "work": [id, bank, *body["items"]]}
        return 200, {"operation_id": id}

    def _work(self):
        for child in () if self.holding else self.operations.values():
            if child["status"] == "pending" and "work" in child:
                parent, bank, item = child["work"]
                failed = self.poison and self.poison in item["content"]
                if not failed:
                    self.banks[bank][item["document_id"]] = {**item, "id": str(uuid.uuid4())}
                status = "failed" if failed else "completed"
                child["status"] = self.operations[parent]["status"] = status

    def _recall(self, bank, body):
        if len(encoding_named("cl100k_base_offline").encode_ordinary(body["query"])) > 500:
            return 400, {"detail": "Query too long"}
        if bank not in self.banks:
            return 404, {"detail": f"Bank '{bank}' not found"}
        results = [
            {
                "id": item["id"],
                "text": item["content"],
                "mentioned_at": item["timestamp"],
                "metadata": item["metadata"],
                "tags": item["tags"],
            }
            for item in self.banks[bank].values()
            if all(_holds(group, set(item["tags"])) for group in body["tag_groups"])
        ]
        return 200, {"results": results}


def _holds(group, held):
    if "not" in group:
        return not _holds(group["not"], held)
    if "tags" not in group:
        ((name, inner),) = group.items()
        return (all if name == "and" else any)(_holds(each, held) for each in inner)
    match, wanted = group.get("match", "any_strict"), set(group["tags"])
    if not held:
        return not match.endswith("_strict")
    return bool(wanted & held) if match.startswith("any") else wanted <= held


@contextmanager
def running():
    stand_in = StandIn()
    with loopback.serving(stand_in.answer) as server:
        stand_in.url, stand_in.requests = server.url + stand_in.root, server.requests
        yield stand_in
