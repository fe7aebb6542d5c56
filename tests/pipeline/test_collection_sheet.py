import pytest

from mvcpipe import InputError
from mvcpipe.pipeline.collection_sheet import read_collection_sheet


def read_sheet(directory, text):
    (directory / "sets.csv").write_text(text, encoding="utf-8-sig")
    return read_collection_sheet(str(directory / "sets.csv"))


def test_paths_resolve_in_dataset_directory_then_beside_sheet(tmp_path):
    (tmp_path / "NA").mkdir()
    for name in ("NA/a b.npz", "NA/truth.csv", "a b.npz", "shared.csv", "truth.csv", "classes.csv"):
        (tmp_path / name).touch()
    rows = read_sheet(
        tmp_path,
        "Name,k,files,labels,options,credit\nNA,3,'a b.npz:x' shared.csv,,--batch 'lab site',Fisher\n\n"
        "flat,2,shared.csv,classes.csv\ncolumn,2,shared.csv,species\nunlabelled,2,shared.csv\n",
    )
    assert rows["NA"].files == [f"{tmp_path}/NA/a b.npz:x", f"{tmp_path}/shared.csv"]
    assert (rows["NA"].n_clusters, rows["NA"].options) == (3, ["--batch", "lab site"])
    expected_labels = [f"{tmp_path}/NA/truth.csv", f"{tmp_path}/classes.csv", "species", None]
    assert [row.labels for row in rows.values()] == expected_labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lacks the comma-separated columns name, files, k"),
        ("name;files;k\na;x;2", "lacks the comma-separated columns"),
        ("name,files,k\n", "lists no data set"),
        ("name,files,k\na,x,2\nb,x,1", "data set 2: k must be an integer of at least 2, not '1'"),
        ("name,files,k\na,,2", "the column files is empty"),
        ("name,files,k\n..,x,2", "must not start with a dot"),
        ("name,files,k\na,'x,2", "No closing quotation"),
        ("name,files,k,options\na,x,2,--kind rna,protein", "5 fields for 4 columns"),
        ("name,files,k\na,x,2\na,y,3", "2 data sets named 'a'"),
    ],
)
def test_invalid_sheet_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_sheet(tmp_path, text)
