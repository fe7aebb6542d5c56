"""Builds the image benchmarks from the raw downloads.

Each recipe returns the data set, and a held-out set built the same way from unused images (None if every
image is used). Views are paired by class, so the pairing carries class information. A recipe's parameters
after `rng` are the keys of a data set's `options` in the workflow config.
"""

import gzip
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np
from scipy import ndimage

from mvcpipe.data.dataset import Dataset

type RecipeResult = tuple[Dataset, Dataset | None]


class LabelledImages(NamedTuple):
    images: np.ndarray
    labels: np.ndarray

    def take_rows(self, rows: np.ndarray) -> LabelledImages:
        return LabelledImages(self.images[rows], self.labels[rows])


def load_images(download_directory: Path, source: str, split: str = "all") -> LabelledImages:
    """Load the 'train', 'test' or 'all' images of `source`, scaled to [0, 1]."""
    if split == "all":
        train, test = (load_images(download_directory, source, name) for name in ("train", "test"))
        return LabelledImages(
            np.concatenate([train.images, test.images]), np.concatenate([train.labels, test.labels])
        )
    source_directory = download_directory / source
    if source == "usps":
        table = np.loadtxt(source_directory / f"zip.{split}.gz", np.float32)
        return LabelledImages((table[:, 1:].reshape(-1, 16, 16) + 1) / 2, table[:, 0].astype(np.int64))
    prefix = "t10k" if split == "test" else "train"
    pixels = _read_idx_file(source_directory / f"{prefix}-images-idx3-ubyte.gz", header_size=16)
    labels = _read_idx_file(source_directory / f"{prefix}-labels-idx1-ubyte.gz", header_size=8)
    return LabelledImages(pixels.reshape(-1, 28, 28) / np.float32(255), labels.astype(np.int64))


def sample_same_class_indices(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random permutation that maps each sample to another sample of its class."""
    paired_indices = np.arange(len(labels))
    for label in np.unique(labels):
        cycle = rng.permutation(np.flatnonzero(labels == label))
        paired_indices[cycle] = np.roll(cycle, 1)
    return paired_indices


def sample_stratified_subsets(
    pool: LabelledImages, per_class_sizes: list[int], rng: np.random.Generator
) -> list[LabelledImages]:
    """Return a subset of `pool` for each entry of `per_class_sizes`. They are disjoint and in class order."""
    rows_by_class = [
        rng.permutation(np.flatnonzero(pool.labels == label)) for label in np.unique(pool.labels)
    ]
    return [
        pool.take_rows(np.concatenate([rows[stop - size : stop] for rows in rows_by_class]))
        for size, stop in zip(per_class_sizes, np.cumsum(per_class_sizes), strict=True)
    ]


def build_same_class(
    download_directory: Path, rng: np.random.Generator, source: str, views: int, split: str = "test"
) -> RecipeResult:
    """View 1 is `split`; each further view holds a random image of the same class from it."""

    def pair_images(pool: LabelledImages) -> Dataset:
        paired_views = [pool.images[sample_same_class_indices(pool.labels, rng)] for _ in range(views - 1)]
        return _build_dataset([pool.images, *paired_views], pool.labels)

    data = pair_images(load_images(download_directory, source, split))
    if split != "test":
        return data, None
    unused_pool = load_images(download_directory, source, "train")
    held_out_rows = rng.permutation(len(unused_pool.labels))[: len(data)]
    return data, pair_images(unused_pool.take_rows(held_out_rows))


def build_distinct_images(
    download_directory: Path, rng: np.random.Generator, source: str, views: int, per_class: int
) -> RecipeResult:
    """Each sample is `views` different training images of one class, and no image occurs twice."""
    train, test = (load_images(download_directory, source, split) for split in ("train", "test"))
    data = _build_shuffled_dataset(sample_stratified_subsets(train, [per_class] * views, rng), rng)
    held_out_per_class = int(np.bincount(test.labels).min()) // views
    held_out_subsets = sample_stratified_subsets(test, [held_out_per_class] * views, rng)
    return data, _build_shuffled_dataset(held_out_subsets, rng)


def build_mnist_usps(
    download_directory: Path, rng: np.random.Generator, per_class: int = 500, held_out_per_class: int = 200
) -> RecipeResult:
    """View 1 is an MNIST digit; view 2 is a USPS digit of its class, zero-padded to 28 × 28."""
    mnist, usps = load_images(download_directory, "mnist"), load_images(download_directory, "usps")
    usps = LabelledImages(np.pad(usps.images, ((0, 0), (6, 6), (6, 6))), usps.labels)
    subsets_by_source = [
        sample_stratified_subsets(pool, [per_class, held_out_per_class], rng) for pool in (mnist, usps)
    ]
    data, held_out = (_build_shuffled_dataset(pools, rng) for pools in zip(*subsets_by_source, strict=True))
    return data, held_out


def build_published_pairs(download_directory: Path, rng: np.random.Generator) -> RecipeResult:
    """MNIST and USPS digits as DEMVC's authors paired them."""
    from scipy.io import loadmat

    with ZipFile(download_directory / "mnist-usps-published" / "2V_MNIST_USPS.zip") as zip_file:
        variables = loadmat(BytesIO(zip_file.read("2V_MNIST_USPS.mat")))
    views = [variables[name][..., 0].astype(np.float32, order="C") for name in ("X1", "X2")]
    return _build_dataset(views, variables["Y"].ravel()), None


def build_noisy_rotating(
    download_directory: Path, rng: np.random.Generator, split: str = "all"
) -> RecipeResult:
    """View 1 is another image of the digit plus uniform noise; view 2 is the image, rotated by up to 45°."""

    def pair_images(pool: LabelledImages) -> Dataset:
        noise = rng.random(pool.images.shape, np.float32)
        noisy_images = np.minimum(pool.images[sample_same_class_indices(pool.labels, rng)] + noise, 1)
        angles = rng.uniform(-45, 45, len(noisy_images))
        rotated_images = [
            ndimage.rotate(image, angle, reshape=False, order=1)
            for image, angle in zip(pool.images, angles, strict=True)
        ]
        return _build_dataset([noisy_images, np.stack(rotated_images)], pool.labels)

    data = pair_images(load_images(download_directory, "mnist", split))
    if split != "train":
        return data, None
    return data, pair_images(load_images(download_directory, "mnist", "test"))


def build_digits(download_directory: Path, rng: np.random.Generator) -> RecipeResult:
    """scikit-learn's bundled 8 × 8 digits: an image, and a mirrored image of the same class."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    images, labels = (digits.images / 16).astype(np.float32), digits.target
    return _build_dataset([images, images[sample_same_class_indices(labels, rng), :, ::-1]], labels), None


RECIPES: dict[str, Callable[..., RecipeResult]] = {
    "same_class": build_same_class,
    "distinct_images": build_distinct_images,
    "mnist_usps": build_mnist_usps,
    "published_pairs": build_published_pairs,
    "noisy_rotating": build_noisy_rotating,
    "digits": build_digits,
}
"""The keys are the values of `recipe` in the workflow config."""


def _read_idx_file(path: Path, header_size: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8)[header_size:]


def _build_dataset(views: list[np.ndarray], labels: np.ndarray) -> Dataset:
    return Dataset(list(views), [f"view{index + 1}" for index in range(len(views))], labels=labels)


def _build_shuffled_dataset(pools: Sequence[LabelledImages], rng: np.random.Generator) -> Dataset:
    order = rng.permutation(len(pools[0].labels))
    return _build_dataset([pool.images[order] for pool in pools], pools[0].labels[order])
