import ast
from pathlib import Path

import neckband

PACKAGE = Path(neckband.__file__).parent
LAYERS = [  # as in docs/architecture.md
    {"cli", "__main__", "__init__"},
    {"demo", "diagnostics"},
    {"study"},
    {"service", "files"},
    {"capture", "separation", "storage"},
    {"dsp"},
    {"config"},
    {"core", "turns"},
]


def depth(part):
    return next(number for number, layer in enumerate(LAYERS) if part in layer)


def imports():
    for file in PACKAGE.rglob("*.py"):
        importer = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    root, *parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                    if root == "neckband" and parts and parts[0] != importer:
                        yield importer, parts[0], ".".join(parts[:2])


def test_imports_point_down():
    upward = {(importer, name) for importer, part, name in imports() if depth(part) < depth(importer)}
    assert not upward


def test_capture_separation_and_storage_do_not_import_one_another():
    assert not {(importer, part) for importer, part, _ in imports() if {importer, part} <= LAYERS[4]}
