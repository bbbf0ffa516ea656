"""From wikitext to plain paragraphs."""

import re
from collections import Counter

import mwparserfromhell
from mwparserfromhell import nodes
from mwparserfromhell.parser import ParserError
from mwparserfromhell.wikicode import Wikicode

from .article import BACK_MATTER
from .prose import HOLE

# Citations are most of an article's markup and none of its prose, so they go before the parser sees them.
_ASIDES = re.compile(
    r"<!--(?:[^<-]|-(?!->)|<(?!!--))*+-->|<ref\b[^<>]*/>|<ref\b[^<>]*>(?:[^<]|<(?!/?ref))*+</ref>"
)
_BACK_MATTER = re.compile(rf"\n== *(?:{BACK_MATTER}) *==")
_NOT_PROSE = re.compile(r"^[*#;:|!].*|__[A-Z]+__|'{2,}", re.MULTILINE)
_DISAMBIGUATION = re.compile(
    r"\{\{\s*(?:[\w ]{0,30}disambig(?:uation)?|dab|disamb|geodis|hndis|set index[\w ]{0,20})\s*[|}]",
    re.IGNORECASE,
)
_MEDIA = re.compile(r"\s*(?:file|image|category|media|[a-z]{2,3}):\S", re.IGNORECASE)
_SILENT_TEMPLATE = re.compile(
    r"cit(?:e|ation)\b|sfn|efn|refn|r$|rp$|cn$|fact$|ref$|anchor$|clarify|when$|who$|which$|by whom|dubious"
    r"|dead link|verif|better source|page needed|failed verif|update"
)
_SYMBOLS = {
    "nbsp": " ",
    "ndash": "–",
    "mdash": "—",
    "snd": " – ",
    "spaced ndash": " – ",
    "'": "'",
    "'s": "'s",
}
_SHOWS_LAST_VALUE = frozenset(
    {"lang", "nowrap", "nobr", "transl", "small", "sic", "linktext", "math", "mvar"}
)
_RANGE_WORDS = frozenset({"to", "-", "–", "and", "or", "by", "x"})
_TEXT_TAGS = frozenset(
    {"b", "i", "u", "em", "strong", "span", "small", "big", "sub", "abbr", "nowiki", "code", "p"}
)
_FORMULA_TAGS = frozenset({"math", "chem", "sup"})
_BRACKET = re.compile(r"[][{}<>]")
_OPENING = {"]": "[", "}": "{", ">": "<"}
_MOST_OPEN = 80
_LONGEST_SECTION = 60_000


def is_disambiguation(wikitext: str) -> bool:
    return _DISAMBIGUATION.search(wikitext) is not None


def plain_text(wikitext: str, wanted: int) -> str:
    """The paragraphs of enough sections to give `wanted` characters, without lists and tables."""
    wikitext = _ASIDES.sub("", _BACK_MATTER.split(wikitext, maxsplit=1)[0])
    paragraphs: list[str] = []
    for section in re.split(r"\n==.*", wikitext):
        section = section[:_LONGEST_SECTION]
        if _is_tangled(section):
            continue
        try:
            text = _text(mwparserfromhell.parse(section, skip_style_tags=True))
        except (ParserError, RecursionError):
            continue
        for block in _NOT_PROSE.sub("", text).split("\n\n"):
            # A template on a line of its own is a box or a banner, and leaves no gap in a sentence.
            lines = [line for line in block.split("\n") if line.strip(f" {HOLE}")]
            paragraphs.append(" ".join(lines).replace(f".{HOLE}", ".").lstrip(f" {HOLE}"))
            wanted -= len(paragraphs[-1])
        if wanted <= 0:
            break
    return "\n".join(filter(None, paragraphs))


def _is_tangled(section: str) -> bool:
    """The parser's time grows with the square of the number of brackets that are left open."""
    open_brackets: Counter[str] = Counter()
    for bracket in _BRACKET.findall(section):
        if opening := _OPENING.get(bracket):
            open_brackets[opening] -= open_brackets[opening] > 0
        else:
            open_brackets[bracket] += 1
            if open_brackets[bracket] > _MOST_OPEN:
                return True
    return False


def _text(code: Wikicode | None) -> str:
    return "".join(map(_node_text, code.nodes)) if code else ""


def _node_text(node: nodes.Node) -> str:
    if isinstance(node, nodes.Text):
        return node.value
    if isinstance(node, nodes.Wikilink):
        return "" if _MEDIA.match(str(node.title)) else _text(node.text or node.title).lstrip(":")
    if isinstance(node, nodes.Template):
        return _template_text(node)
    if isinstance(node, nodes.HTMLEntity):
        return node.normalize()
    if isinstance(node, nodes.ExternalLink):
        return _text(node.title) if node.brackets else HOLE
    if isinstance(node, nodes.Tag):
        tag = str(node.tag).lower()
        if tag in ("li", "dt", "dd"):
            return "*"
        return _text(node.contents) if tag in _TEXT_TAGS else HOLE if tag in _FORMULA_TAGS else " "
    return ""


def _template_text(template: nodes.Template) -> str:
    name = str(template.name).strip().lower()
    if name in _SYMBOLS or _SILENT_TEMPLATE.match(name):
        return _SYMBOLS.get(name, "")
    if name not in _SHOWS_LAST_VALUE and name not in ("convert", "cvt"):
        return HOLE
    values = [
        _text(parameter.value).strip().removesuffix("(-)")
        for parameter in template.params
        if not parameter.showkey
    ]
    if name in _SHOWS_LAST_VALUE:
        return "".join(values[-1:])
    return " ".join(values[: 4 if _RANGE_WORDS.intersection(values[1:2]) else 2])
