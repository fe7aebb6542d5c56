"""The registry of built-in methods. Each is imported only when it is resolved."""

from importlib import import_module
from typing import Any

from mvcpipe.errors import InputError
from mvcpipe.files import StrPath

METHODS = {
    name: f"mvcpipe.{path}"
    for name, path in {
        "consensus": "consensus.estimator.ConsensusMVC",
        "demvc": "papers.demvc.DEMVC",
        "hub-dec": "papers.hub_dec.HubDEC",
        "hub-clustering": "papers.hub_clustering.HubClustering",
        "careful-kmeans": "rivals.careful.CarefulKMeans",
        "careful-spectral": "rivals.careful.CarefulSpectral",
        "each-view": "rivals.careful.EachView",
        "snf": "rivals.snf.SNF",
        "kmeans": "rivals.joined.JoinedKMeans",
        "spectral": "rivals.joined.JoinedSpectral",
        "gmm": "rivals.standard.JoinedMixture",
        "ward": "rivals.standard.JoinedWard",
        "scanpy": "rivals.scanpy_leiden.ScanpyLeiden",
        "dcca": "papers.dcca.DCCA",
        "dccae": "papers.dccae.DCCAE",
        "dimsc": "papers.dimsc.DiMSC",
        "lmsc": "papers.lmsc.LMSC",
        "bmvc": "papers.bmvc.BMVC",
        "comic": "papers.comic.COMIC",
        "dec": "papers.dec.DEC",
        "idec": "papers.idec.IDEC",
        "dcn": "papers.dcn.DCN",
        "dec-da": "papers.dec_da.DECDA",
        "kscn": "papers.kscn.KSCN",
        "ncsc": "papers.ncsc.NCSC",
        "mflvc": "papers.mflvc.MFLVC",
    }.items()
}
"""The dotted path of each method's class, by method name."""
CLASSES = {path.rpartition(".")[2]: path for path in METHODS.values()}
"""The same paths, by class name."""


def resolve_method(name: str) -> Any:
    """Import and return the class for `name`, a built-in method's name or a dotted path."""
    module_name, _, class_name = METHODS.get(name.lower(), name).rpartition(".")
    if not module_name:
        raise InputError(f"Unknown method {name!r}. Use a class's dotted path, or: {', '.join(METHODS)}.")
    try:
        return getattr(import_module(module_name), class_name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Cannot load the method {name}: {error}.") from error


def load(path: StrPath) -> Any:
    """Load a saved model of a built-in method. Load other models with their own class's `load`."""
    from mvcpipe.data import archive

    class_name = archive.load(path, "model", ["method"]).get("method")
    if class_name not in CLASSES:
        raise InputError(f"{path} holds a {class_name}, which is not built in. Use {class_name}.load().")
    return resolve_method(CLASSES[class_name]).load(path)
