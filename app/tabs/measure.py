"""Numbers and spectra: a clicked point, the regions, the tone, the light and the camera."""

from typing import Any

import gradio as gr

from app import plots
from app.drawing import region_outlines
from app.page import Page, Updates
from app.problems import sentence
from app.views import View
from app.visitors import visitor_of
from app.widgets import heading, render, widget
from model.errors import InputError
from model.report import probe


def _plot(name: str, title: str, note: str) -> gr.Plot:
    heading(title, note)
    return gr.Plot(show_label=False, container=False, elem_id=f"{name}-plot")


def add_measure(page: Page) -> None:
    with gr.Row():
        with gr.Column(scale=2, min_width=260):
            picker = widget("picker", "actions")
        with gr.Column(scale=3, min_width=300):
            point = widget("point")
            skin = _plot("skin", "Reflectance", "As a contact spectrophotometer would read it.")
    regions = widget("regions", "downloads")
    tone = _plot("tone", "Tone", "ITA, the individual typology angle, against faces measured with an instrument.")
    with gr.Row():
        with gr.Column(min_width=300):
            light = _plot("light", "Light", "A white-balanced photo says little about the light's spectrum.")
        with gr.Column(min_width=300):
            camera = _plot("camera", "Camera", "The bands show how much measured cameras differ.")

    def show(view: View) -> Updates:
        report = view.result.report
        return {
            picker: render("picker", row=view.row, size=view.photo.size, outlines=region_outlines(view.result)),
            point: render("point", reading=None, message="Click the skin to read one point."),
            regions: render("regions", row=view.row, report=report),
            skin: plots.skin_spectra(report),
            tone: plots.tone_range(report),
            light: plots.light_spectrum(report),
            camera: plots.camera_spectra(report),
        }

    def read_point(result_id: str, request: gr.Request, event: gr.EventData) -> tuple[Any, ...]:
        view = page.library.view(visitor_of(request), result_id)
        width, height = view.photo.size
        try:
            reading, message = probe(view.result, event.x * width, event.y * height, page.library.model), ""
        except InputError as error:
            reading, message = None, sentence(str(error))
        return render("point", reading=reading, message=message), plots.skin_spectra(view.result.report, reading)

    page.follow(show, [picker, point, regions, skin, tone, light, camera])
    page.on(picker.select, read_point, page.result, [point, skin])
