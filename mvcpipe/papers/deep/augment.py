"""Random translation and rotation of images."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mvcpipe.training.devices import use_full_precision


def warp_images(images: Tensor, max_shift: float = 0.0, max_angle: float = 0.0) -> Tensor:
    """Translate each image by up to `max_shift` of its size, and rotate it by up to `max_angle` radians."""
    image_count, _, height, width = images.shape
    with use_full_precision(images):
        shift_x, shift_y, rotation = 2 * torch.rand(3, image_count, 1, 1, device=images.device) - 1
        cos, sin = (max_angle * rotation).cos(), (max_angle * rotation).sin()
        x, y = ((torch.arange(size, device=images.device) * 2 + 1) / size - 1 for size in (width, height))
        source_x = cos * x + (2 * max_shift * shift_x - sin * y[:, None])
        source_y = sin * x + (2 * max_shift * shift_y + cos * y[:, None])
        # Clamp to the centres of the border pixels, as Apple's MPS lacks `padding_mode="border"`.
        source_x = source_x.clamp(1 / width - 1, 1 - 1 / width)
        source_y = source_y.clamp(1 / height - 1, 1 - 1 / height)
        return F.grid_sample(images, torch.stack([source_x, source_y], 3), align_corners=False)
