"""Sets up a scratch Airflow home for the project's code."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Callable

# Settings that would point Airflow at the user's real database, logs or services.
REMOVED_SETTING_PREFIXES = (
    "AIRFLOW_CONFIG",
    "AIRFLOW__CORE__EXECUTOR",
    "AIRFLOW__CORE__SQL_ALCHEMY",
    "AIRFLOW__DAG_PROCESSOR__",
    "AIRFLOW__DATABASE__",
    "AIRFLOW__LOGGING__",
    "AIRFLOW__METRICS__",
    "AIRFLOW__SECRETS__",
    "AIRFLOW__SENTRY__",
    "AIRFLOW__TRACES__",
    "AIRFLOW__WORKERS__",
)
RETAINED_MODULES = ("__main__", "otto_runtime")


class Project:
    def __init__(self, scratch_directory: Path, dags_directory: Path, root: Path, search_path: list[str]) -> None:
        self.home = scratch_directory / "home"
        self.dags_directory = dags_directory
        self.root = root
        self.search_path = search_path
        self.path_prefixes = tuple(f"{directory}/" for directory in (self.home, *self.search_path))
        self.startup_code = self.read_startup_code()

    def configure_airflow(self) -> None:
        """Points Airflow, which must not have been imported yet, at the scratch home."""
        for name in [name for name in os.environ if name.startswith(REMOVED_SETTING_PREFIXES)]:
            del os.environ[name]
        self.home.mkdir()
        self.link_directories()
        os.environ.update(
            AIRFLOW_HOME=str(self.home),
            AIRFLOW__CORE__DAGBAG_IMPORT_ERROR_TRACEBACKS="True",
            AIRFLOW__CORE__DAGBAG_IMPORT_ERROR_TRACEBACK_DEPTH="200",
            AIRFLOW__CORE__DAGS_FOLDER=str(self.dags_directory),
            AIRFLOW__CORE__LOAD_EXAMPLES="False",
            AIRFLOW__CORE__PLUGINS_FOLDER=str(self.root / "plugins"),
            AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=f"sqlite:///{self.home}/airflow.db",
            AIRFLOW__LOGGING__COLORED_CONSOLE_LOG="False",
            AIRFLOW__OPENLINEAGE__DISABLED="True",
        )
        sys.path.extend(self.search_path)
        sys.dont_write_bytecode = True

    def link_directories(self) -> None:
        """Symlinks the project's directories into AIRFLOW_HOME, through which Dags often access `include`."""
        for entry in os.scandir(self.root):
            if entry.is_dir() and entry.name != "logs" and not entry.name.startswith("."):
                with contextlib.suppress(FileExistsError):
                    (self.home / entry.name).symlink_to(entry.path)

    def prepare_import(self, file: Path) -> None:
        """Prepares a fork to import `file`."""
        self.link_directories()
        os.chdir(self.root)
        if self.dags_directory not in file.parents:
            sys.path.append(str(file.parent))

    def watch_variables(self, on_unset: Callable[[str], None]) -> None:
        """Calls `on_unset` for each unset variable that project code reads with no default. A deployment may set it."""
        environ_class: Any = type(os.environ)
        original_getitem = environ_class.__getitem__

        def get_variable(mapping: Any, name: str) -> Any:
            try:
                return original_getitem(mapping, name)
            except KeyError:
                frame, has_default = sys._getframe(1), False
                while frame.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc") and frame.f_back:
                    has_default |= frame.f_locals.get("default") is not None
                    frame = frame.f_back
                if not has_default and self.is_project_path(frame.f_code.co_filename):
                    on_unset(name)
                raise

        environ_class.__getitem__ = get_variable

    def is_project_path(self, path: str) -> bool:
        return f"{path}/".startswith(self.path_prefixes) and not is_installed(path)

    def unload_modules(self) -> None:
        """Unloads the project modules that plugins imported, so that each fork imports their current source."""
        for name, module in list(sys.modules.items()):
            if self.is_project_path(get_module_file(module)) and not name.startswith(RETAINED_MODULES):
                del sys.modules[name]
        for path in [path for path in sys.path_importer_cache if self.is_project_path(path)]:
            del sys.path_importer_cache[path]

    def read_startup_code(self) -> dict[Path, bytes]:
        """Returns the source that Airflow runs only at startup: plugins and local settings."""
        sources = {}
        local_settings = [
            directory / "airflow_local_settings.py" for directory in (self.root / "config", self.dags_directory)
        ]
        for path in (*local_settings, *(self.root / "plugins").rglob("*.py")):
            with contextlib.suppress(OSError):
                source = path.read_bytes()
                if b"AirflowPlugin" in source or path.name == "airflow_local_settings.py":
                    sources[path] = source
        return sources

    def has_startup_code_changed(self) -> bool:
        return self.read_startup_code() != self.startup_code


def get_module_file(module: object) -> str:
    """Returns `module.__file__` without attribute access, which would load a lazy module."""
    namespace = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
    return str(namespace.get("__file__") or "")


def is_installed(path: str) -> bool:
    """Whether `path` is in the standard library or an installed package, even in a virtualenv inside the project."""
    return "/site-packages" in path or "/dist-packages" in path or path.startswith(os.path.dirname(os.__file__))
