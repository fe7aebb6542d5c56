"""The networks, augmentation and soft assignments that the deep methods share."""
