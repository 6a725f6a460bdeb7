"""A real Hindsight server with a PostgreSQL of its own, as .ci/hindsight installs them."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx

from tests.support.daemon import DOWNLOAD_VARIABLES, eventually
from tests.support.hindsight_stand_in import KEY

INSTALLED = Path(__file__).parents[2] / ".cache/hindsight"

_START_SECONDS = 600


@contextmanager
def running():
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hindsight-")))
        database = stack.enter_context(_postgres(root))
        port = _free_port()
        settings = {
            "HOST": "127.0.0.1",
            "PORT": str(port),
            "DATABASE_URL": database,
            "LLM_PROVIDER": "none",
            "EMBEDDINGS_LOCAL_MODEL": "sentence-transformers/all-MiniLM-L6-v2",
            "RERANKER_PROVIDER": "rrf",
            # This trace keeps the texts for a day, as docs/bank.md warns.
            "LLM_TRACE_ENABLED": "false",
            "WORKER_POLL_INTERVAL_MS": "100",
            "TENANT_EXTENSION": "hindsight_api.extensions.builtin.tenant:ApiKeyTenantExtension",
            "TENANT_API_KEY": KEY,
        }
        environment = {
            "HOME": str(root),
            "PATH": "/usr/bin:/bin",
            "OMP_NUM_THREADS": "1",
            # Otherwise this library of the server's fetches a price list as it is imported.
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            **{
                name: text
                for name, text in os.environ.items()
                if name.startswith(DOWNLOAD_VARIABLES)
            },
            **{f"HINDSIGHT_API_{name}": value for name, value in settings.items()},
        }
        command, url = [INSTALLED / "venv/bin/hindsight-api"], f"http://127.0.0.1:{port}"
        with _process(command, root / "api.log", port, env=environment, cwd=root):
            httpx.get(f"{url}/health", timeout=60, trust_env=False).raise_for_status()
            yield SimpleNamespace(url=url, key=KEY, dump=lambda: _dump(database))


@contextmanager
def _postgres(root):
    programs, data, port = _programs(), root / "data", _free_port()
    data.mkdir()
    options = {"env": {"PATH": "/usr/bin:/bin"}, "cwd": root}
    if os.geteuid() == 0:
        # PostgreSQL refuses to run as root.
        nobody = pwd.getpwnam("nobody")
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        root.chmod(0o755)
        shutil.chown(data, nobody.pw_uid)
    create = [programs / "initdb", "-D", data, "-U", "test", "-A", "trust", "-E", "UTF8", "-N"]
    subprocess.run(create, check=True, stdout=subprocess.DEVNULL, **options)
    serve = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
    with _process(serve, root / "postgres.log", port, **options):
        yield f"postgresql://test@127.0.0.1:{port}/postgres"


@contextmanager
def _process(command, log, port, **options):
    with open(log, "wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)

    def listening():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(listening, _START_SECONDS)
        yield
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _programs():
    return (INSTALLED / "postgres/bin").resolve()


def _dump(database):
    command = [_programs() / "pg_dump", "--data-only", database]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
