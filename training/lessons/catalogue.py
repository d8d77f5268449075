"""Each kind of network's lesson."""

from pkgutil import resolve_name

from model.config import ModelConfig
from model.errors import InputError
from training.lessons.lesson import Lesson

LESSONS = {
    "paper": "training.lessons.maps:PaperLesson",
    "trunk": "training.lessons.maps:ProductionLesson",
    "3ddfa": "training.lessons.ddfa:DdfaLesson",
    "prnet": "training.lessons.prnet:PrnetLesson",
    "pifuhd": "training.lessons.pifuhd:PifuhdLesson",
    "madnet": "training.lessons.madnet:MadnetLesson",
}


def lesson_for(config: ModelConfig) -> type[Lesson]:
    return resolve_name(LESSONS[config.encoder])


def preset(name: str) -> ModelConfig:
    known: dict[str, ModelConfig] = {}
    for lesson in sorted(LESSONS, key=lambda kind: not name.startswith(kind)):
        known |= resolve_name(LESSONS[lesson]).presets
        if name in known:
            return known[name]
    raise InputError(f"there is no preset {name}; choose from {', '.join(known)}")
