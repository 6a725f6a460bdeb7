from tests.support.daemon import Daemon
from tests.support.samples import record


def test_the_commands_sync_and_erase_through_each_kind_of_place(place_address):
    place, environment = place_address.address, place_address.environment
    with Daemon(**environment) as laptop, Daemon(**environment) as server:
        id = laptop.start()("memory.add", content="Invoices round half to even")["id"]
        record(laptop, "older", "From before the space")
        printed = laptop.recall("sync", "create", place).stdout
        server.start().recall("sync", "join", place, input=f"\ufeff{printed.split()[-1]}\r\n")
        assert server("memory.get", id=id)["content"] == "Invoices round half to even"
        assert server("recall", query="before the space")["hits"][0]["session"] == "older"

        server("purge", memory=id)
        assert server.json("sync", "now")["undeleted"] == 0
        assert laptop("sync.now")["problems"] == []
        assert laptop.files_holding("half to even") == []
