import ast
import graphlib
import re
import sys
import tomllib
from fnmatch import fnmatchcase
from importlib.metadata import packages_distributions

from support.files import REPOSITORY_ROOT

from iliad_cls.model.registry import BRANCH_KINDS

# A module may import only from its own part, or from the rows below it. A module belongs to the
# longest pattern that matches it or one of its parent packages.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"sklearn"},
    {"__init__"},
    {"experiments"},
    {"pipeline"},
    {"inference", "stylometry", "model.*.trainer"},
    {"trainer"},
    {"report"},
    {"config"},
    {"model"},
    {"data"},
    {"data.corpus"},
    {"data.readers"},
    {"data.text", "experiments.runs", "experiments.provenance"},
    {"experiments.records", "config.settings"},
    {"common"},
]
DEPTHS = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
OPTIONAL = {"pandas", "sklearn", "submitit"}
NEVER_IMPORTED = {
    "hydra-joblib-launcher",  # a plugin
    "importlib-resources",  # TFDS imports it without declaring it
    "tokenizers",  # KerasHub imports it, and needs an upper bound
}


def find_part(module):
    """The pattern in LAYERS that holds `module`, a dotted name below `iliad_cls`."""
    matches = [part for part in DEPTHS if fnmatchcase(f"{module}.", f"{part}.*")]
    return max(matches, key=len, default="__init__")


def iterate_imports():
    for path in (REPOSITORY_ROOT / "iliad_cls").rglob("*.py"):
        module = ".".join(path.relative_to(REPOSITORY_ROOT / "iliad_cls").with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((module, [*node.module.split("."), alias.name]) for alias in node.names)


def test_imports_point_one_way():
    upward_imports = []
    for module, name in iterate_imports():
        if name[0] != "iliad_cls":
            continue
        imported = ".".join(name[1:])
        source_part = find_part(module)
        target_part = find_part(imported)
        if source_part != target_part and DEPTHS[source_part] >= DEPTHS[target_part]:
            upward_imports.append((module, imported))
    assert upward_imports == []


def test_dependencies_are_those_that_are_imported():
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]}
    modules = (
        {name[0] for _, name in iterate_imports()}
        - sys.stdlib_module_names
        - {"iliad_cls", *OPTIONAL}
    )
    owners = packages_distributions()
    assert {
        owners[module][0].lower().replace("_", "-") for module in modules
    } == declared - NEVER_IMPORTED


def test_no_modules_import_each_other():
    modules = {
        ".".join(path.relative_to(REPOSITORY_ROOT).with_suffix("").parts): path
        for path in (REPOSITORY_ROOT / "iliad_cls").rglob("*.py")
    }
    graph = {
        module: {
            name
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            if isinstance(node, ast.ImportFrom)
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
            if name in modules
        }
        for module, path in modules.items()
    }
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(modules)


def test_only_the_registry_imports_branch_packages():
    known = [
        name
        for module, name in iterate_imports()
        if not module.startswith("model.") and name[:2] == ["iliad_cls", "model"]
    ]
    assert [name for name in known if name[2] in BRANCH_KINDS] == []
    assert [name for _, name in iterate_imports() if name[0] == "unittest"] == []
