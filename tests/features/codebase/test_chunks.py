import base64
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld.core.privacy.secrets import Redactor
from recalld.features.codebase import chunks, declarations

TYPESCRIPT = """\
import { a } from "a";
/** Rates. */
export interface Rate { cents: number }
export type Plan = "day" | "night";
@sealed
export default abstract class Tariff<T> {
  base = 1;
  @cached
  price(): number {
    return 2;
  }
}
export const round = (x: number) =>
  x;
namespace Billing {
  export function bill() {}
}
"""
SAMPLES = {
    "a.py": (
        """\
import os
LIMIT = 3

# Why.
@dataclass
class Tariff:
    base: int = 1

    @property
    async def price(self):
        def inner(): ...

def bill(): ...  # not about the next one
def refund(): ...
""",
        "- 1 1, LIMIT 2 2, Tariff 4 7, Tariff.price 9 11, bill 13 13, refund 14 14",
    ),
    "a.ts": (
        TYPESCRIPT,
        "- 1 1, Rate 2 3, Plan 4 4, Tariff 5 7, Tariff.price 8 11, round 13 14, Billing 15 15,"
        " Billing.bill 16 16",
    ),
    "a.tsx": (
        "export function Badge() {\n  return <b>it's {1}</b>;\n}\nconst Row = () => <tr />;",
        "Badge 1 3, Row 4 4",
    ),
    "a.js": (
        "class Cart {\n  #total() {}\n}\nfunction* ids() {}\ntest('x', () => {});\n",
        "Cart 1 1, Cart.total 2 2, ids 4 4, - 5 5",
    ),
    "a.go": (
        """\
package shop

// Cart holds items.
type Cart[T any] struct{}

func (c *Cart[T]) Total() int {
\treturn 0
}
const (
\tDay = iota
\tNight
)
func New() {}
""",
        "- 1 1, Cart 3 4, Cart.Total 6 8, - 9 9, Day 10 10, Night 11 11, New 13 13",
    ),
    "a.rs": (
        """\
/// A valve.
#[derive(Debug)]
pub struct Valve<T>(T);
impl<T> fmt::Display for Valve<T> {
    fn fmt(&self) {}
}
mod tests {
    #[test]
    fn opens() {}
}
""",
        "Valve 1 3, Valve 4 4, Valve.fmt 5 5, tests 7 7, tests.opens 8 9",
    ),
}


def cut(path, text):
    return chunks.cut(path, text, Redactor())


@pytest.mark.parametrize("path", SAMPLES)
def test_a_file_is_cut_at_its_declarations(path):
    text, expected = SAMPLES[path]
    found = (f"{each.symbol or '-'} {each.first} {each.last}" for each in cut(path, text))
    assert ", ".join(found) == expected


def test_other_text_and_long_declarations_get_overlapping_windows():
    body = "".join(f"    step({number})\n" for number in range(129))
    for path, symbol in (("a.txt", None), ("a.py", "long")):
        found = cut(path, f"def long():\n{body}")
        assert [(each.first, each.last) for each in found] == [(1, 60), (51, 110), (101, 130)]
        assert {each.symbol for each in found} == {symbol}


def test_a_secret_across_windows_is_redacted_and_lines_keep_their_numbers():
    rows = [base64.b64encode(random.Random(n).randbytes(48)).decode() for n in range(150)]
    marker = "PRIVATE KEY-----"
    text = "\n".join(("before", f"-----BEGIN {marker}", *rows, f"-----END {marker}", "after"))
    found = cut("notes.md", text)
    assert not any(row in each.text for row in rows for each in found)
    assert found[-1].last == 154 and found[-1].text.endswith("\nafter")


_LINES = [line for text, _ in SAMPLES.values() for line in text.split("\n")]


@given(
    st.sampled_from([*SAMPLES, "a.md"]),
    st.lists(st.sampled_from([*_LINES, "x" * 3000, "é\u2028\r\f", "a(){} b(){}"]), max_size=90),
)
def test_any_text_is_covered_by_bounded_chunks_that_quote_it(path, lines):
    covered = set()
    shown = chunks.shown_lines("\n".join(lines), Redactor())
    for chunk in cut(path, "\n".join(lines)):
        assert chunk.text == "\n".join(shown[chunk.first - 1 : chunk.last])
        assert 0 < len(chunk.text) <= chunks.WINDOW_CHARS_MAX
        covered.update(range(chunk.first, chunk.last + 1))
    assert all(n in covered for n, line in enumerate(lines, 1) if any(map(str.isalnum, line)))


@pytest.mark.parametrize(
    ("path", "sound", "broken"),
    [("a.py", "def f(): ...\n", "\\\n"), ("a.rs", "fn f() {}\n", 'r#"')],
)
def test_the_parser_gives_up_on_text_that_it_reads_over_and_over(path, sound, broken):
    assert [each.symbol for each in declarations.find(path, sound + broken * 10)] == ["f"]
    assert declarations.find(path, sound + broken * 30_000) == []
