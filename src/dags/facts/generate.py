#!/usr/bin/env python3
"""Writes the tables in this directory from real releases of Airflow and its providers.

Usage: generate.py WORK_DIRECTORY    (Python 3.11, with uv on PATH; existing content of WORK_DIRECTORY is reused)

Rows are sorted, so that Otto can search the text in place. A `states` field has one letter per release:
`+` present, `d` deprecated, `s` opens a metadata-database session, `-` absent, `?` unknown.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import providers

RELEASES = ["2.7.3", "2.8.4", "2.9.3", "2.10.5", "2.11.2", "3.0.6", "3.1.8", "3.2.2", "3.3.2", "3.4.1"]
OUTPUT_DIRECTORY = Path(__file__).parent

Facts = dict[str, Any]


def run_probe(work_directory: Path, release: str, mode: str, *inputs: Path) -> Any:
    venv, output_path = work_directory / release, work_directory / f"{release}.{mode}.json"
    if not venv.exists():
        subprocess.run(["uv", "venv", "-q", "--python", sys.executable, venv], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "--python", venv, f"apache-airflow=={release}"], check=True)
    if not output_path.exists():
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(work_directory),
            "AIRFLOW_HOME": str(work_directory / f"{release}.home"),
        }
        subprocess.run(
            [venv / "bin/python", "-I", OUTPUT_DIRECTORY / "probe.py", mode, output_path, *inputs], env=env, check=True
        )
    return json.loads(output_path.read_text())


def get_last_component(name: str) -> str:
    return name.rpartition(".")[2]


def get_part_states(facts: Facts | None) -> dict[str, str]:
    """The state of each `(argument`, `.member` and `.member(argument` of one name in one release."""
    states = {f"({name}": state for name, state in ((facts or {}).get("arguments") or {}).items()}
    for name, member in (facts or {}).get("members", {}).items():
        states[f".{name}"] = member["state"]
        states |= {f".{name}{part}": state for part, state in get_part_states(member).items()}
    return states


def classify_absence(facts: Facts | None, part: str) -> str:
    """Returns `-` if `part`, which `facts` does not list, is known to be absent, and `?` otherwise."""
    member, bracket, _ = part.removeprefix(".").partition("(")
    if not bracket:
        return "-" if facts and "members" in facts else "?"
    owner = (facts or {}).get("members", {}).get(member) if member else facts
    return "-" if owner and owner.get("arguments") is not None else "?"


def format_details(history: list[Facts | None], candidates: set[str]) -> str:
    """The parts that some release lacks or deprecates, then the newest template fields and extensions."""
    part_states = [get_part_states(facts) for facts in history]
    fields = []
    for part in sorted(candidates):
        states = "".join(
            release_states.get(part) or classify_absence(facts, part)
            for release_states, facts in zip(part_states, history, strict=True)
        )
        if set(states) & set("-ds"):
            fields.append(f"{part}={states}")
    templates = [facts["templates"] for facts in history if facts and "templates" in facts]
    return " ".join(fields + [f"{{{field}" for field in sorted({field for fields in templates for field in fields})])


def find_recommended_names(name: str, history: list[Facts | None]) -> Iterator[str]:
    """The dotted names that its deprecation warnings point to, newest first."""
    for facts in filter(None, reversed(history)):
        advice = re.split(r"(?i)\buse\b|moved to|import it from|directly from", facts.get("warning") or "", maxsplit=1)
        for hint in re.findall(r"airflow(?:\.\w+)+", advice[-1]) if advice[1:] else []:
            is_full_name = get_last_component(hint) == get_last_component(name) or get_last_component(hint)[0].isupper()
            yield hint if is_full_name else f"{hint}.{get_last_component(name)}"


def find_successor(
    name: str,
    history: list[Facts | None],
    latest_names: dict[str, Facts],
    names_by_last_component: dict[str, list[str]],
) -> str:
    """A drop-in replacement: what a warning recommends, or where a class or function of that name is now defined."""
    if history[-1] and history[-1]["state"] != "d":
        return ""
    kind = next(facts["kind"] for facts in history if facts)

    def find_candidates(last_component: str) -> list[str]:
        return [
            candidate
            for candidate in names_by_last_component.get(last_component, [])
            if latest_names[candidate]["kind"] == kind
        ]

    if kind == "module":
        moved_name = name.replace("airflow.", "airflow.providers.standard.")
        return moved_name if moved_name in find_candidates(get_last_component(name)) else ""
    for hint in find_recommended_names(name, history):
        if hint.startswith("airflow.providers.") and not hint.startswith("airflow.providers.standard"):
            return hint
        if candidates := find_candidates(get_last_component(hint)):
            return hint if hint in candidates and rank_name(candidates[0])[0] > 0 else candidates[0]
    # A plain function or value may share its name with something unrelated.
    return next(
        (
            candidate
            for candidate in find_candidates(get_last_component(name))
            if kind in ("class", "operator") or rank_name(candidate)[0] < 2
        ),
        "",
    )


def rank_name(name: str) -> tuple[int, int]:
    tier = (
        0
        if name == f"airflow.sdk.{get_last_component(name)}"
        else 1
        if re.match(r"airflow\.(sdk|providers)\.", name)
        else 2
    )
    return tier, len(name)


def build_name_rows(releases: list[Facts]) -> tuple[list[str], list[str]]:
    histories = {
        name: [release["names"].get(name) for release in releases] for release in releases for name in release["names"]
    }
    latest_names = releases[-1]["names"]
    names_by_last_component: dict[str, list[str]] = defaultdict(list)
    for name in sorted(latest_names, key=rank_name):
        if latest_names[name]["state"] != "d" and name.startswith("airflow"):
            names_by_last_component[get_last_component(name)].append(name)
    # A moved class keeps its name, so its former arguments are also checked at its new path.
    candidates: dict[str, set[str]] = defaultdict(set)
    for name, history in histories.items():
        candidates[get_family_key(name, history)].update(part for facts in history for part in get_part_states(facts))
    rows, detail_keys = [], {"": ""}
    for name, history in sorted(histories.items()):
        states = "".join(facts["state"] if facts else "-" for facts in history)
        kind = next(facts["kind"] for facts in reversed(history) if facts)
        detail = format_details(history, candidates[get_family_key(name, history)])
        if set(states) != {"+"} or detail or kind in ("module", "operator"):
            key = detail_keys.setdefault(detail, f"{len(detail_keys):04}")
            rows.append(
                "\t".join(
                    [name, states, kind[0], key, find_successor(name, history, latest_names, names_by_last_component)]
                ).rstrip()
            )
    return rows, [f"{key}\t{detail}" for detail, key in detail_keys.items() if key]


def get_family_key(name: str, history: list[Facts | None]) -> str:
    is_class = any(facts and facts["kind"] in ("class", "operator") for facts in history)
    return get_last_component(name).replace("Dataset", "Asset") if is_class else name


def build_package_rows(releases: list[Facts]) -> Iterator[str]:
    """For each package and release: `*` if it comes with Airflow, then the versions that Airflow requires."""
    columns: dict[str, list[str]] = defaultdict(lambda: [""] * len(releases))
    for index, release in enumerate(releases):
        columns["python"][index] = release["python"]
        for requirement in release["requires"]:
            match = re.match(r"([\w.-]+)(?:\[.*?\])?\s*\(?([^;)]*)\)?(.*)", requirement)
            package = providers.normalize_package_name(match[1]) if match else ""
            if match and match[2] and (not match[3] or package.startswith("apache-airflow-providers-")):
                columns[package][index] = columns[package][index] or match[2].replace(" ", "")
        for package in release["bundled"]:
            columns[package][index] = f"*{columns[package][index]}"
    return ("\t".join([package, *column]) for package, column in columns.items())


def build_option_rows(releases: list[Facts]) -> Iterator[str]:
    for option, advice in releases[-1]["options"].items():
        first_release = next(
            version for version, release in zip(RELEASES, releases, strict=True) if option in release["options"]
        )
        yield f"{option}\t{first_release}\t{advice}".rstrip()


def write_table(name: str, rows: Iterable[str]) -> None:
    (OUTPUT_DIRECTORY / name).write_text(
        "".join(f"{row}\n" for row in sorted(rows, key=lambda row: row.split("\t")[0]))
    )


def main() -> None:
    work_directory = Path(sys.argv[1]).resolve()
    work_directory.mkdir(parents=True, exist_ok=True)
    names_path = work_directory / "names.json"
    names_path.write_text(
        json.dumps(sorted({name for release in RELEASES for name in run_probe(work_directory, release, "names")}))
    )
    releases = [run_probe(work_directory, release, "facts", names_path) for release in RELEASES]
    rows, detail_rows = build_name_rows(releases)
    (OUTPUT_DIRECTORY / "releases.txt").write_text(" ".join(RELEASES) + "\n")
    write_table("names.tsv", rows)
    write_table("details.tsv", detail_rows)
    write_table("packages.tsv", build_package_rows(releases))
    write_table("options.tsv", build_option_rows(releases))
    write_table("providers.tsv", providers.build_rows(work_directory))


if __name__ == "__main__":
    main()
