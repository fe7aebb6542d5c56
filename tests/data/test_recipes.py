"""The recipes run on synthetic downloads. An image's centre pixel is its ID, and its class is ID % 10."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import yaml

from mvcpipe.data.recipes import RECIPES

CONFIG_SCHEMA_PATH = Path(__file__).resolve().parents[2] / "config" / "schema.yaml"


@pytest.fixture(scope="module")
def run_recipe(tmp_path_factory):
    """A function that runs a recipe on 150 training and 60 test images of MNIST and of USPS."""
    directory = tmp_path_factory.mktemp("downloads")
    for source in ("mnist", "usps"):
        (directory / source).mkdir()
    for prefix, split, image_ids in (
        ("train", "train", np.arange(150)),
        ("t10k", "test", np.arange(150, 210)),
    ):
        images, labels = np.zeros((len(image_ids), 28, 28), np.uint8), np.uint8(image_ids % 10)
        images[:, 14, 14], images[:, 14, 20] = image_ids, 255
        for name, header_size, values in (("images-idx3", 16, images), ("labels-idx1", 8, labels)):
            content = gzip.compress(bytes(header_size) + values.tobytes())
            (directory / "mnist" / f"{prefix}-{name}-ubyte.gz").write_bytes(content)
        pixels = images[:, 6:22, 6:22].reshape(-1, 256) / 127.5 - 1
        np.savetxt(directory / "usps" / f"zip.{split}.gz", np.column_stack([labels, pixels]))
    return lambda name, seed=0, **options: RECIPES[name](directory, np.random.default_rng(seed), **options)


def get_image_ids(data):
    return np.array([np.rint(x[:, 14, 14] * 255).astype(int) for x in data.views])


def test_recipe_names_match_config_schema():
    (line,) = (line for line in CONFIG_SCHEMA_PATH.read_text().splitlines() if "recipe: {enum" in line)
    assert set(yaml.safe_load(line)["recipe"]["enum"]) == set(RECIPES)


def test_same_class_pairs_different_images_of_one_class(run_recipe):
    data, held_out = run_recipe("same_class", source="mnist", views=3)
    image_ids, held_out_ids = get_image_ids(data), get_image_ids(held_out)
    assert list(image_ids[0]) == list(range(150, 210))
    assert (image_ids % 10 == data.labels).all() and image_ids.min() >= 150
    assert (image_ids[1:] != image_ids[0]).all()
    assert (held_out_ids % 10 == held_out.labels).all() and held_out_ids.max() < 150


def test_distinct_images_uses_each_image_once(run_recipe):
    data, held_out = run_recipe("distinct_images", source="mnist", views=3, per_class=4)
    image_ids = get_image_ids(data)
    assert len(np.unique(image_ids)) == 120 and image_ids.max() < 150 <= get_image_ids(held_out).min()
    assert (image_ids % 10 == data.labels).all() and list(np.bincount(data.labels)) == [4] * 10


def test_mnist_usps_is_balanced_padded_and_disjoint_from_held_out_set(run_recipe):
    data, held_out = run_recipe("mnist_usps", per_class=12, held_out_per_class=5)
    image_ids = get_image_ids(data)
    assert (image_ids % 10 == data.labels).all() and list(np.bincount(data.labels)) == [12] * 10
    assert [len(set(view)) for view in np.hstack([image_ids, get_image_ids(held_out)])] == [170, 170]
    assert data.views[1].shape == (120, 28, 28) and data.views[1][:, 14, 20].min() == 1


def test_noisy_rotating_adds_uniform_noise_and_rotates_up_to_45_degrees(run_recipe):
    data, _ = run_recipe("noisy_rotating")
    noisy_images, rotated_images = data.views
    assert len(data) == 210 and (noisy_images[:, 14, 20] == 1).all()
    quantiles = [0, 0.25, 0.75, 1]
    np.testing.assert_allclose(np.quantile(noisy_images[:, :10], quantiles), quantiles, atol=0.01)
    y, x = np.mgrid[:28, :28] - 13.5
    marker = rotated_images * (np.hypot(x, y) > 4)
    marker_angles = np.arctan2((marker * y).sum((1, 2)), (marker * x).sum((1, 2)))
    angles = np.degrees(marker_angles - np.arctan2(0.5, 6.5))
    assert -47 < angles.min() < -40 and 40 < angles.max() < 47


def test_recipe_is_deterministic_for_one_seed(run_recipe):
    original, repeated, reseeded = (
        get_image_ids(run_recipe("same_class", seed, source="mnist", views=2)[0]) for seed in (0, 0, 1)
    )
    assert np.array_equal(original, repeated) and not np.array_equal(original, reseeded)
