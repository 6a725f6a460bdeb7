import json
import time

from tests.support.loopback import serving
from tests.support.samples import record
from tests.support.spaces import exchange, opened


def embeddings(request):
    # Slower than an exchange, which has to wait for it.
    time.sleep(0.1)
    texts = json.loads(request.body)["input"]
    data = [{"index": index, "embedding": [1, len(text)]} for index, text in enumerate(texts)]
    return 200, json.dumps({"data": data}).encode()


def test_what_one_machine_has_embedded_no_other_embeds_again(space):
    with serving(embeddings) as endpoint:
        laptop, server = space.machine("laptop"), space.machine("server")
        for machine in (laptop, server):
            del machine.environment["RECALLD_EMBEDDING"]
            machine.configure(
                f'[embedding]\nurl = "{endpoint.url}"\nmodel = "mock"\n[privacy]\n'
                f'allow_remote_embedding = ["{endpoint.url}"]\nlocal_providers = ["embedding"]'
            )
            machine.start().settle()
        laptop.add("Invoices round half to even")
        record(
            laptop, "s", "The job is slow", "Open [recalld:local-only]quiet[/recalld:local-only]"
        )
        space.key = laptop("sync.create", place=laptop.way)["key"]
        exchange(laptop)
        assert laptop.settle()["embedded"] == 3
        endpoint.requests.clear()
        server("sync.join", place=server.way, key=space.key)
        exchange(server)
        assert server.settle()["embedded"] == 3
        sent = [text for each in endpoint.requests for text in json.loads(each.body)["input"]]
        assert sent == ["Open [withheld for privacy]"]
        items = [json.loads(opened(space.key, space.place.get(n))) for n in space.objects("b")]
        assert [len(item["vectors"]) for item in items] == [1, 1]
