"""Convert HTML to text segments, each with the reason why it may be hidden."""

from .tags import extract_html_segments
from .tree_walk import HtmlBudget

__all__ = ["HtmlBudget", "extract_html_segments"]
