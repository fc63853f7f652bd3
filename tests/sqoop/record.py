"""Runs the real Sqoop on tables.sql, and stores what it writes in cases.json and files/.

Run it after changing a table or a case: tests/servers.sh python tests/sqoop/record.py
"""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SERVERS = str(HERE.parent / "servers.sh")
DATABASE = "sqoop_recording"


def client(*arguments, stdin=None):
    command = [SERVERS, "client", "mysql", "--default-character-set=utf8mb4", "-N", *arguments]
    return subprocess.run(command, stdin=stdin, check=True, capture_output=True, text=True).stdout


def record(case, scratch):
    words = shlex.split(case["command"])
    words += ["--connect", f"jdbc:mysql://127.0.0.1:23306/{DATABASE}", "--username", "root"]
    target = scratch / "out"
    if words[0] == "import":
        words += ["--target-dir", str(target), "-m", "1"]
    if "--table" in words and not {"--columns", "--direct"} & set(words):
        # On MySQL 8, Sqoop otherwise sorts the columns by name.
        columns = client(DATABASE, "-e", f"SHOW COLUMNS FROM {words[words.index('--table') + 1]}")
        words += ["--columns", ",".join(line.split("\t")[0] for line in columns.splitlines())]
    environment = {**os.environ, "TZ": "UTC"}
    run = subprocess.run([SERVERS, "sqoop", *words], cwd=scratch, env=environment, capture_output=True, check=False)
    if run.returncode:
        raise SystemExit(f"{case['command']}\n{run.stderr.decode()[-2000:]}")
    if "files" in case:
        shutil.rmtree(HERE / case["files"], ignore_errors=True)
        shutil.copytree(target, HERE / case["files"], ignore=shutil.ignore_patterns("*.crc", ".signals", ".metadata"))
    else:
        case["output"] = ((target / "part-m-00000").read_bytes() if target.exists() else run.stdout).decode()


def main():
    subprocess.run([SERVERS, "start", "mysql"], check=True)
    client("-e", f"DROP DATABASE IF EXISTS {DATABASE}; CREATE DATABASE {DATABASE}")
    with (HERE / "tables.sql").open() as tables:
        client(DATABASE, stdin=tables)
    cases = json.loads((HERE / "cases.json").read_text())
    for case in cases:
        with tempfile.TemporaryDirectory() as scratch:
            record(case, Path(scratch))
    lines = ",\n".join(json.dumps(case, ensure_ascii=False) for case in cases)
    (HERE / "cases.json").write_text(f"[\n{lines}\n]\n")
    client("-e", f"DROP DATABASE {DATABASE}")


main()
