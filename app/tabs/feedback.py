"""The feedback form."""

import json
from typing import Any

import gradio as gr

from app import labels
from app.feedback import send_feedback
from app.opinion import COMMENT_LENGTH, RATED, SCORES, TAGS, Opinion
from app.page import Page, Updates
from app.painting import from_canvas
from app.views import View
from app.visitors import visitor_of
from app.widgets import heading, hidden_text, occasional, painting_of, render, widget
from model.physics.tone import TONE_BANDS


def add_feedback(page: Page) -> None:
    subject = hidden_text()
    with gr.Row():
        with gr.Column(min_width=280):
            heading("Where", "Paint where the result is wrong. Every part of this form is optional.")
            brush = widget("marks-brush", "brush")
            painting = hidden_text()
        with gr.Column(min_width=280):
            heading("How good", "From 1, wrong, to 5, right.")
            ratings = [
                gr.Radio(SCORES, label=labels.PICTURES[name], elem_id=f"rate-{name}", elem_classes="rating")
                for name in RATED
            ]
            tags = gr.CheckboxGroup([(title, tag) for tag, title in TAGS.items()], label="Faults", elem_id="tags")
            comment = gr.Textbox(label="Comment", lines=2, max_length=COMMENT_LENGTH)
            with gr.Accordion("The skin's real tone", open=False):
                tones = [("Not given", ""), *((labels.words(name), name) for name in TONE_BANDS)]
                tone = gr.Dropdown(tones, value="", label="As you would describe it", filterable=False)
                with gr.Row():
                    lab = [gr.Number(None, label=f"Measured {axis}*", min_width=70) for axis in "Lab"]
            attach = gr.Checkbox(label="Attach the photo and its maps", container=False)
            send = gr.Button("Send feedback", variant="primary")
            thanks = occasional("thanks")

    blank = {thanks: "", tags: [], comment: "", tone: ""} | dict.fromkeys([*ratings, *lab])

    def show(view: View) -> Updates:
        # A correction or a change of consent renews the result's id, but must not wipe a half-filled form.
        face = f"{view.row.created} {view.row.summary['box']}"
        return {brush: render("brush", row=view.row, size=view.photo.size, on_mask=False, subject=face), subject: face}

    def offer_attachment(request: gr.Request) -> gr.Checkbox:
        if not visitor_of(request).guest:
            return gr.Checkbox(value=True)
        return gr.Checkbox(info=f"The server's owner can then see and export them for {page.settings.keep_days} days.")

    def submit(
        request: gr.Request,
        canvas: str,
        result_id: str,
        faults: list[str],
        text: str,
        band: str,
        share: bool,
        *numbers: Any,
    ) -> Updates:
        visitor = visitor_of(request)
        marks = from_canvas(canvas, page.library.view(visitor, result_id).photo.size) > 127
        measured, scores = numbers[: len(lab)], numbers[len(lab) :]
        opinion = Opinion(
            ratings={name: score for name, score in zip(RATED, scores, strict=True) if score is not None},
            tags=faults,
            comment=text,
            tone=band or None,
            lab=None if all(value is None for value in measured) else measured,
            marks=marks if marks.any() else None,
            attach_photo=share,
        )
        send_feedback(page.library, visitor, result_id, opinion)
        return blank | {thanks: "<p class=done role=status>Thank you. Your feedback is saved.</p>"}

    page.follow(show, [brush, subject])
    page.in_browser(subject.change, f"() => {json.dumps(list(blank.values()))}", outputs=list(blank))
    page.fill(page.load, offer_attachment, None, attach)
    inputs = [painting, page.result, tags, comment, tone, attach, *lab, *ratings]
    sent = page.on(send.click, submit, inputs, list(blank), js=painting_of("marks-brush"), trigger_mode="once")
    page.in_browser(sent.success, "() => document.querySelector('#marks-brush [name=reset]').click()")
