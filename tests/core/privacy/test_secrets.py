import base64
import random
import string
import uuid

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from recalld.core.privacy.secrets import MASK, Redactor
from tests.support import fake_secrets
from tests.support.daemon import eventually
from tests.support.samples import entry, pi_chain, pi_header, texts, tool_use, write

redact = Redactor().redact
chooser = random.Random(33)


def fake(length=40, alphabet=string.ascii_letters + string.digits):
    return "".join(chooser.choices(alphabet, k=length))


def pem(rows, *, begin=True, end=True, gap="\n"):
    label = "RSA PRIVATE KEY-----"
    return gap.join([*([f"-----BEGIN {label}"] * begin), *rows, *([f"-----END {label}"] * end)])


MARKED = [
    "export SHOP_TOKEN={}",
    'AWS_SECRET_ACCESS_KEY="{}"',
    "SECRET_KEY_BASE={}",
    "STRIPE_KEY={}",
    "db.password = {}",
    "spring.datasource.password: {}",
    "aws.secret.key={}",
    '{{"apiKey": "{}"}}',
    '{{\\"client_secret\\":\\"{}\\"}}',
    "password: str = '{}'",
    "postgres://shop:{}@db.internal/shop",
    "redis://:p@{}@cache:6379",
    "https://api.example.com/v1?access_token={}&page=2",
    "Authorization: Basic {}",
    "curl -s -u admin:{} https://example.com",
    "mysql --password={}",
    "deploy --token {}",
    "the password is {}",
    "ghp_{}",
    "github_pat_{}",
    "sk-ant-api03-{}",
    "key:\\nsk-proj-{}",
    "xoxb-1234-{}",
    "sk_live_{}",
    "AIza{}",
    "SG.aaaaaaaaaaaaaaaaaaaaaa.{}",
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}",
    "token = load(password='{}')",
]
HARMLESS = [
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "id 123e4567-e89b-42d3-a456-426614174000",
    "sha256: 2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824",
    "cache_key: 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "max_tokens: 4096",
    "MAX_TOKEN_LIMIT=100000000",
    "token = get_token(request)",
    "const token = process.env.SHOP_TOKEN;",
    "password: string;",
    "if password == confirmed:",
    "connect(password=db_password)",
    "export SHOP_TOKEN=$VAULT_TOKEN",
    "PASSWORD=<your password>",
    "TOKEN_FILE=/run/secrets/shop1",
    "postgres://shop:${PASSWORD}@db/shop",
    "git@example.com:shop/api.git and http://localhost:8080/a@b",
    "the password is stored in the vault",
    "task-runner-for-the-nightly-build-2024 and sk-learn-experiments-2024",
    "-----BEGIN CERTIFICATE-----",
    "Keep it secret: nobody else needs the address",
    "It stops at a `Password:` prompt, so set `password=` first. Then run `make`.",
    "second_pass: FAILED, and --- PASS: TestLogin2 (0.01s)",
    "secret:rotation and rotate-secret:prod",
    "_SECRET_DIR_MODE = 0o700",
    "const newPassword = await ask(user, 3)",
    "user, password = parts",
    "self.password = admin_password",
    "def sign(private_key: Ed25519PrivateKey) -> bytes:",
    "token: ${{ secrets.DEPLOY_TOKEN }}",
    "password: process.env.DB_PASSWORD ?? ''",
    'assert.Contains(t, out, "password="+expectedToken)',
    "DB_PASSWORD: ***\n2026-01-05T10:00:00.1234567Z DB_HOST: db",
    "https://<token>@example.com/shop",
    "Token: '#d0d0d0'",
    'token = "test-token-123"',
    "API_KEY=your-api-key-here",
    "grep -E '(password|passwd|secret)[a-z0-9]{20,}'",
    "The token bug was fixed in commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    '{"token": null, "request": "123e4567-e89b-42d3-a456-426614174000"}',
    "token_id: 123e4567-e89b-42d3-a456-426614174000",
]


@pytest.mark.parametrize("template", MARKED)
def test_a_secret_goes_and_its_surroundings_stay(template):
    for _ in range(20):
        secret = fake()
        result = redact(f"größe before {template.format(secret)} after")
        assert secret[:12] not in result
        assert secret[-12:] not in result
        assert result.startswith("größe before ")
        assert result.endswith(" after")
        assert redact(result) == result


@pytest.mark.parametrize("text", HARMLESS)
def test_what_only_looks_random_or_names_a_secret_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize("secret", ["hunter2", "correct horse battery", "Tr0ub4dor&3(x)"])
def test_a_password_need_not_look_random(secret):
    assert redact(f'DB_PASSWORD="{secret}" ok') == 'DB_PASSWORD="[redacted]" ok'


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"end": False},
        {"begin": False},
        {"gap": "\\n"},
        {"gap": "\r\n+"},
        {"gap": "\n  12\t", "end": False},
    ],
)
def test_a_private_key_goes_even_when_cut_or_quoted(form):
    rows = [base64.b64encode(chooser.randbytes(48)).decode() for _ in range(5)]
    result = redact(f"before:\n{pem(rows, **form)} and so on")
    assert not any(row[10:30] in result for row in rows)
    assert result.endswith(" and so on")


@pytest.mark.parametrize("name", fake_secrets.LISTS)
def test_nearly_every_secret_goes_whole_in_any_syntax(name):
    redactor = Redactor()
    trials = list(fake_secrets.trials(fake_secrets.LISTS[name], random.Random(7), 2))
    missed = [
        text
        for _, _, text, span in trials
        if not fake_secrets.is_removed_whole(redactor, text, span)
    ]
    assert len(missed) <= 0.03 * len(trials), missed
    assert all(redact(text).endswith("\nAnd what came next.") for _, _, text, _ in trials)


def test_a_field_is_judged_by_its_name_and_its_value():
    field, secret = Redactor().redact_field, fake()
    assert field("--client-secret", secret) == field("apiKey", secret) == MASK
    assert field("Authorization", f"Bearer {secret}") == f"Bearer {MASK}"
    assert field("Cookie", f"theme=dark; sid={secret}") == f"theme=dark; sid={MASK}"
    assert field("commit", secret) == secret
    assert field("secret", "Read it from the vault.") == "Read it from the vault."


def test_spans_are_merged_and_count_characters():
    secret = fake()
    text = f"größe → 🔑 token={secret} ü"
    start = text.index(secret)
    assert Redactor([secret[5:15], f"{secret[-3:]} ü"]).spans(text) == [(start, len(text))]


PIECES = ["password", "token", "=", ": ", '"', " ", "\n", MASK, "red", "é", "7" * 9, fake(20)]
OWN = ["redacted", r"[a-z]{5,}", r"\[\w+\]", r"\b\d", r"^.", r"\S{12,}", r"\].", "x*", "(?s)=.*"]


@given(st.lists(st.sampled_from(PIECES)), st.lists(st.sampled_from(OWN), max_size=2))
def test_redacted_text_has_nothing_left_to_redact(pieces, patterns):
    redactor = Redactor(patterns)
    assert redactor.spans(redactor.redact("".join(pieces))) == []


def test_a_pattern_that_each_mask_feeds_takes_its_word_and_no_more():
    assert Redactor([r"\b\d"]).redact(f"call {'7' * 100_000} today") == f"call {MASK} today"


@given(st.text(), st.text())
def test_a_token_goes_whatever_surrounds_it(before, after):
    assert "Zq8" not in redact(f"{before}ghp_{'Zq8' * 12}{after}")


@pytest.mark.parametrize(
    "unit",
    [
        "token=",
        "token=a(",
        'token="',
        "-----BEGIN PRIVATE KEY-----",
        "://a:",
        "eyJ",
        "sk-",
        "curl ",
        "A",
        "key ",
        "password:\n",
        "mysql -",
        "cookie: a=b; ",
        "login( ",
        "[redacted]",
    ],
)
def test_a_long_run_of_near_misses_finishes(unit):
    """Quadratic work would take many minutes here, and trip the suite's timeout."""
    assert redact(unit * (2**17 // len(unit)) + " end").endswith((" end", "[redacted]"))


def test_no_secret_reaches_any_file_and_hashes_stay_searchable(daemon):
    secrets = [fake() for _ in range(10)]
    commit, id = fake(40, "0123456789abcdef"), str(uuid.uuid4())
    daemon(
        "memory.add",
        content=f"export SHOP_TOKEN={secrets[0]} at {commit}",
        source=f"https://a:{secrets[1]}@host",
    )
    daemon("lease.acquire", name=f"ghp_{secrets[2]}", ttl_ms=1000)
    across_a_cut = f"{'x ' * 290}sk-{secrets[3]} {id} {'y ' * 9000}"
    arguments = {"headers": [{"api_key": secrets[4]}], "argv": ["db", "--password", secrets[9]]}
    calls = tool_use("http", arguments, pem([secrets[5]]))
    daemon("session.append", session="s", entries=[entry(across_a_cut), *calls])
    transcript = write(
        daemon.root / "t.jsonl", [pi_header(), *pi_chain(f"shop.api.key = {secrets[6]}")]
    )
    daemon("session.import", paths=[str(transcript)])
    daemon("recall", query=f"{commit} TOKEN={secrets[7]}", session="other", auto=True)
    (daemon.home / "MEMORY.md").write_text(f"- use password={secrets[8]}\n- {'long ' * 1200}\n")
    eventually(lambda: list(daemon.home.glob("set-aside/*")))
    daemon.settle()
    daemon("session.flush")

    assert commit in texts(daemon("recall", query=commit))[0]
    assert id in texts(daemon("recall", query=id))[0]
    assert daemon("session.read", session="s")["entries"][0]["chars"] == len(across_a_cut)
    shown = str(daemon("session.read", session="s"))
    files = [path for path in daemon.root.rglob("*") if path.is_file() and path != transcript]
    contents = [
        zstandard.decompress(p.read_bytes()) if p.suffix == ".zst" else p.read_bytes()
        for p in files
    ]
    everything = b"".join([shown.encode(), *contents]).lower()
    assert [secret for secret in secrets if secret[8:28].lower().encode() in everything] == []
