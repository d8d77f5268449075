"""A head's pose as the angles that people read."""

import numpy as np


def angles_deg(rotation: np.ndarray) -> np.ndarray:
    """(..., 3) yaw, pitch and roll of (..., 3, 3) rotations from the head's frame to the camera's.

    The rotation is Rz(roll) Ry(yaw) Rx(pitch): positive angles turn the face to the picture's right, down, and
    anticlockwise. Roll comes last, so that turning the camera about its axis changes nothing else.
    """
    yaw = np.arcsin(-rotation[..., 2, 0].clip(-1, 1))
    pitch = np.arctan2(rotation[..., 2, 1], rotation[..., 2, 2])
    roll = np.arctan2(rotation[..., 1, 0], rotation[..., 0, 0])
    return np.degrees(np.stack([yaw, pitch, roll], axis=-1))
