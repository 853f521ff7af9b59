"""The kernel that parses style sheets, and matches their rules against elements.

Most rules match no element of their document, so a rule's body is parsed only if it can match.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import cython

from .cache import SourceCache
from .css import EMPTY_STYLE, Style, make_uncertain, merge_styles, normalize_css, parse_rule_body

Keys = frozenset[str]

# The cost of applying a rule, as a number of rule tests.
_MERGE_COST = 20
# Pseudo-classes and pseudo-elements that do not select an element's own text in its initial state.
_IGNORED_PSEUDO_PREFIXES = tuple(
    "hover active focus visited before after selection placeholder marker -".split()
)
# Every browser knows these. One that it does not know invalidates the whole selector list.
_PORTABLE_PSEUDO_NAMES = frozenset("link root hover active focus visited before after".split())
# A selector with `:is(a, b)`. The bounds limit how much expanding it lengthens the list.
_ALTERNATIVES = (
    r"(?<![^,])((?:[^,()]{0,40}[\s>+~])?):(?:is|where)"
    r"\(([^,()]++(?:,[^,()]++){0,5}+)\)([^,()]{0,40}+)(?![^,])"
)
_UNCONDITIONAL_MEDIA = ("", "all", "screen")
_DARK_MODE_QUERY = r"(?i)@media[a-z ]*+\(\s*+prefers-color-scheme\s*+:\s*+dark\s*+\)\s*+"


class Selector(NamedTuple):
    """Selects elements that have all `keys`, and whose ancestors have all `ancestor_keys`.

    A key is a tag name, `.class`, `#id` or `[attribute`, in lower case.

    cased_keys: both kinds of keys, with classes and ids in their original case.
    is_exact: False if the selector has other conditions.
    """

    keys: Keys
    ancestor_keys: Keys
    cased_keys: Keys
    is_exact: bool


# The source of the selectors and of the body, and the condition under which the rule applies.
Rule = tuple[str, str, int]
_ALWAYS, _SOMETIMES, _IN_DARK_MODE = range(3)


def parse_style_sheet(css: str, media: str) -> tuple[Rule, ...]:
    """Return the rules of a `style` element, whose attribute of that name is `media`."""
    css = normalize_css(css).replace("<!--", " ").replace("-->", " ")
    css += "}" * css.count("{")
    rules: list[Rule] = []
    # For each open brace: the selectors or the at-rule, and the texts around nested rules.
    stack: list[tuple[str, list[str]]] = []
    top_condition = _ALWAYS if media.strip().lower() in _UNCONDITIONAL_MEDIA else _SOMETIMES
    nested_condition = _SOMETIMES
    start: cython.Py_ssize_t = 0
    offset: cython.Py_ssize_t
    for offset in range(len(css)):
        character: cython.Py_UCS4 = css[offset]
        if character == "{":
            text, _, prelude = css[start:offset].rpartition(";")
            prelude = prelude.strip()
            if stack:
                stack[-1][1].append(text)
            else:
                is_dark = "dark" in prelude and re.fullmatch(_DARK_MODE_QUERY, prelude)
                nested_condition = _IN_DARK_MODE if is_dark else _SOMETIMES
            stack.append((prelude, []))
            start = offset + 1
        elif character == "}":
            if stack:
                prelude, texts = stack.pop()
                if "@" not in prelude:
                    body = ";".join([*texts, css[start:offset]])
                    rules.append((prelude, body, nested_condition if stack else top_condition))
            start = offset + 1
    return tuple(rules)


def _parse_selector_list(source: str) -> tuple[Selector, ...]:
    """Parse comma-separated selectors, omitting those that are ignored."""
    has_alternatives = False
    if "(" in source:
        source, count = re.subn(_ALTERNATIVES, _expand_alternatives, source)
        has_alternatives = count > 0
    if "(" in source or "=" in source:
        source = re.sub(r"\([^)]*+\)?|=[^\]]*+", "", source)
    pseudo_names = re.findall(r":([\w-]++)", source.lower()) if ":" in source else ()
    is_valid = not has_alternatives and _PORTABLE_PSEUDO_NAMES.issuperset(pseudo_names)
    selectors = [_parse_selector(each.strip(), is_valid) for each in source.split(",")]
    return tuple([selector for selector in selectors if selector])


def _expand_alternatives(match: re.Match[str]) -> str:
    return ",".join([match[1] + each.strip() + match[3] for each in match[2].split(",")])


@cython.cfunc
def _parse_selector(source: str, is_exact: cython.bint) -> Selector | None:
    """Parse a selector without arguments or attribute values. Return None if it is ignored."""
    keys: list[str] = []
    ancestor_keys: list[str] = []
    # The combinator since the last simple selector, which is a space for a descendant.
    combinator: str = ""
    offset: cython.Py_ssize_t = 0
    while offset < len(source):
        character: cython.Py_UCS4 = source[offset]
        start: cython.Py_ssize_t = offset
        offset += 1
        if character.isspace():
            combinator = combinator or " "
            continue
        if character in ">+~":
            combinator, is_exact = source[start:offset], False
            continue
        if combinator:
            if combinator in " >":
                ancestor_keys.extend(keys)
            keys, combinator = [], ""
        while offset < len(source) and (source[offset].isalnum() or source[offset] in "-_"):
            offset += 1
        key: str = source[start:offset] if character in ".#" else source[start:offset].lower()
        if character == "[":
            offset = source.find("]", start) + 1 or len(source)
            keys.append("[" + source[start + 1 : offset].strip("]~|^$* \t\n").lower())
            is_exact = False
        elif character in ".#" or character.isalnum():
            keys.append(key)
        elif key == ":root":
            keys.append("html")
        elif character == ":" and key.startswith(_IGNORED_PSEUDO_PREFIXES, 1):
            return None
        elif key not in ("*", ":link"):
            is_exact = False
    if not source:
        return None
    cased_keys = frozenset(keys + ancestor_keys)
    return Selector(_fold_keys(keys), _fold_keys(ancestor_keys), cased_keys, is_exact)


@cython.cfunc
def _fold_keys(keys: Iterable[str]) -> Keys:
    return frozenset([key.lower() for key in keys])


def _parse_dark_mode_body(css: str) -> Style:
    """Omit colours: dark mode changes text and background together, and few recipients use it."""
    style = parse_rule_body(css)
    return frozenset([each for each in style if each.aspect not in ("color", "background")])


@cython.final
@cython.cclass
class StyleSheet:
    """The rules that can match in one document.

    rules: the rules of all its `style` elements.
    element_keys: the distinct `Tag.keys` of its elements.
    is_quirks_mode: whether classes and ids match in any case.
    """

    # The keys, ancestor keys and style of each rule, by one of its keys, or by "" if it has none.
    _rules_by_key: dict[str, list[tuple[Keys, Keys, Style]]]
    # The keys that a rule requires of an ancestor.
    _ancestor_keys: set[str]

    def __init__(self, rules: list[Rule], element_keys: set[Keys], is_quirks_mode: bool) -> None:
        self._rules_by_key, self._ancestor_keys = {}, set()
        cased_document_keys = {"html", "body"}.union(*element_keys)
        document_keys = _fold_keys(cased_document_keys)
        for selectors, body, condition in rules:
            for selector in _selector_lists[selectors]:
                keys, ancestor_keys = selector[0], selector[1]
                if not (keys <= document_keys and ancestor_keys <= document_keys):
                    continue
                style = (_dark_mode_bodies if condition == _IN_DARK_MODE else _bodies)[body]
                if not style:
                    break
                has_same_case = is_quirks_mode or selector.cased_keys <= cased_document_keys
                if condition != _ALWAYS or not selector.is_exact or not has_same_case:
                    style = make_uncertain(style)
                # The minimum is an id or a class if there is one, which few elements have.
                key = min(keys) if keys else ""
                self._rules_by_key.setdefault(key, []).append((keys, ancestor_keys, style))
                self._ancestor_keys.update(ancestor_keys)

    def __bool__(self) -> bool:
        return bool(self._rules_by_key)

    def match_element(self, keys: Keys, ancestor_keys: Keys) -> tuple[Style, Keys, int]:
        """Return an element's style, its children's `ancestor_keys`, and the cost in rule tests."""
        keys = _fold_keys(keys)
        style = EMPTY_STYLE
        cost: cython.Py_ssize_t = len(ancestor_keys)
        for key in ["", *keys]:
            if key not in self._rules_by_key:
                continue
            for rule_keys, rule_ancestor_keys, rule_style in self._rules_by_key[key]:
                cost += 1
                if rule_keys <= keys and rule_ancestor_keys <= ancestor_keys:
                    style = merge_styles(style, rule_style)
                    cost += _MERGE_COST + len(rule_style)

        if not self._ancestor_keys.isdisjoint(keys):
            ancestor_keys = ancestor_keys | (keys & self._ancestor_keys)
        return style, ancestor_keys, cost


# A parsed selector is hundreds of times as large as its source.
_selector_lists = SourceCache(_parse_selector_list, 1 << 19)
_bodies = SourceCache(parse_rule_body)
_dark_mode_bodies = SourceCache(_parse_dark_mode_body)
