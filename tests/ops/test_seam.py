import re
from pathlib import Path

import pyrotopics


def test_only_ops_imports_a_compiler():
    package = Path(pyrotopics.__file__).parent
    compiler = re.compile(r"^\s*(from|import) (numba|llvmlite|triton)\b", re.MULTILINE)
    users = [path for path in package.rglob("*.py") if compiler.search(path.read_text("utf-8"))]
    assert {path.relative_to(package).parts[0] for path in users} == {"ops"}
