"""Writes the TypeScript and Go clients' types from schema.json: `python -m protocol.generate`."""

import json
from pathlib import Path

from protocol.generate import go, typescript
from protocol.generate.model import read

ROOT = Path(__file__).parents[2]


def sources() -> dict[Path, str]:
    protocol = read(json.loads((ROOT / "protocol/schema.json").read_text()))
    return {
        ROOT / "clients/typescript/src/protocol.ts": typescript.render(protocol),
        ROOT / "clients/go/protocol.go": go.render(protocol),
    }
