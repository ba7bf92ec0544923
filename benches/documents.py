#!/usr/bin/env python3
"""Times reading and writing large documents, beside openpyxl and poppler.

Usage: OTTO_BIN=target/release/otto benches/documents.py. It needs pdftotext, and openpyxl in the Python that runs it.
The CPU and memory of a `read` are the chat's own; the `otto extract` rows show those of the child that converts.
"""

import datetime
import random
import sys
import tempfile
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "peers"))

from fake_model import ToolCall
from files import OTTO, FileBenchmark, print_row, summarize_measurements

ROW_COUNT = 100_000
PAGE_COUNT = 500
RUN_COUNT = 3
WORDS = [
    "task",
    "sensor",
    "pool",
    "retry",
    "warehouse",
    "partition",
    "schedule",
    "of",
    "the",
    "late",
    "upstream",
]
OPENPYXL_SCRIPT = "import openpyxl; [row for row in openpyxl.load_workbook('runs.xlsx', read_only=True).active.values]"


def generate_table(rng: random.Random) -> str:
    def generate_row(number: int) -> str:
        day = datetime.date(2020, 1, 1) + datetime.timedelta(rng.randrange(2000))
        note = " ".join(rng.choices(WORDS, k=4))
        cells = [
            number,
            f"dag_{rng.randrange(500)}",
            day,
            f"{rng.randrange(99999):05}",
            rng.randrange(900),
        ]
        return f"| {' | '.join(map(str, cells))} | {rng.random() * 1000:.2f} | {number % 7 == 0} | {note} |\n"

    header = "| id | dag | day | zip | seconds | cost | failed | note |\n" + "|---" * 8 + "|\n"
    return header + "".join(generate_row(number) for number in range(ROW_COUNT))


def generate_pdf(rng: random.Random) -> bytes:
    page_references = " ".join(f"{4 + 2 * page} 0 R" for page in range(PAGE_COUNT))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Count {PAGE_COUNT} /Kids [{page_references}] /MediaBox [0 0 612 792] >>".encode(),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for _ in range(PAGE_COUNT):
        lines = "".join(f"({' '.join(rng.choices(WORDS, k=13))}) Tj T* " for _ in range(50))
        stream = zlib.compress(f"BT /F 10 Tf 13 TL 60 730 Td {lines} ET".encode())
        resources = b"/Resources << /Font << /F 3 0 R >> >>"
        objects.append(b"<< /Type /Page /Parent 2 0 R %s /Contents %d 0 R >>" % (resources, len(objects) + 2))
        objects.append(b"<< /Filter /FlateDecode /Length %d >>\nstream\n%s\nendstream" % (len(stream), stream))
    output, xref_table = (
        bytearray(b"%PDF-1.4\n"),
        b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1),
    )
    for number, content in enumerate(objects, 1):
        xref_table += b"%010d 00000 n \n" % len(output)
        output += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    trailer = b"trailer\n<< /Root 1 0 R /Size %d >>\nstartxref\n%d\n%%%%EOF\n" % (
        len(objects) + 1,
        len(output),
    )
    return bytes(output) + xref_table + trailer


def time_reading(bench: FileBenchmark, project: Path, name: str, peer: str, command: list[str]) -> None:
    read_calls = [ToolCall("read", {"path": name, "offset": offset}) for offset in (1, 20_000)]
    first_page, later_page = zip(
        *(
            bench.time_calls(project, read_calls, "Offsets" if name.endswith("pdf") else "dag_")
            for _ in range(RUN_COUNT)
        ),
        strict=True,
    )
    print_row(f"`read` {name}, first page", summarize_measurements(first_page))
    print_row(f"`read` {name}, a later page", summarize_measurements(later_page))
    for label, program in (
        (f"`otto extract` {name}", [str(OTTO), "extract", name]),
        (peer, command),
    ):
        print_row(label, summarize_measurements([bench.time_program(project, *program) for _ in range(RUN_COUNT)]))


def main() -> None:
    rng = random.Random(1)
    print(f"A workbook of {ROW_COUNT:,} rows by 8 columns, and a PDF of {PAGE_COUNT} pages.\n")
    print("| Case | Time (ms) | CPU (ms) | Peak (MB) |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as root:
        bench = FileBenchmark(Path(root))
        project = bench.create_directory("project")
        write_call = ToolCall("write", {"path": "runs.xlsx", "content": generate_table(rng)})
        print_row("`write` runs.xlsx", bench.time_calls(project, [write_call], "runs.xlsx")[0])
        time_reading(
            bench,
            project,
            "runs.xlsx",
            "openpyxl, read-only",
            [sys.executable, "-c", OPENPYXL_SCRIPT],
        )
        (project / "manual.pdf").write_bytes(generate_pdf(rng))
        time_reading(bench, project, "manual.pdf", "pdftotext", ["pdftotext", "manual.pdf", "-"])


if __name__ == "__main__":
    main()
