"""EARN's seven-slot parse of an English phrase, by rules and closed word lists.

"small red shiny mug on the left next to a laptop" has the subject mug, colour red, size small, location left,
relation "next to", object laptop and attribute shiny.
"""

from dataclasses import dataclass, field

from . import parser_words as lists
from .parser_slots import Comparison, Ordinal, Parse, Relation, Role, Word
from .parser_words import Piece, Tag

__all__ = ["Comparison", "Ordinal", "Parse", "Relation", "Role", "Word", "parse"]


def parse(phrase: str) -> Parse:
    return _Parser(phrase).run()


_MODIFIERS = {Tag.COLOUR: Role.COLOUR, Tag.SIZE: Role.SIZE, Tag.ADJECTIVE: Role.ATTRIBUTE}
_CONTENT = (Tag.NOUN, Tag.VERB, *_MODIFIERS)
_BEFORE_MODAL = (Tag.FRAME, Tag.RELATIVE, Tag.PURPOSE)
_AFTER_MODAL = (Tag.NOUN, Tag.ADJECTIVE, Tag.COPULA, Tag.FILLER, Tag.PURPOSE)
_END = Piece(Tag.PAUSE, "", 0, 0)


@dataclass(slots=True)
class _Mention:
    """A noun phrase being read, as indices of pieces, with the relation that introduced it."""

    relation: str = ""
    link: int | None = None
    anchor: int = 0
    members: list[int] = field(default_factory=list)
    nouns: list[int] = field(default_factory=list)


class _Parser:
    """One pass from left to right. Noun phrases are collected, and get their roles when they close."""

    def __init__(self, phrase: str) -> None:
        self.phrase = phrase
        self.folded = lists.fold(phrase)
        self.pieces = lists.scan(self.folded)
        self.roles = [Role.OTHER] * len(self.pieces)
        self.entities = [0] * len(self.pieces)
        self.negated = [False] * len(self.pieces)
        self.chain: list[Relation] = []
        self.purposes: list[str] = []
        self.mention: _Mention | None = _Mention()
        self.has_subject = False
        self.negating = False
        # The entity that a following relation describes.
        self.focus = 0

    def run(self) -> Parse:
        index = 0
        while index < len(self.pieces):
            if self._opens_purpose(index):
                index = self._read_purpose(index)
            else:
                self._read(index)
                index += 1
        self._close()
        return self._result()

    def _at(self, index: int) -> Piece:
        return self.pieces[index] if 0 <= index < len(self.pieces) else _END

    def _opens_purpose(self, index: int) -> bool:
        before, piece, after = self._at(index - 1), self.pieces[index], self._at(index + 1)
        named = self.has_subject or bool(self.mention and self.mention.nouns)
        if piece.tag is Tag.PURPOSE:
            # "the used plate", "a soda can on the left"
            is_can = (
                piece.value == "can" and after.tag not in _AFTER_MODAL and before.tag not in _BEFORE_MODAL
            )
            return not is_can and (named or before.tag not in (Tag.DETERMINER, Tag.PLACE, *_MODIFIERS))
        if piece.value == "where":
            return named
        if piece.tag is Tag.COPULA:  # "... is a form of transport"
            return named and after.value in ("a", "an")
        if piece.value == "to":
            return after.tag in (Tag.NOUN, Tag.COPULA, Tag.ADJECTIVE) or after.value in ("with", "wearing")
        if piece.tag is not Tag.NOUN and piece.value not in ("he", "she", "they"):
            return False
        if before.tag is Tag.RELATIVE:
            # "that keeps food cold" and "what keeps food cold", but "what animal" and "whose hat"
            verb = piece.value.endswith("s") and not piece.value.endswith(("ss", "us"))
            return (named and before.value != "whose") or (verb and before.value in ("what", "who"))
        return named and (before.tag is Tag.FRAME or before.value in ("thing", "something", "anything"))

    def _read_purpose(self, start: int) -> int:
        self._close()
        end, negating = start, self.negating
        while end == start or not self._ends_purpose(end):
            piece = self.pieces[end]
            if piece.tag in _CONTENT:
                self.roles[end], self.negated[end] = Role.ATTRIBUTE, negating
            negating |= piece.tag is Tag.NEGATION or piece.value == "without"
            end += 1
        self.purposes.append(self.phrase[self.pieces[start].start : self.pieces[end - 1].end])
        self.focus, self.negating = 0, False
        return end

    def _ends_purpose(self, index: int) -> bool:
        piece, after = self._at(index), self._at(index + 1)
        if piece.tag is Tag.PLACE:
            return " " in piece.value
        if piece.tag is Tag.PREPOSITION:
            owned = after.value in ("his", "her") or self._at(index + 2).value.endswith("'s")
            return owned and piece.value in ("in", "on", "by", "at")
        if piece.tag is Tag.SPATIAL:
            return after.tag is not Tag.PAUSE and not piece.value.endswith(" than")
        return piece.tag is Tag.PAUSE

    def _read(self, index: int) -> None:
        piece, mention = self.pieces[index], self.mention
        match piece.tag:
            case Tag.NOUN | Tag.PURPOSE:
                self._add(index, noun=True)
            case Tag.COLOUR | Tag.SIZE | Tag.ADJECTIVE:
                self._read_modifier(index)
            case Tag.PLACE | Tag.ORIGIN | Tag.ORDINAL:
                self._read_place(index)
            case Tag.VERB:
                self._read_verb(index)
            case Tag.PREPOSITION if piece.value == "of" and mention and self._is_partitive(index, mention):
                mention.members = [member for member in mention.members if member not in mention.nouns[-1:]]
                mention.nouns.clear()
            case Tag.PREPOSITION | Tag.SPATIAL:
                self._relate(index)
            case Tag.NEGATION:
                if mention and mention.members:
                    self._close()
                self.negating = True
            case Tag.AND | Tag.PAUSE:
                self._read_break(index)
            case Tag.DETERMINER | Tag.POSSESSIVE | Tag.RELATIVE | Tag.COPULA | Tag.FRAME | Tag.REQUEST:
                if mention and mention.nouns:
                    self._close()
                if piece.tag is Tag.COPULA and self._at(index - 1).tag is not Tag.RELATIVE:
                    self.focus = 0

    def _is_partitive(self, index: int, mention: _Mention) -> bool:
        """The head follows this "of": "a slice of cake", "the taller of the two vases"."""
        return self._at(index - 1).value in lists.PORTIONS or not (mention.nouns or mention.relation)

    def _add(self, index: int, noun: bool = False) -> None:
        if self.mention is None:
            # "woman blue jeans" leaves out its "with".
            self.mention = _Mention("with" if self.has_subject else "")
        self.mention.members.append(index)
        if noun:
            self.mention.nouns.append(index)
        self.negated[index] = self.negating

    def _read_modifier(self, index: int) -> None:
        mention = self.mention
        if mention and mention.nouns:
            # "blue shirt tall guy" has yet to name its subject.
            is_worn = not mention.relation and self.pieces[mention.nouns[-1]].value in lists.CLOTHES
            if not is_worn:
                self._close()
        self._add(index)

    def _read_place(self, index: int) -> None:
        piece, before, after = self.pieces[index], self._at(index - 1), self._at(index + 1)
        mention = self.mention
        in_object = bool(mention and mention.relation)
        if before.tag is Tag.POSSESSIVE and piece.value in ("back", "front", "top", "rear"):
            return self._add(index, noun=True)
        if piece.value == "top" and (
            before.value == "tank" or (before.tag is Tag.COLOUR and in_object and after.tag is not Tag.PLACE)
        ):
            return self._add(index, noun=True)
        preposition, has_article, _ = piece.value.partition(" the ")
        names_a_thing = after.tag is Tag.NOUN and after.value not in lists.GENERIC
        if piece.tag is Tag.PLACE and has_article and " " not in preposition and names_a_thing:
            # "on the top shelf"
            self._relate(index, preposition)
            return self._add(index)
        if mention and not mention.nouns and (not in_object or not (has_article or mention.members)):
            return self._add(index)
        if in_object or after.tag is not Tag.NOUN or " " in self.folded[piece.start : piece.end]:
            negating = self.negating and not (mention and mention.members)
            self._close()
            self.negating = negating
        self.roles[index], self.negated[index] = Role.LOCATION, self.negating
        self.focus, self.negating = 0, False
        return None

    def _read_verb(self, index: int) -> None:
        before, after, mention = self._at(index - 1), self._at(index + 1), self.mention
        if mention and not mention.nouns and self.pieces[index].value not in lists.HAVING:
            # "standing guy", "a striped shirt"; but "man in red eating cake"
            ends_colour = bool(mention.relation) and before.tag is Tag.COLOUR
            if not (ends_colour and self.pieces[index].value.endswith("ing")):
                return self._add(index)
        if self.pieces[index].value.endswith("ed") and after.tag is Tag.NOUN:
            return self._add(index)
        return self._relate(index)

    def _read_break(self, index: int) -> None:
        mention, after = self.mention, self._at(index + 1)
        if mention and not mention.nouns and after.tag in _MODIFIERS:
            return  # "black and white cat"
        self._close()
        self.focus, self.negating = 0, False
        continues = self.pieces[index].tag is Tag.AND and after.tag is not Tag.VERB
        if continues and mention and mention.relation and mention.nouns:
            self.mention = _Mention(mention.relation, anchor=mention.anchor)
            self.negating = self.pieces[index].value == "or" and self.negated[mention.nouns[-1]]
        elif after.value == "the" and self._at(index + 2).value in lists.GENERIC and self.has_subject:
            # "a dish for soup, the one on the left" speaks of the subject again.
            self.pieces[index + 2] = self.pieces[index + 2]._replace(tag=Tag.FILLER)

    def _relate(self, index: int, name: str | None = None) -> None:
        piece, previous = self.pieces[index], self.mention
        # In "not sitting on a chair" the negation reaches past the verb.
        negating = self.negating and not (previous and previous.members)
        self._close()
        self.negating = negating or piece.value == "without"
        self.negated[index] = self.negating
        anchor = self.focus
        if anchor and piece.tag is Tag.VERB and self.chain[anchor - 1].object not in lists.PEOPLE:
            anchor = self.focus = 0
        self.mention = _Mention(name or piece.value.replace("without", "with"), index, anchor)

    def _close(self) -> None:
        mention, self.mention = self.mention, None
        if mention is None:
            return
        members, nouns = mention.members, mention.nouns
        if members:
            self.negating = False
            last = self.pieces[members[-1]].value
            # "left of the red" leaves out its noun; "in red" and "standing tall" have none.
            is_described = mention.relation in lists.HAVING or mention.relation.endswith("ing")
            if not nouns and not is_described and (mention.relation or last == "orange"):
                nouns = members[-1:]
        head = self._head(nouns, is_subject=not mention.relation)
        entity = len(self.chain) + 1 if head and mention.relation else mention.anchor
        for index in members:
            tag = self.pieces[index].tag
            is_place = tag in (Tag.PLACE, Tag.ORIGIN, Tag.ORDINAL)
            self.roles[index] = Role.LOCATION if is_place else _MODIFIERS.get(tag, Role.ATTRIBUTE)
            self.entities[index] = entity
        for index in head:
            self.roles[index] = Role.OBJECT if mention.relation else Role.SUBJECT
        if head and mention.relation:
            self._extend_chain(mention, head)
        elif head:
            self.has_subject = True
        elif mention.link is not None and self.pieces[mention.link].tag is Tag.VERB:
            self.roles[mention.link], self.entities[mention.link] = Role.ATTRIBUTE, mention.anchor

    def _head(self, nouns: list[int], is_subject: bool) -> list[int]:
        """The last noun, with the one before it if they make a name. A person wins: "guy glasses"."""
        if not nouns:
            return []
        people = [index for index in nouns if is_subject and self.pieces[index].value in lists.PEOPLE]
        if people and self.pieces[nouns[-1]].value in lists.CLOTHES | lists.PEOPLE:
            return people[-1:]
        last, before = nouns[-1], self._at(nouns[-1] - 1).value
        is_name = last - 1 in nouns and before not in lists.CLOTHES and not before.endswith("'s")
        return [last - 1, last] if is_name and self.pieces[last].value not in lists.GENERIC else [last]

    def _extend_chain(self, mention: _Mention, head: list[int]) -> None:
        name = " ".join(self.pieces[index].value for index in head)
        first, last = self.pieces[mention.members[0]], self.pieces[mention.members[-1]]
        description = self.phrase[first.start : last.end]
        if mention.link == mention.members[0]:
            description = description.split(maxsplit=2)[-1]
        self.chain.append(
            Relation(mention.relation, name, description, mention.anchor, self.negated[head[-1]])
        )
        if mention.link is not None and mention.link != mention.members[0]:
            self.roles[mention.link], self.entities[mention.link] = Role.RELATION, len(self.chain)
        # What someone wears or holds is rarely described further: "man in a hat next to the door".
        is_carried = name.rpartition(" ")[2] in lists.CLOTHES or mention.relation in lists.HAVING - {"in"}
        self.focus = mention.anchor if is_carried else len(self.chain)

    def _result(self) -> Parse:
        words: list[Word] = []
        slots: dict[Role, list[str]] = {role: [] for role in Role}
        comparisons: list[Comparison] = []
        rank = origin = None
        for piece, role, entity, negated in zip(
            self.pieces, self.roles, self.entities, self.negated, strict=True
        ):
            for match in lists.WORD.finditer(self.folded, piece.start, piece.end):
                text = match[0]
                words.append(Word(text, *match.span(), role, entity, negated))
                if text in lists.DEGREES and role not in (Role.SUBJECT, Role.OBJECT, Role.OTHER):
                    described = self.chain[entity - 1].anchor if role is Role.RELATION else entity
                    comparisons.append(Comparison(*lists.DEGREES[text], described))
            if entity or negated:
                continue
            if role is not Role.LOCATION:
                slots[role].append(piece.value)
            elif piece.tag is Tag.ORDINAL:
                rank = rank or lists.ORDINALS[piece.value]
            elif piece.tag is Tag.ORIGIN:
                origin = origin or lists.directions(piece.value)[0]
            else:
                slots[role] += lists.directions(piece.value)
        location = tuple(dict.fromkeys(slots[Role.LOCATION] + ([origin] if origin and not rank else [])))
        own = [relation for relation in self.chain if not relation.anchor and not relation.negated]
        return Parse(
            subject=tuple(slots[Role.SUBJECT]),
            colour=tuple(slots[Role.COLOUR]),
            size=tuple(slots[Role.SIZE]),
            location=location,
            relation=tuple(relation.name for relation in own),
            object=tuple(relation.object for relation in own),
            attribute=tuple(slots[Role.ATTRIBUTE]),
            words=tuple(words),
            chain=tuple(self.chain),
            ordinal=Ordinal(rank, origin or next(iter(location), None)) if rank else None,
            comparisons=tuple(comparisons),
            purpose=", ".join(self.purposes),
        )
