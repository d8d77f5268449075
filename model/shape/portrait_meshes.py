"""A portrait as meshes for other programs: in metres, upright, facing +Z, with the origin between the eyes."""

from functools import lru_cache

import numpy as np

from model.shape.head import HeadModel
from model.shape.mesh import Mesh, Motion
from model.shape.portrait import Portrait
from model.shape.raycast import vertex_normals
from model.shape.texture.atlas import texture_uv, uv_sources
from model.shape.texture.features import lining_shade
from model.shape.texture.skin import Skin
from model.shape.tracking.curves import Performance

METRES_PER_MM = 0.001


def head_mesh(portrait: Portrait, skin: Skin, *, neutral: bool, targets: bool = True) -> Mesh:
    """The head with no expression, or with that of its main view."""
    fitted, head = portrait.reconstruction, portrait.reconstruction.head
    vertices = fitted.neutral() if neutral else fitted.vertices(portrait.main_view)
    source = uv_sources(head)
    return Mesh(
        name="head",
        vertices=vertices[source] * METRES_PER_MM,
        triangles=head.triangle_uv,
        normals=vertex_normals(vertices, head.triangles)[source],
        uv=texture_uv(head),
        texture=skin.albedo.pixels,
        roughness=skin.roughness(),
        shade=lining_shade(head)[source],
        targets=_targets(head) if targets else {},
    )


def as_photographed(portrait: Portrait, skin: Skin, targets: bool = True) -> list[Mesh]:
    return [head_mesh(portrait, skin, neutral=False, targets=targets)]


def motion(performance: Performance) -> Motion:
    """As the camera saw it, about the head's usual place. Between the frames that were tracked, it glides."""
    shifts = performance.translations - np.median(performance.translations, axis=0)
    times_s = performance.times_s[performance.tracked] - performance.times_s[0]
    return Motion(times_s, performance.quaternions, shifts * METRES_PER_MM, performance.expressions)


@lru_cache(maxsize=4)
def _targets(head: HeadModel) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Normals turn as the mean head's do, which is near enough for any face."""
    source, at_rest = uv_sources(head), vertex_normals(head.mean, head.triangles)
    return {
        name: (shift[source] * METRES_PER_MM, (vertex_normals(head.mean + shift, head.triangles) - at_rest)[source])
        for name, shift in zip(head.expression_names, head.expression, strict=True)
    }
