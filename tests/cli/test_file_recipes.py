"""The manual's recipes for large logs and office files work as they are printed."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from chatlab_tui.app.lab import Lab
from tests.support.documents import xlsx
from tests.support.fake_vendors import MODELS, Answer, Fail
from tests.support.fake_vendors.script import Call
from tests.support.terminal import CHATLAB, chatlab

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[2] / "docs/files.md"
ERROR = "ERROR payment 77413 failed: disk full"
MAX_MEMORY_BYTES = 300_000_000
# Runs a shell's command, and then prints the most memory that any one of its processes held.
MEASURING = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1], shell=True, stdin=subprocess.DEVNULL).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status)
"""


def recipes(word):
    lines = MANUAL.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if word in line and "chatlab ask" in line and "`" not in line]


def measured(command):
    done = subprocess.run([sys.executable, "-c", MEASURING, command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    output, _, memory = done.stdout.rstrip().rpartition("\n")
    return output, int(memory)


@pytest.fixture(autouse=True)
def installed(fake, monkeypatch):
    fake.write_config(default_model=MODELS["openai"])
    monkeypatch.setenv("PATH", f"{Path(CHATLAB).parent}{os.pathsep}{os.environ['PATH']}")


def investigator(request):
    if request.results:
        return request.results[-1]
    name = "stdin" if "File stdin" in request.messages[0][1] else "app.log"
    return Answer([Call("search_attachment", {"file": name, "text": "error"})])


@pytest.mark.parametrize("way", [0, 1], ids=["by name", "through a pipe"])
def test_the_one_error_in_a_log_of_50_mb_is_found_in_little_memory(fake, way):
    half = b"".join(b"2026-03-01 12:00:00 INFO request %07d was served\r\n" % n for n in range(480_000))
    Path("app.log").write_bytes("started 🚀\n".encode() + half + f"{ERROR}\n".encode() + b"caf\xe9\n" + half)
    assert Path("app.log").stat().st_size > 50_000_000
    fake.answer = investigator
    output, memory = measured(recipes("app.log")[way])
    assert output == f"480002: {ERROR}"
    assert memory < MAX_MEMORY_BYTES
    assert ERROR not in str(fake.requests[0].messages)

    conversation = Lab().library.open(None).id
    exported, memory = measured(f"chatlab export {conversation} --format {('md', 'html')[way]}")
    assert "The middle of this large file is left out" in exported and memory < MAX_MEMORY_BYTES


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_an_invoice_in_a_workbook_becomes_json_for_jq(fake):
    shell_page = MANUAL.with_name("shell.md").read_text(encoding="utf-8")
    Path("invoice.schema.json").write_text(re.search(r"```json\n(.*?)```", shell_page, re.DOTALL)[1])
    Path("invoice.xlsx").write_bytes(xlsx(Invoice=[["Supplier", "Acme"], ["Total", 1234.5]]))

    def clerk(request):
        cells = dict(re.findall(r"^(\w+),(.*)$", request.messages[-1][1], re.MULTILINE))
        return json.dumps({"supplier": cells["Supplier"], "total": float(cells["Total"])})

    fake.answer = clerk
    assert measured(recipes("invoice.xlsx")[0])[0] == "1234.5"


def test_a_model_with_no_tools_gives_an_incomplete_result(fake):
    Path("app.log").write_bytes(b"INFO caf\xe9\n" + b"INFO fine\n" * 300_000)
    fake.answer = lambda request: Fail(400, "tiny does not support tools") if request.tools else "No errors."
    done = chatlab("ask", "Any errors?", "-f", "app.log", "-m", "lab/tiny")
    assert (done.returncode, done.stdout) == (1, "No errors.\n")
    assert done.stderr.count("saw only the start and end") == 1
    assert "app.log: replaced 1 byte" in done.stderr
