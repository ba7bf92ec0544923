"""Runs inside one Airflow release and reports, as JSON, what that release offers. generate.py drives it.

`probe.py names OUT` lists the names that Dag authors might import. `probe.py facts OUT NAMES` tries each given name.
"""

# Each name is probed by importing it, which may raise any exception.
# ruff: noqa: S102, S112, BLE001

import ast
import functools
import importlib
import inspect
import json
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import airflow

# Nothing inside these is for Dag authors, so only the package itself is recorded.
INTERNAL_PACKAGES = re.compile(
    r"airflow\.(_\w+|api_\w+|cli|migrations|example_dags|www|ui|config_templates|ti_deps|jobs|serialization|auth|"
    r"dag_processing|executors|task|traces|metrics|observability|callbacks|providers_manager|testing|"
    r"sdk\.(api|execution_time|_\w+|observability|serde|coordinators)|providers\.standard\.(example_dags|utils))\."
)
REEXPORTS = re.compile(r"airflow(\.(models|decorators|sdk|datasets|exceptions|models\.(baseoperator|dag|param)))?$")
CLASSES_WITH_MEMBERS = re.compile(
    r"(DAG|TaskInstance|DagRun|DagModel|DagBag|BaseOperator|BaseSensorOperator|Variable|Connection|XCom|BaseXCom|Pool|"
    r"BaseHook|TriggerRule|WeightRule|DagRunType|State|TaskInstanceState|DagRunState|TaskGroup|SerializedDagModel|"
    r"RenderedTaskInstanceFields|TaskReschedule|SkipMixin|AirflowPlugin)$"
)
IS_AIRFLOW_3 = airflow.__version__.startswith("3")


def import_name(name: str) -> Any:
    """Imports the dotted `name` as `from module import attribute` does, and returns it."""
    module, _, attribute = name.rpartition(".")
    scope: dict[str, Any] = {}
    exec(f"from {module} import {attribute} as found" if module else f"import {attribute} as found", scope)
    return scope["found"]


def iterate_module_names() -> Iterator[str]:
    root = Path(airflow.__file__).parent
    for path in sorted(root.rglob("*.py")):
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
        is_other_provider = name.startswith("airflow.providers") and not name.startswith("airflow.providers.standard")
        if (
            not is_other_provider
            and not INTERNAL_PACKAGES.match(name)
            and "._" not in name
            and re.fullmatch(r"[\w.]+", name)
        ):
            yield name


def list_public_names() -> list[str]:
    public_names = set()
    for name in iterate_module_names():
        try:
            module = importlib.import_module(name)
        except Exception:
            continue
        public_names.add(name)
        if INTERNAL_PACKAGES.match(f"{name}."):
            continue
        defined_names = {
            target.id
            for statement in parse_body(module)
            for target in get_assignment_targets(statement)
            if isinstance(target, ast.Name)
        }
        defined_names |= {name for table in ("__all__", "__lazy_imports") for name in vars(module).get(table) or []}
        for key, value in vars(module).items():
            defining_module = getattr(value, "__module__", None) if callable(value) else None
            if defining_module == name or (REEXPORTS.match(name) and str(defining_module).startswith("airflow")):
                defined_names.add(key)
        public_names |= {
            f"{name}.{key}" for key in defined_names if not key.startswith("_") and key not in ("log", "logger", "T")
        }
    # Shims are modules without a file, whose __getattr__ holds a table of old names.
    for name, module in list(sys.modules.items()):
        shim = vars(module).get("__getattr__") if name.startswith("airflow.") else None
        if isinstance(shim, functools.partial) and not INTERNAL_PACKAGES.match(name):
            public_names |= {name, *(f"{name}.{key}" for key in shim.args[0] if key != "*")}
    return sorted(public_names)


def get_assignment_targets(node: ast.AST) -> list[ast.expr]:
    return node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []


@functools.cache
def parse_body(obj: Any) -> list[ast.stmt]:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(obj)))
    except (OSError, TypeError, SyntaxError):
        return []
    return tree.body if inspect.ismodule(obj) else getattr(tree.body[0], "body", [])


def find_deprecation_warning(statements: list[ast.stmt]) -> str | None:
    """The text of a deprecation warning that `statements` always emit."""
    for statement in statements:
        if isinstance(statement, ast.Expr) and re.match(
            r"warnings\.warn\(.*[dD]eprecat", ast.unparse(statement), re.DOTALL
        ):
            texts = [
                node.value
                for node in ast.walk(statement)
                if isinstance(node, ast.Constant) and isinstance(node.value, str)
            ]
            return " ".join(texts)
    return None


def get_parameter_states(function: Any) -> tuple[dict[str, str], bool]:
    """Each keyword's state, and whether `function` accepts `**kwargs`."""
    function = inspect.unwrap(function)
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return {}, True
    states = {
        parameter.name: "+"
        for parameter in parameters
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }
    for statement in parse_body(function):
        kwargs_keys = re.findall(r"""kwargs\.(?:pop|get)\('(\w+)'""", ast.unparse(statement))
        states |= {name: states.get(name, "+") for name in kwargs_keys}
        if isinstance(statement, ast.If) and find_deprecation_warning(statement.body):
            condition_match = re.fullmatch(
                r"(?:kwargs\.get\(')?(\w+)(?:'\))?( is not (None|NOTSET))?", ast.unparse(statement.test)
            )
            if condition_match and condition_match[1] in states:
                states[condition_match[1]] = "d"
    states = {name: state for name, state in states.items() if name not in ("self", "cls") and name[0] != "_"}
    return states, any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)


def get_argument_states(obj: Any) -> dict[str, str] | None:
    """The state of each keyword that `obj` accepts, or None if it accepts any keyword."""
    inits = (
        [vars(base)["__init__"] for base in obj.__mro__[:-1] if "__init__" in vars(base)] if is_class(obj) else [obj]
    )
    argument_states: dict[str, str] = {}
    for init in inits:
        states, has_var_keyword = get_parameter_states(init)
        argument_states = states | argument_states
        if not has_var_keyword or (init.__qualname__ == "BaseOperator.__init__" and "task_id" in states):
            return argument_states
    return None


def is_class(obj: Any) -> bool:
    return isinstance(obj, type)


def get_state(obj: Any) -> tuple[str, str | None]:
    """Returns the state (`s` if `obj` opens a database session, `d` if deprecated, else `+`) and the warning's text."""
    obj = obj.fget if isinstance(obj, property) else getattr(obj, "__func__", obj)
    if inspect.isfunction(obj) and Path(obj.__code__.co_filename).match("utils/session.py"):
        return ("s" if hasattr(obj, "__wrapped__") else "+"), None
    code = vars(obj).get("__init__") if is_class(obj) else obj
    has_body = inspect.isfunction(code) or (inspect.ismodule(code) and "__file__" in vars(code))
    warning = (
        find_deprecation_warning(parse_body(inspect.unwrap(code) if callable(code) else code)) if has_body else None
    )
    return ("+" if warning is None else "d"), warning


@functools.cache
def describe_members(cls: Any) -> dict[str, Any]:
    members = {name: inspect.getattr_static(cls, name, None) for name in dir(cls)}
    for base in cls.__mro__[:-1]:
        fields = [*vars(base).get("__annotations__", [])]
        nodes = (node for statement in parse_body(base) for node in ast.walk(statement))
        fields += [
            target.attr
            for node in nodes
            for target in get_assignment_targets(node)
            if isinstance(target, ast.Attribute) and is_self(target.value)
        ]
        members = dict.fromkeys(fields) | members
    return {
        name: describe_object(getattr(value, "__func__", value), with_members=False)
        for name, value in members.items()
        if not name.startswith("_")
    }


def is_self(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id == "self"


def describe_object(obj: Any, *, with_members: bool) -> dict[str, Any]:
    state, warning = get_state(obj)
    facts: dict[str, Any] = {"state": state, "warning": warning, "kind": "value"}
    if inspect.ismodule(obj):
        facts["kind"] = "module"
    elif is_class(obj) or inspect.isfunction(obj):
        bases = [base.__name__ for base in getattr(obj, "__mro__", [])]
        facts["kind"] = "operator" if "BaseOperator" in bases else "class" if bases else "function"
        facts |= {"arguments": get_argument_states(obj), "home": f"{obj.__module__}.{obj.__qualname__}"}
        if facts["kind"] == "operator":
            facts["templates"] = [*obj.template_fields, *obj.template_ext]
        if with_members and bases:
            facts["members"] = describe_members(obj)
    return facts


def probe_name(name: str) -> dict[str, Any] | None:
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        try:
            obj = import_name(name)
        except Exception:
            return None
    facts = describe_object(obj, with_members=bool(CLASSES_WITH_MEMBERS.match(name.rpartition(".")[2])))
    messages = [str(warning.message) for warning in caught_warnings if name.rpartition(".")[2] in str(warning.message)]
    if messages and facts["kind"] != "module":
        facts |= {"state": "d", "warning": messages[-1]}
    return facts


def describe_context() -> dict[str, Any]:
    """The task context and the objects in it, under synthetic names."""
    if IS_AIRFLOW_3:
        # `test_mode` is declared, but no task is ever given it.
        keys = set(import_name("airflow.sdk.Context").__annotations__) - {"test_mode"}
    else:
        keys = import_name("airflow.utils.context.KNOWN_CONTEXT_KEYS")
    deprecated_keys = {} if IS_AIRFLOW_3 else import_name("airflow.utils.context.Context")._DEPRECATION_REPLACEMENTS
    classes = {
        "ti": "airflow.sdk.execution_time.task_runner.RuntimeTaskInstance"
        if IS_AIRFLOW_3
        else "airflow.models.TaskInstance",
        "dag_run": "airflow.sdk.api.datamodels._generated.DagRun" if IS_AIRFLOW_3 else "airflow.models.DagRun",
        "dag": "airflow.sdk.DAG" if IS_AIRFLOW_3 else "airflow.models.DAG",
        "task": "airflow.sdk.BaseOperator" if IS_AIRFLOW_3 else "airflow.models.BaseOperator",
    }
    facts = {f"context.{key}": {"members": describe_members(import_name(name))} for key, name in classes.items()}
    facts["context"] = {"members": {key: {"state": "d" if key in deprecated_keys else "+"} for key in keys}}
    return {name: {"state": "+", "kind": "value", **value} for name, value in facts.items()}


def describe_packaging() -> dict[str, Any]:
    requires = [*(metadata.requires("apache-airflow") or [])]
    requires += (metadata.requires("apache-airflow-core") or []) if IS_AIRFLOW_3 else []
    installed = {distribution.name.lower().replace("_", "-") for distribution in metadata.distributions()}
    return {
        "python": metadata.metadata("apache-airflow")["Requires-Python"],
        "requires": requires,
        "bundled": sorted(name for name in installed if name.startswith("apache-airflow-providers-")),
    }


def list_obsolete_options() -> dict[str, str]:
    """Options that Airflow renamed or removed, each with its new name or with advice."""
    renamed_options = import_name("airflow.configuration.conf").deprecated_options
    obsolete_options = {
        f"{old_option[0]}.{old_option[1]}": f"={new_option[0]}.{new_option[1]}"
        for new_option, old_option in renamed_options.items()
    }
    for change in import_name("airflow.cli.commands.config_command.CONFIGS_CHANGES") if IS_AIRFLOW_3 else []:
        old_option, new_option = f"{change.config.section}.{change.config.option}", change.renamed_to
        if new_option:
            obsolete_options[old_option] = f"={new_option.section}.{new_option.option}"
        elif change.was_removed and not change.default_change and change.is_invalid_if is None:
            obsolete_options[old_option] = " ".join(change.suggestion.split())
    return obsolete_options


def main() -> None:
    warnings.simplefilter("ignore")
    report: object
    if sys.argv[1] == "names":
        report = list_public_names()
    else:
        probe_results = {name: probe_name(name) for name in json.loads(Path(sys.argv[3]).read_text())}
        facts_by_name = {name: facts for name, facts in probe_results.items() if facts} | describe_context()
        report = {"names": facts_by_name, "options": list_obsolete_options(), **describe_packaging()}
    Path(sys.argv[2]).write_text(json.dumps(report))


if __name__ == "__main__":
    main()
