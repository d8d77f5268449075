"""Surface normals of the landmark mesh."""

import cv2
import numpy as np

from model.face.canvas import SUBPIXEL_BITS, Canvas, fixed_point
from model.face.find import Face
from model.face.mesh import canonical_mesh
from model.photo import Box, Size

MIN_AREA_PX = 1e-3


def mesh_normals(face: Face, box: Box, size: Size) -> np.ndarray:
    """(h, w, 3) float32 unit normals: x right, y up, z to the camera. Zero off the mesh."""
    canvas, triangles = Canvas(face, box, size), canonical_mesh().triangles
    corners = (face.landmarks * [1, -1, -1])[triangles]
    facing = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    at_vertices = np.zeros((len(face.landmarks), 3))
    np.add.at(at_vertices, triangles, facing[:, None])

    far_to_near = np.argsort(corners[..., 2].mean(axis=1))
    visible = triangles[far_to_near[facing[far_to_near, 2] > MIN_AREA_PX]]
    seen = np.full(canvas.shape, -1, np.int32)
    for index, triangle in enumerate(fixed_point(canvas.points)[visible]):
        cv2.fillConvexPoly(seen, triangle, (index,), shift=SUBPIXEL_BITS)

    rows, columns = np.nonzero(seen >= 0)
    hit = seen[rows, columns]
    to_barycentric = np.linalg.inv(np.dstack([canvas.points[visible], np.ones(visible.shape)]))
    centres = np.column_stack([columns + 0.5, rows + 0.5, np.ones(len(rows))])
    weights = np.einsum("ni,nij->nj", centres, to_barycentric[hit]).clip(0, 1)
    normals = np.zeros((*canvas.shape, 3), np.float32)
    normals[rows, columns] = _unit(np.einsum("nj,njk->nk", weights, _unit(at_vertices)[visible[hit]]))
    return normals


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)
