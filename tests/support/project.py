"""An agent's view of a daemon from within one folder."""

from tests.support.samples import record, texts


class Project:
    def __init__(self, daemon, folder):
        self.daemon = daemon
        self.cwd = str(folder)

    def session(self, name):
        """A session id that no other project uses."""
        return f"{self.cwd}#{name}"

    def open(self, name, **params):
        self.daemon("session.open", session=self.session(name), cwd=self.cwd, **params)
        return self.session(name)

    def record(self, name, *said, **opening):
        record(self.daemon, self.session(name), *said, cwd=self.cwd, **opening)
        return self.session(name)

    def add(self, content, **params):
        return self.daemon("memory.add", content=content, cwd=self.cwd, **params)["id"]

    def search(self, query="", **params):
        return texts(self.daemon("memory.search", query=query, cwd=self.cwd, **params))

    def hits(self, query, **params):
        self.daemon.settle()
        return self.daemon("recall", query=query, cwd=self.cwd, **params)["hits"]

    def recall(self, query, **params):
        return [hit["text"] for hit in self.hits(query, **params)]

    def rules(self, **params):
        standing = self.daemon("memory.standing", cwd=self.cwd, **params)
        return [rule["content"] for rule in standing["rules"]]
