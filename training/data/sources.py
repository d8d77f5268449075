"""Gather a run's examples from its folders, with test people set aside."""

from collections.abc import Sequence
from pathlib import Path

from model.errors import InputError
from training.data.batches import Examples
from training.data.cache import cached_examples
from training.data.feedback import feedback_examples
from training.data.real import photo_example
from training.data.rendered import rendered_example
from training.people import is_test, photos_in
from training.synth.sample import sample_paths


def gather(
    photos: Sequence[Path], renders: Sequence[Path], feedback: Sequence[Path], side: int, cache: Path
) -> tuple[Examples, list[Path]]:
    """The examples to learn from, and those of test people."""
    people = {photo.path: photo.person for folder in photos for photo in photos_in(folder)}
    labelled = cached_examples(list(people), photo_example, side, cache)
    training = {file: people[path] for path, file in labelled.items() if not is_test(people[path])}
    if not training:
        raise InputError("no photo with a usable face is left to train on once test people are set aside")
    samples = [path for folder in renders for path in sample_paths(folder)]
    rendered = list(cached_examples(samples, rendered_example, side, cache).values())
    if renders and not rendered:
        raise InputError("the folders of renders hold no usable sample from `synth`")
    corrected = [file for folder in feedback for file in feedback_examples(folder, side, cache)]
    return Examples(training, rendered, corrected), [file for file in labelled.values() if file not in training]
