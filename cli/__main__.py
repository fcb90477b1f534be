"""``python -m bayespitch.cli``, for where the script is not on the path."""

from .main import app

app(prog_name="bayespitch")
