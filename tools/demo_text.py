"""Writes the demo's text: the language reference that comes with Python."""

import sys
from pathlib import Path
from pydoc_data.topics import topics

# Several topics repeat others' paragraphs, which would leak training text into the held-out part.
paragraphs = dict.fromkeys(part for text in topics.values() for part in text.strip().split("\n\n"))
Path(sys.argv[1]).write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
