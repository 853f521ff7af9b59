"""The comments and quoted strings of structured header fields (RFC 5322, section 3.2)."""

import re

QUOTED_STRING = r'"(?:[^"\\]|\\(?s:.))*+"'
_DELIMITER = r'\\(?s:.)|[()"]'


def remove_comments(value: str) -> tuple[str, bool]:
    """Return `value` with a space for each comment, and whether its delimiters are balanced.

    If a comment or a quoted string is not closed, only the delimiters are removed, so that it
    cannot hide the rest of the field.
    """
    if "(" not in value and '"' not in value:
        return value, True
    pieces, start, depth, is_quoted = [], 0, 0, False
    for match in re.finditer(_DELIMITER, value):
        if (delimiter := match[0]) == '"':
            is_quoted = not (is_quoted or depth)
        elif delimiter == "(" and not is_quoted:
            if not depth:
                pieces.append(value[start : match.start()])
            depth += 1
        elif delimiter == ")" and depth:
            depth, start = depth - 1, match.end()
    if depth or is_quoted:
        return re.sub(r'[()"\\]', " ", value), False
    return " ".join([*pieces, value[start:]]), True


def unquote_string(word: str) -> str:
    """Return the text of `word`, which may be a quoted string."""
    return re.sub(r"\\(?s:(.))", r"\1", word[1:-1]) if word.startswith('"') else word
