import pytest

from mvcpipe.methods.registry import METHODS
from mvcpipe.pipeline.fingerprint import collect_dependencies


def list_io_dependencies(module_name, **options):
    return {name for name in collect_dependencies(module_name, **options) if name.startswith("mvcpipe.io")}


def test_dependencies_include_relative_and_function_level_imports(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    sources = {
        "__init__": "",
        "method": "import numpy\ndef fit():\n    from . import helper",
        "helper": "from .constants import x",
        "constants": "x = 1",
        "unused": "",
    }
    for name, source in sources.items():
        (tmp_path / "lab" / f"{name}.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    assert set(collect_dependencies("lab.method")) == {"lab", "lab.method", "lab.helper", "lab.constants"}


@pytest.mark.parametrize("install_directory", ["user/site-packages", "target"])
def test_dependencies_exclude_installed_libraries(tmp_path, monkeypatch, install_directory):
    prefix = install_directory.replace("/", "").replace("-", "")
    for directory in (tmp_path / install_directory, tmp_path / "project"):
        directory.mkdir(parents=True)
        monkeypatch.syspath_prepend(directory)
    (tmp_path / "target/library-1.0.dist-info").mkdir(parents=True)
    (tmp_path / install_directory / f"{prefix}_library.py").write_text("x = 1")
    (tmp_path / f"project/{prefix}_method.py").write_text(f"import {prefix}_library, {prefix}_formula")
    (tmp_path / f"project/{prefix}_formula.py").write_text("x = " + " + ".join("1" * 900))
    assert set(collect_dependencies(f"{prefix}_method")) == {f"{prefix}_method", f"{prefix}_formula"}


@pytest.mark.parametrize("method", METHODS)
def test_method_dependencies_exclude_reader(method):
    assert list_io_dependencies(METHODS[method].rpartition(".")[0]) == {"mvcpipe.io.convert"}


def test_include_reader_follows_converter_imports():
    assert list_io_dependencies("mvcpipe.methods.base", include_reader=True) > {"mvcpipe.io.convert"}


def test_dependencies_include_reader_imported_by_user_method(tmp_path, monkeypatch):
    (tmp_path / "reading_method.py").write_text("from mvcpipe.io.read import read_views")
    monkeypatch.chdir(tmp_path)
    assert "mvcpipe.io.read" in list_io_dependencies("reading_method")
