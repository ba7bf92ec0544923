"""What each major release of the common providers removed, read from their wheels without importing them."""

import ast
import functools
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

# The oldest major release to compare: about the one that was current with Airflow 2.7.
OLDEST_MAJOR_VERSIONS = {
    "amazon": 8,
    "cncf-kubernetes": 7,
    "common-sql": 1,
    "databricks": 5,
    "google": 10,
    "http": 4,
    "microsoft-azure": 8,
    "microsoft-mssql": 3,
    "mysql": 5,
    "oracle": 3,
    "postgres": 5,
    "slack": 7,
    "snowflake": 4,
    "sqlite": 3,
    "ssh": 3,
}
PUBLIC_MODULES = re.compile(r"\.(operators|sensors|hooks|transfers|notifications)\.")
CORE_BASES = {"BaseOperator", "BaseSensorOperator", "Generic"}


@dataclass
class ProviderRelease:
    major: int
    sources: dict[str, str]

    @functools.cached_property
    def classes(self) -> dict[str, ast.ClassDef]:
        nodes = ((module, node) for module, text in self.sources.items() for node in ast.parse(text).body)
        return {
            f"{module}.{node.name}": node
            for module, node in nodes
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
        }

    def get_class_hierarchy(self, cls: ast.ClassDef) -> list[ast.ClassDef] | None:
        """The class and its bases, or None if one of them is defined in another provider."""
        hierarchy = [cls]
        for base in {ast.unparse(base).partition("[")[0] for base in cls.bases} - CORE_BASES:
            parent = next((node for node in self.classes.values() if node.name == base and node is not cls), None)
            if not parent or not (ancestors := self.get_class_hierarchy(parent)):
                return None
            hierarchy += ancestors
        return hierarchy


def normalize_package_name(package: str) -> str:
    return re.sub(r"[_.]", "-", package.lower())


def fetch_release(work_directory: Path, package: str, upper_bound: int | None) -> ProviderRelease:
    directory = work_directory / "providers" / f"{package}-below-{upper_bound}"
    if not directory.exists():
        requirement = f"{package}<{upper_bound}" if upper_bound else package
        subprocess.run(["uv", "pip", "install", "-q", "--no-deps", "--target", directory, requirement], check=True)
    version = next(directory.glob("*.dist-info")).name.split("-")[1]
    modules = {".".join(path.relative_to(directory).with_suffix("").parts): path for path in directory.rglob("*.py")}
    sources = {name: path.read_text() for name, path in modules.items() if PUBLIC_MODULES.search(name)}
    return ProviderRelease(int(version.split(".")[0]), sources)


def list_init_keywords(cls: ast.ClassDef) -> list[str]:
    inits = (node for node in cls.body if isinstance(node, ast.FunctionDef) and node.name == "__init__")
    return [argument.arg for init in inits for argument in init.args.args[1:] + init.args.kwonlyargs]


def find_successor(cls: ast.ClassDef, new_release: ProviderRelease) -> str:
    text = re.sub(r"""['"]\s+['"]""", "", ast.unparse(cls))
    match = re.search(r"(?:[uU]se(?:_instead=)?|favou?r of)\W+(?:class\W+|mod\W+)?((?:\w+\.)*[A-Z]\w+[a-z]\w+)", text)
    successor_name = match[1] if match and re.search(r"(?i)deprecated", text) else cls.name
    candidates = [name for name in new_release.classes if name.endswith(f".{successor_name.rpartition('.')[2]}")]
    return candidates[0] if candidates else successor_name if successor_name.startswith("airflow.") else ""


def find_removals(old_release: ProviderRelease, new_release: ProviderRelease) -> Iterator[tuple[str, str]]:
    for name, cls in old_release.classes.items():
        if name not in new_release.classes and not has_export(
            new_release.sources.get(name.rpartition(".")[0], ""), cls.name
        ):
            yield name, find_successor(cls, new_release)
        if name in new_release.classes and cls.name.endswith(("Operator", "Sensor")):
            hierarchy = new_release.get_class_hierarchy(new_release.classes[name]) or []
            retained_keywords = {keyword for base in hierarchy for keyword in list_init_keywords(base)}
            retained_keywords |= {
                keyword
                for base in hierarchy
                for keyword in re.findall(r"kwargs\W+(?:pop|get)?\W+(\w+)", ast.unparse(base))
            }
            yield from (
                (f"{name}({keyword}", "")
                for keyword in list_init_keywords(cls)
                if hierarchy and keyword not in retained_keywords
            )


def has_export(source: str, name: str) -> bool:
    """Whether the module `source` still exports `name`, which it no longer defines as a class."""
    if "def __getattr__" in source and f'"{name}"' in source:
        return True
    return bool(re.search(rf"^(?:from \S+ import (?:\([^)]*|.*))?\b{name}\b", source, re.MULTILINE))


def build_rows(work_directory: Path) -> Iterator[str]:
    """Name or `name(argument`, the major release that removed it, and its successor."""
    for provider, oldest_major in OLDEST_MAJOR_VERSIONS.items():
        package = f"apache-airflow-providers-{provider}"
        releases = [fetch_release(work_directory, package, None)]
        while releases[-1].major > oldest_major:
            releases.append(fetch_release(work_directory, package, releases[-1].major))
        rows_by_name: dict[str, str] = {}
        for old_release, new_release in pairwise(reversed(releases)):
            rows_by_name |= {
                name: f"{name}\t{new_release.major}\t{successor}".rstrip()
                for name, successor in find_removals(old_release, new_release)
            }
        latest_classes = releases[0].classes
        for name, row in rows_by_name.items():
            owner, _, keyword = name.partition("(")
            if owner not in latest_classes or (keyword and keyword not in list_init_keywords(latest_classes[owner])):
                yield row
