from mvcpipe.pipeline.user_files import list_user_files


def test_matrix_market_input_includes_its_sidecars(tmp_path):
    for name in ("a_matrix.mtx", "a_barcodes.tsv", "a_features.tsv", "b_barcodes.tsv"):
        (tmp_path / name).write_text("first\nsecond\n")
    paths = list_user_files({"files": [str(tmp_path / "a_matrix.mtx")]}, "study")
    assert [path.name for path in paths] == ["a_matrix.mtx", "a_barcodes.tsv", "a_features.tsv"]
