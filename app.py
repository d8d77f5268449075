"""Launches the page. This is what a Hugging Face Space runs."""

from app.server import serve
from app.settings import read_settings

if __name__ == "__main__":
    serve(read_settings())
