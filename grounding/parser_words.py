"""The parser's closed word lists, and the scanner that cuts a phrase into tagged pieces with them."""

import re
from enum import Enum, auto
from typing import NamedTuple


class Tag(Enum):
    NOUN = auto()
    ADJECTIVE = auto()
    COLOUR = auto()
    SIZE = auto()
    PLACE = auto()  # "left", "in the top corner"
    ORIGIN = auto()  # "from the left"
    ORDINAL = auto()
    SPATIAL = auto()  # "next to": nearly always about the photo
    PREPOSITION = auto()  # "in": about the photo, or part of a description of use
    VERB = auto()
    PURPOSE = auto()  # "for", "can": opens a description of use
    DETERMINER = auto()
    POSSESSIVE = auto()
    RELATIVE = auto()
    COPULA = auto()
    NEGATION = auto()
    AND = auto()
    PAUSE = auto()
    REQUEST = auto()  # "show me", "where is"
    FRAME = auto()  # "in this image"
    FILLER = auto()


class Piece(NamedTuple):
    tag: Tag
    value: str
    start: int
    end: int


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _groups(text: str) -> dict[str, str]:
    """From "key:a,b" to {"a": "key", "b": "key"}."""
    entries = (entry.split(":") for entry in text.split())
    return {word: key for key, words in entries for word in words.split(",")}


GENERIC = _words(
    "thing things something anything object objects item items one ones stuff kind type sort entity"
)
PEOPLE = _words(
    """person people man men woman women guy guys lady ladies girl girls boy boys kid kids child children
    dude baby toddler player batter catcher umpire skier surfer rider adult male female teen teenager mom
    dad mother father bride groom gentleman chef officer worker"""
)
CLOTHES = _words(
    """shirt tshirt t-shirt tee top jacket coat sweater hoodie sweatshirt vest dress skirt suit uniform jersey
    pants trousers jeans shorts hat cap helmet scarf tie apron glasses sunglasses shoes boots gloves sleeves
    sleeve outfit clothes clothing blouse tank wetsuit robe hair beard"""
)
# "A slice of cake" is cake.
PORTIONS = _words(
    "one slice slices piece pieces pair bunch kind type sort half part bit chunk group pile stack set"
)
HAVING = _words("with in wearing holding carrying")
ORDINALS = {"last": -1} | {
    word: int(rank)
    for word, rank in _groups(
        """1:first,1st 2:second,2nd 3:third,3rd 4:fourth,4th 5:fifth,5th 6:sixth,6th 7:seventh,7th
        8:eighth,8th 9:ninth,9th 10:tenth,10th"""
    ).items()
}
# Each comparative and superlative, with its quality and whether it is the superlative.
DEGREES = {
    stem + ending: (quality, ending == "est")
    for stem, quality in _groups(
        """big:bigg small:small large:larg tall:tall short:short long:long little:littl tiny:tini wide:wid
        narrow:narrow thin:thinn thick:thick fat:fatt skinny:skinni high:high low:low near:near close:clos
        far:farth,furth dark:dark light:light bright:bright old:old young:young full:full empty:empti"""
    ).items()
    for ending in ("er", "est")
}
DIRECTIONS = _groups(
    """left:left,leftmost,lefthand right:right,rightmost,righthand
    top:top,topmost,upper,uppermost,highest,higher bottom:bottom,bottommost,lower,lowest,lowermost
    middle:middle,center,centre,central,mid
    front:front,frontmost,foremost,foreground,forefront,closest,nearest,closer,nearer
    back:back,rear,backmost,background,distance,distant,farthest,furthest,farther,further"""
)
_HOURS = _groups(
    "top:12 top-right:1,2 right:3 bottom-right:4,5 bottom:6 bottom-left:7,8 left:9 top-left:10,11"
)

_LISTS = {
    Tag.COLOUR: """red orange yellow green blue purple pink brown black white grey gray silver gold golden
        tan beige maroon navy teal turquoise violet cream blond blonde khaki burgundy aqua reddish yellowish
        greenish bluish pinkish brownish whitish greyish grayish dark darker darkest lighter lightest pale
        lavender lilac magenta cyan crimson scarlet indigo mauve ivory bronze""",
    Tag.SIZE: """big bigger biggest small smaller smallest large larger largest tall taller tallest
        short shorter shortest long longer longest little littler littlest tiny tinier tiniest huge giant wide
        wider widest narrow narrower narrowest thin thinner thinnest thick thicker thickest fat fatter fattest
        slim skinny skinnier skinniest medium mini""",
    Tag.ADJECTIVE: """old older oldest young younger youngest elderly new empty emptier emptiest full fuller
        fullest open shut shiny blurry bright brighter brightest clear plain plaid wooden metal metallic
        plastic ceramic leather round square rectangular flat sharp soft fluffy furry fuzzy bald clean dirty
        wet dry fresh ripe raw whole partial visible hidden broken cut bent deep shallow heavy high low floral
        curly upright asleep electric electronic portable hollow transparent pretty cute happy far""",
    Tag.SPATIAL: """above below under underneath beneath behind beside besides near nearby between among
        against atop alongside opposite facing touching""",
    Tag.PREPOSITION: "in on at by with of to from into onto over inside outside around across along toward "
    "towards through within like",
    Tag.VERB: "held worn ridden eaten driven stuck hung sat",
    Tag.PURPOSE: """for can could will would should may might must used made designed meant capable able i
        you we i'm i'd i'll you'd you'll you're we'd he'll she'll he'd she'd how when if so because""",
    Tag.DETERMINER: "a an the this these those some another any each other two three four five six several",
    Tag.POSSESSIVE: "his her their its my your our",
    Tag.RELATIVE: "that which who whom whose what where that's who's what's",
    Tag.COPULA: "is are was were be been being it's",
    Tag.NEGATION: """not no never non neither nor isn't aren't wasn't doesn't don't can't won't cannot hasn't
        isnt arent doesnt dont cant except""",
    Tag.AND: "and or & but while",
    Tag.FILLER: """very most more just only almost mostly partly partially slightly directly immediately all
        also too really usually often sometimes mainly there here it them him me us he she they do does did as
        than up down out off away please both color colour colored coloured""",
}
_TAGS = {word: tag for tag, words in _LISTS.items() for word in words.split()}
_TAGS |= dict.fromkeys(ORDINALS, Tag.ORDINAL)

_SYNONYMS = {
    "has": "with", "have": "with", "having": "with", "w": "with", "wears": "wearing", "wear": "wearing",
    "holds": "holding", "carries": "carrying", "rides": "riding", "sits": "sitting", "stands": "standing",
    "lies": "lying",
}  # fmt: skip
_NOT_INFLECTED = _words(
    """thing something anything nothing everything building ceiling ring earring string spring wing swing king
    frosting icing topping filling dressing pudding dumpling clothing painting railing awning bedding siding
    duckling evening morning lightning stocking bed sled shed seed speed weed breed steed moped"""
)
_NOT_ADJECTIVES = _words("table vegetable cable stable turntable bible convertible handful spoonful radish")

_DIRECTION = "(?:{})".format("|".join(sorted(DIRECTIONS, key=len, reverse=True)))
_PLACE = (
    rf"(?:(?:far|very|extreme|most)_)*{_DIRECTION}\b"
    rf"(?:_(?:{_DIRECTION}|most|hand(?=_(?:side|corner))|side|corner|edge|end|row|half)\b)*"
)
_AT = r"(?:(?:on|in|at|to|towards?|near)_(?:the_)?)"
_PICTURE = r"(?:(?:the|this)_)?(?:image|picture|photo|photograph|pic|scene)\b(?!_frame)"
_VIEWER = r"(?:(?:the_)?(?:camera|viewer|photographer)|us|you|me)\b"
_PATTERNS = {
    "frame": rf"(?:in|of|from)_(?:{_PICTURE}|the_frame\b)",
    "request": r"(?:(?:can|could|would)_you_)?(?:(?:show|give|hand|bring|get|pass|fetch|find)_me|find|locate"
    r"|point_(?:to|at|out)|pick_(?:up|out)|look_for|i_(?:need|want)(?!_to\b)"
    r"|(?:where|what|which|who|this|there|it)(?:_is|_are|['’]s))\b",
    "depth": rf"(?:closest|nearest|closer|nearer|f[au]rthest|f[au]rther)_(?:to_|(?:away_)?from_)?{_VIEWER}",
    "clock": r"(?:at_)?(?:1[0-2]|[1-9])(?: ?o[ '’]*clock| ?[ap]m)\b|at_(?:1[0-2]|[1-9])$",
    "origin": rf"from_(?:the_)?{_PLACE}",
    "extreme": rf"(?:closest|nearest|f[au]rthest)_(?:to|on)_(?:the_)?{_PLACE}(?!_of\b)",
    "spatial": r"(?:right_)?(?:(?:next|close|closer|closest|nearer|nearest|near|adjacent)_to"
    r"|(?:closest|nearest|nearer)(?=_(?:the|his|her|a)\b)"
    r"|(?:far|f[au]rther|f[au]rthest|away|across)_(?:away_)?from|in[ -]?front_of|on_top_of|in_between"
    rf"|(?:{'|'.join(word for word in DEGREES if word.endswith('er'))})_than)\b"
    r"|right_(?:behind|beside|above|below|under|by)\b",
    "side": rf"(?:{_AT}{_PLACE}|{_PLACE}(?<!most)(?<!est))_of\b"
    rf"(?!_(?:{_PICTURE}|the_frame|(?:the_)?(?:two|three|four|them|all)\b(?!_\w)))",
    "place": rf"{_AT}?{_PLACE}(?!-\w)",
    "negation": r"(?:other|rather)_than\b|instead_of\b",
    "shade": r"(?:light|bright|deep)"
    r"(?=_(?:red|orange|yellow|green|blue|purple|pink|brown|gr[ae]y|colou?red)\b)",
    "pause": r"[,;:.?!()]",
}
WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*(?: ?['’] ?(?:s|t|re|ll|d|ve|m)\b)?|&", re.IGNORECASE)
_SCANNER = re.compile(
    "|".join(f"(?P<{name}>{pattern.replace('_', '[ -]+')})" for name, pattern in _PATTERNS.items())
    + f"|{WORD.pattern}"
)
_GROUP_TAGS = {
    "frame": Tag.FRAME, "request": Tag.REQUEST, "depth": Tag.PLACE, "clock": Tag.PLACE,
    "origin": Tag.ORIGIN, "extreme": Tag.PLACE, "spatial": Tag.SPATIAL, "side": Tag.SPATIAL,
    "place": Tag.PLACE, "negation": Tag.NEGATION, "shade": Tag.COLOUR, "pause": Tag.PAUSE,
}  # fmt: skip
_SEPARATORS = re.compile(r"[\s_]")


def fold(phrase: str) -> str:
    """Lower case and plain spaces, with every character kept in its place."""
    return _SEPARATORS.sub(" ", phrase.replace("İ", "i").lower())


def directions(text: str) -> list[str]:
    """The directions named in a place, such as ["top", "left"]. In "farthest left", only the side counts."""
    words = [word for word in text.replace("-", " ").split() if word in DIRECTIONS]
    return [DIRECTIONS[word] for word in words if word == words[-1] or not word.endswith(("thest", "sest"))]


def scan(folded: str) -> list[Piece]:
    pieces = []
    for match in _SCANNER.finditer(folded):
        value, group = " ".join(match[0].split()), match.lastgroup
        if group is None:
            tag, value = _tag(value.replace(" ", "").replace("’", "'"))
        else:
            tag = _GROUP_TAGS[group]
            if group == "side":
                value = " ".join([*directions(value), "of"])
            elif group == "clock":
                value = _HOURS["".join(filter(str.isdigit, value))]
            elif group == "spatial":
                value = value.removeprefix("right ")
        pieces.append(Piece(tag, value, *match.span()))
    return pieces


def _tag(word: str) -> tuple[Tag, str]:
    word = _SYNONYMS.get(word, word)
    if word in _TAGS:
        return _TAGS[word], word
    if word == "without":
        return Tag.PREPOSITION, word
    if "-" in word and word not in CLOTHES:
        if all(_TAGS.get(part) in (Tag.COLOUR, Tag.AND) for part in word.split("-")):
            return Tag.COLOUR, word
        if word.endswith(("ed", "ing")):
            return Tag.ADJECTIVE, word
    if len(word) > 5 and word.endswith("ly") and not word.endswith(("fly", "mily", "olly", "ssembly")):
        return Tag.FILLER, word
    if len(word) > 4 and word.endswith(("ing", "ed")) and word not in _NOT_INFLECTED:
        return Tag.VERB, word
    if (
        len(word) > 5
        and word.endswith(("less", "ful", "ous", "able", "ible"))
        and word not in _NOT_ADJECTIVES
    ):
        return Tag.ADJECTIVE, word
    return Tag.NOUN, word
