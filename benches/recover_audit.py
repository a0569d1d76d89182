#!/usr/bin/env python3
"""Measure how often `air recover` is wrong on a real history.

Wherever a call saw a whole file, this asks air for the file as it was just before, and compares the two. A copy that differs
only in CRLF or in its last blank lines counts as the same, as most agents hide those.
"""

import argparse
import difflib
import json
import sqlite3
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

# A call's own sighting would answer the question, so only a call that shares its time with no other on that file will do.
SIGHTINGS = """
    SELECT id, ts, operation, path FROM file_operations o
    WHERE outcome = 'ok' AND bytes_before > 0 AND EXISTS (SELECT 1 FROM file_operations WHERE path = o.path AND ts < o.ts)
        AND (SELECT count(*) FROM file_operations WHERE path = o.path AND ts = o.ts) = 1"""


def recover(air: list[str], path: str, at: str) -> tuple[str, str | None, list[str]]:
    """The state of the file, the time of the copy, and its lines."""
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([*air, "recover", path, "--at", at, "--to", folder, "--json", "--no-refresh"], capture_output=True, check=False)
        for file in json.loads(done.stdout).get("files", []):
            if file["path"] == path and file["written_to"]:
                return file["state"], file["as_of"], Path(file["written_to"]).read_text(errors="replace").rstrip().splitlines()
    return "unknown", None, []


def compare(air: list[str], call: str, time: str, operation: str, path: str) -> tuple[str, list[str]]:
    """The state that air gives the file before the call, and how the file that the call saw differs."""
    just_before = (datetime.fromisoformat(time) - timedelta(milliseconds=1)).isoformat()
    # Before a call that changes a file, air counts what that very call saw.
    asked, answered = (call, time) if operation == "read" else (just_before, call)
    state, as_of, copy = recover(air, path, asked)
    if state in ("partial", "unknown"):
        return state, []
    # With nothing sure from before, air offers what this very call saw, which could never differ from itself.
    if as_of and datetime.fromisoformat(as_of) >= datetime.fromisoformat(time):
        return "no sure copy from before", []
    seen_state, _, seen = recover(air, path, answered)
    if seen_state != "exact":
        return "not compared", []
    return state, list(difflib.unified_diff(copy, seen, path, call, lineterm="", n=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("air")
    parser.add_argument("database", type=Path)
    parser.add_argument("-v", action="store_true", help="print each wrong `exact`")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="check only every Nth sighting")
    args = parser.parse_args()
    air = [args.air, "--db", str(args.database)]
    rows = sqlite3.connect(f"{args.database.resolve().as_uri()}?mode=ro", uri=True).execute(SIGHTINGS).fetchall()
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda row: compare(air, *row), rows[:: args.every]))
    differing = Counter(state for state, difference in results if difference)
    if args.v:
        for state, difference in results:
            if state == "exact" and difference:
                print("\n".join(difference[:12]))
    for state, count in sorted(Counter(state for state, _ in results).items()):
        is_whole = state in ("exact", "replayed", "stale")
        print(f"{state}: {count}" + (f", of which {differing[state]} differ ({differing[state] / count:.1%})" if is_whole else ""))


if __name__ == "__main__":
    main()
