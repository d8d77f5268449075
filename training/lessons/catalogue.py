"""Each kind of network's lesson."""

from pkgutil import resolve_name

from model.config import ModelConfig
from model.errors import InputError
from training.lessons.lesson import Lesson
from training.run import Run

LESSONS = {
    "paper": "training.lessons.maps:PaperLesson",
    "trunk": "training.lessons.maps:ProductionLesson",
    "3ddfa": "training.lessons.ddfa:DdfaLesson",
    "prnet": "training.lessons.prnet:PrnetLesson",
    "pifuhd": "training.lessons.pifuhd:PifuhdLesson",
    "madnet": "training.lessons.madnet:MadnetLesson",
}
RENDERING = ("trunk", "3ddfa", "prnet", "pifuhd", "madnet")
TAKEN_BY = {
    "heads": RENDERING,
    "head_model": RENDERING,
    "renders": ("trunk",),
    "feedback": ("trunk",),
    "scans": ("pifuhd",),
}
LOSSES = {"pdc": "3ddfa", "vdc": "3ddfa", "wpdc": "3ddfa", "tone": "trunk"}  # with the kind that each is for
TONE_LESSON = "training.lessons.tone:ToneLesson"


def lesson_for(run: Run) -> type[Lesson]:
    """Data or a choice that the lesson would ignore is refused."""
    taken_by = TAKEN_BY | ({"loss": (LOSSES[run.loss],)} if run.loss else {})
    for option, kinds in taken_by.items():
        if getattr(run, option) and run.config.encoder not in kinds:
            presets = ", ".join(kinds).replace("trunk", "production")
            raise InputError(f"this preset has no use for --{option.replace('_', '-')}, which is for {presets}")
    return resolve_name(TONE_LESSON if run.loss == "tone" else LESSONS[run.config.encoder])


def preset(name: str) -> ModelConfig:
    known: dict[str, ModelConfig] = {}
    for lesson in sorted(LESSONS, key=lambda kind: not name.startswith(kind)):
        known |= resolve_name(LESSONS[lesson]).presets
        if name in known:
            return known[name]
    raise InputError(f"there is no preset {name}; choose from {', '.join(known)}")
