"""The last round for a production model: its head alone learns tone, from features that are computed once.

A step then costs so little that it can take hundreds of photos, which the terms on their mean and their range need.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from model.encoder.estimate import Estimate
from model.encoder.production import WHOLE, ProductionEncoder
from model.errors import InputError
from model.physics.colour import reflectance_to_lab
from model.physics.levels import from_levels, to_levels
from model.physics.skin import contact_reflectance
from training.anchors import testimony, unusual_blood, unusual_spread
from training.changes import has_white_backdrop, with_occluders
from training.copies import changed_copies, with_restyled
from training.data.example import views
from training.data.packs import Batch, Pack, save_rows
from training.lessons.maps import ProductionLesson
from training.losses import masked_mean, surprise
from training.objective import STUDIO_WEIGHT
from training.pixels import Pixels, as_state, log_albedo, solve

BUNDLE = 16  # examples in a row of the packs
MOST_RENDERS, COPIES_PER_PHOTO, VIEWS_PER_PALETTE = 9000, 7, 3
OCCLUDED_PHOTOS = 0.3
WEIGHTS = {
    "tone": 120.0,
    "blood": 40.0,
    "same_tone": 30.0,
    "views": 90.0,
    "palette": 250.0,
    "studio_testimony": 400.0,
    "testimony": 1100.0,
    "exposure_spread": 1.0,
    "real_spread": 5.0,
    "usual_blood": 550.0,
    "kept": 4.0,
}
RESTYLED_WEIGHT = 50.0  # more, in `same_tone`
NUDGE = 0.05  # of the melanin level, for a slope
MAPS_SHARE = 0.3  # of the head's effect on the maps, in `kept`


class ToneLesson(ProductionLesson):
    network: ProductionEncoder

    def packs(self) -> dict[str, Pack]:
        if not self.run.start_from or self.run.feedback:
            raise InputError("--loss tone finishes a trained model: give --start-from, and no --feedback")
        pictures = super().packs()
        self.network.eval().requires_grad_(False).head.requires_grad_(True)
        rng, real = np.random.default_rng(self.run.seed), pictures["real"]
        kinds = {
            "rendered": self._renders(pictures["rendered"], rng),
            "changed": self._changed_photos(real, rng),
            "palettes": self._palettes(real, rng),
        }
        files = {kind: self.run.out / "training" / f"read-{kind}.safetensors" for kind in kinds}
        for kind, bundles in kinds.items():
            if not files[kind].exists():
                shown = tqdm(bundles, f"reading {kind}", unit_scale=BUNDLE, disable=None)
                with torch.no_grad():
                    save_rows([{name: x.float().numpy() for name, x in each.items()} for each in shown], files[kind])
        return {kind: pack for kind, file in files.items() if (pack := Pack([file]))}

    def _seen(self, pack: Pack, rows: Iterable[int]) -> Batch:
        return views(pack.rows(rows), self.run.config.size)

    def _read(self, batch: Batch, prefix: str = "") -> tuple[Estimate, Batch]:
        """What the head was given and gave, and the skin's median levels after the solve, as a report takes them."""
        given: list[Tensor] = []
        with self.network.head.register_forward_pre_hook(lambda _, inputs: given.extend(inputs)):
            estimate = self.encode(batch["crop"], batch["scene"])
        assert estimate.witness is not None
        pixels = Pixels.draw(batch["mask"])
        observed = pixels.read(batch["crop"])
        read = {
            "features": given[0],
            "answers": self._answers(given[0]),
            "levels": solve(estimate, pixels, observed, observed)[:, :2].median(2).values,
            "log_spread": estimate.exposure_spread.log(),
            "witness": estimate.witness,
        }
        return estimate, {prefix + name: values for name, values in read.items()}

    def _renders(self, pack: Pack, rng: np.random.Generator) -> Iterator[Batch]:
        order = rng.permutation(len(pack))[:MOST_RENDERS]
        for rows in _bundled(order):
            batch = with_restyled(self._seen(pack, rows))
            batch["mask"] = batch["mask"] ** 8
            truth = as_state(Pixels.draw(batch["mask"]).read(batch["truth"]))
            yield self._read(batch)[1] | {"truth": truth[:, :2].median(2).values}

    def _changed_photos(self, pack: Pack, rng: np.random.Generator) -> Iterator[Batch]:
        for _ in range(1 + COPIES_PER_PHOTO * len(pack) // BUNDLE):
            batch = with_occluders(self._seen(pack, self.draw_twos(BUNDLE, rng)), OCCLUDED_PHOTOS)
            estimate, read = self._read(batch)
            change, copies = changed_copies(batch, estimate)
            facts = {
                "log_melanin": masked_mean(change.log_melanin, batch["mask"])[:, 0],
                "studio": has_white_backdrop(batch).flatten(),
                "restyled": copies["restyled"],
            }
            yield read | self._read(copies, "copy_")[1] | facts

    def _palettes(self, pack: Pack, rng: np.random.Generator) -> Iterator[Batch]:
        pairs = np.array(VIEWS_PER_PALETTE * self.palette_rows, int)
        for chosen in _bundled(rng.permutation(len(pairs))):
            originals, copies = pairs[chosen].T
            with torch.random.fork_rng([]):  # so that both get the same views
                read = self._read(self._seen(pack, originals))[1]
            yield read | self._read(self._seen(pack, copies), "copy_")[1]

    def draw(self, packs: dict[str, Pack], rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {name: rng.integers(len(pack), size=max(1, self.run.batch // BUNDLE)) for name, pack in packs.items()}

    def _answers(self, features: Tensor) -> Tensor:
        """All that the head decides, beginning with the log doubt, and the two levels before they are bounded."""
        hidden = self.network.head(features)
        tone, tint, exposure, gloss, doubt, optics = self.network.whole(hidden).split(WHOLE, 1)
        maps = MAPS_SHARE * self.network.tone_to_maps(hidden)
        return torch.cat([doubt, tone, tint, exposure, gloss, optics, maps], 1)

    def forward(self, rows: dict[str, Batch], progress: Tensor) -> dict[str, Tensor]:
        batches = {kind: {name: x.flatten(0, 1) for name, x in batch.items()} for kind, batch in rows.items()}
        drifts = []

        def reread(batch: Batch, prefix: str = "") -> tuple[Tensor, Tensor]:
            """The (2, B) levels and the log doubt that the head now gives."""
            moved = self._answers(batch[prefix + "features"]) - batch[prefix + "answers"]
            drifts.append(moved[:, 2:].square().sum(1).mean())
            levels = (batch[prefix + "levels"].clamp(-0.99, 0.99).atanh() + moved[:, 1:3]).tanh()
            return levels.T, batch[prefix + "log_spread"] + moved[:, 0]

        rendered, photos = batches["rendered"], batches["changed"]
        (levels, log_spread), (copy_levels, _) = reread(photos), reread(photos, "copy_")
        losses = render_losses(*reread(rendered), rendered["truth"].T) | photo_losses(levels[0], copy_levels[0], photos)
        melanin, blood = from_levels(*levels)
        # A white backdrop shows the light's colour, and so the blood.
        losses["usual_blood"] = unusual_blood(melanin.log(), blood.log(), 1 - photos["studio"])
        losses["real_spread"] = unusual_spread(log_spread.exp())
        if palettes := batches.get("palettes"):
            losses["palette"] = (reread(palettes)[0] - reread(palettes, "copy_")[0])[0].abs().mean()
        losses["kept"] = torch.stack(drifts).sum()
        return {name: WEIGHTS[name] * loss for name, loss in losses.items()}


def _bundled(order: np.ndarray) -> np.ndarray:
    """(N, BUNDLE), with the last bundle filled up from the start."""
    return np.resize(order, (-(-len(order) // BUNDLE), BUNDLE))


def _ita(levels: Tensor) -> Tensor:
    """(B,) radians, of (2, B) levels."""
    lightness, _, yellowness = reflectance_to_lab(contact_reflectance(*from_levels(*levels))).unbind(1)
    return torch.atan2(lightness - 50, yellowness)


def render_losses(levels: Tensor, log_spread: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """From the (2, B) levels and the log doubts of renders."""
    found, darker = (torch.stack([levels[0] + more, levels[1].detach()]) for more in (0, NUDGE))
    error = _ita(found) - _ita(truth)
    # The interval moves melanin alone, but must also hold the error that blood causes.
    slope = (_ita(darker) - _ita(found)) / (log_albedo(darker[None]) - log_albedo(found[None]))[0]
    return {
        "tone": error.abs().mean(),
        "blood": (levels[1] - truth[1]).abs().mean(),
        "exposure_spread": surprise((error / slope.clamp(min=0.3)).detach(), log_spread),
    }


def photo_losses(before: Tensor, after: Tensor, facts: Batch) -> dict[str, Tensor]:
    """From the (B,) melanin levels of photos, in twos of one person, and of their changed copies."""
    melanin, blood = from_levels(before, before)
    wanted = to_levels(melanin * facts["log_melanin"].exp(), blood)[0] - before
    error, studio = after - before - wanted, facts["studio"]
    return {
        "same_tone": (error.abs() * (1 + STUDIO_WEIGHT * studio + RESTYLED_WEIGHT * facts["restyled"])).mean(),
        "views": ((before[::2] - before[1::2]).abs() * (1 + STUDIO_WEIGHT * studio[::2])).mean(),
        "studio_testimony": testimony(before, facts["witness"], studio),
        "testimony": testimony(before, facts["witness"], 1 - studio),
    }
