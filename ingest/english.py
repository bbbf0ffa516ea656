"""Enough English grammar to turn a triple's bare terms into a sentence. The word lists are model-written."""

import re


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


VERBS = word_set(
    """
    accept access accompany accomplish achieve acquire act add adjust admire advertise afford agree allow
    amuse annoy answer appear apply argue arrange arrive ask attach attack attend attract avoid bake balance
    bathe be beat become begin believe bend bind bite bleed block blow boil borrow bounce break breathe
    bring brush build burn buy calculate call calm capture carry carve catch cause celebrate change charge
    chase cheat check cheer chew choose chop clean cleanse clear click climb close collect comb come commit
    communicate compare compete complete conceal concentrate conduct connect consider construct consume
    contain continue control convey cook cool copy correct count cover create cross cry cure cut dance
    decide decorate defend deliver demonstrate describe destroy determine develop die dig dine dip direct
    discover dispense display dive divide do drain draw dream dress drill drink drive drop drown dry earn
    ease eat educate eliminate enhance enjoy enter entertain erase escape examine exchange exercise exist
    expand experience explain explore express extinguish fail fall fasten feed feel fight fill find finish
    fit fix flavor float flush fly fold follow forget freeze fry gain gather generate get give go govern
    grab grasp grill grind grip grow guard guide hang have heal hear heat help hide hire hit hold hug hunt
    hurt identify illuminate impress improve include increase indicate inflate inform injure insert invite
    jog join jump keep kick kill kiss know laugh launch lay lead learn leave lend let lick lie lift light
    listen live locate lock look lose lubricate magnify maintain make manage manipulate mark marry measure
    meditate meet melt memorize mix move mow navigate need obtain offer open operate organize own pack paint
    park pass pay peel perform pick place plan play please point pour practice pray prepare preserve press
    prevent print produce propel protect prove provide pull punch purchase push put quench raise reach read
    receive record recycle reduce reflect relax release relieve remember remove rent repair replace
    represent reproduce rest ride rinse rise roast roll rub run sail satisfy save say scare scoop scratch
    scream scrub seal search secure see seek sell send separate serve set settle sew shake share sharpen
    shave shine shoot shout show shut sing sit skate ski sleep slice slide slow smell smile smoke soak
    socialize solve sort speak spend spill spin spray spread stand start stay steal steer step stick stir
    stop store stretch strike study suck suffer supply support surf survive swallow sweep sweeten swim swing
    symbolize take talk taste teach tear tell test thank think throw tie tighten toast touch train transmit
    transport trap travel treat trim try turn type understand unlock use view visit wait wake walk want warm
    warn wash watch wear weigh win wipe work worship wrap write yell
    """
)
_UNCOUNTED = word_set(
    """
    acid advice air alcohol aluminum anger art bacon beef beer blood bread broccoli butter cardboard cash
    celery cement cereal chalk cheese chess chocolate clay cloth coal coffee concrete copper corn cotton
    cream cutlery death dirt dust earth education energy entertainment equipment fabric fear fire flour fog
    food fuel fun fur furniture garbage garlic gas gasoline glue gold grass hair happiness hay health heat
    history homework honey hunger ice information ink iron jam jewelry joy juice ketchup knowledge laughter
    laundry leather lettuce life love luggage mail meat metal milk money mud music mustard nature oil oxygen
    pain paint paper pasta peace plastic pleasure pork rain rice rubber salt sand sauce science sex shampoo
    silk silver skin sleep smoke snow soap soccer soil soup space spinach steam steel sugar tea tennis time
    tissue toothpaste traffic transportation trash vinegar war water wax weather wheat wine wood wool work
    yarn yogurt
    """
)
_DETERMINERS = word_set(
    """
    a all an another any anyone anything both each every everybody everyone everything four he her his i it
    its many most much my no nobody nothing one other our several she some someone something that the their
    these they this those three two we you your
    """
)
PREPOSITIONS = word_set(
    """
    about above across after against along around at behind below beneath beside between by during for from
    in inside into near of on onto outside over through to under with within without
    """
)
FUNCTION_WORDS = (
    _DETERMINERS
    | PREPOSITIONS
    | word_set(
        """
        also and are been being but called can could had has have made may more not often only sometimes
        such than them then there use used usually very was were when where which while who will would
        """
    )
)
_PARTICIPLES = dict(
    re.findall(
        r"(\w+):(\w+)",
        """
        be:been beat:beaten bend:bent bind:bound bite:bitten blow:blown break:broken bring:brought
        build:built buy:bought catch:caught choose:chosen cut:cut dig:dug do:done draw:drawn drink:drunk
        drive:driven eat:eaten feed:fed feel:felt find:found fly:flown forget:forgotten freeze:frozen
        give:given grind:ground grow:grown hang:hung hear:heard hide:hidden hit:hit hold:held hurt:hurt
        keep:kept know:known lay:laid lead:led leave:left light:lit lose:lost make:made pay:paid put:put
        read:read ride:ridden run:run say:said see:seen sell:sold send:sent set:set sew:sewn shake:shaken
        shoot:shot show:shown shut:shut sing:sung sit:sat sleep:slept speak:spoken spend:spent spin:spun
        spread:spread steal:stolen stick:stuck strike:struck sweep:swept take:taken teach:taught tear:torn
        tell:told think:thought throw:thrown tie:tied understand:understood wear:worn win:won write:written
        """,
    )
)
_IRREGULAR_PLURALS = frozenset(
    {"people", "men", "women", "children", "mice", "geese", "feet", "teeth", "cattle"}
)
_COUNTED_ING = re.compile(
    r"(?:build|ceil|paint|draw|wedd|meet|pudd|dumpl|awn|rail|stock|duckl|earr|str|spr|^.{,2})ing$"
)
_ABSTRACT = re.compile(r"(?:ness|[^c]ity|tricity|ism|ology|ics|ware)$")
_VOWEL_SOUND = re.compile(r"(?!uni[^nm]|u[bkrst][aeiou]|eu|ewe|one\b|once)[aeiou]|hour|hono|hones|heir|x\b")


def head_word(phrase: str) -> str:
    """The noun that a phrase is built on: `cup` in `small cup of tea`."""
    words = phrase.split()
    end = next(
        (i for i, word in enumerate(words) if i and (word in PREPOSITIONS or word == "that")), len(words)
    )
    return words[end - 1] if words else ""


def is_plural(phrase: str) -> bool:
    head = head_word(phrase).lower()
    return head in _IRREGULAR_PLURALS or (
        head.endswith("s") and not head.endswith(("ss", "us", "is", "ics", "gas", "lens"))
    )


def is_gerund(word: str) -> bool:
    return word.endswith("ing") and not word.endswith("thing") and not _COUNTED_ING.search(word)


def noun_phrase(phrase: str) -> str:
    """The phrase with `a` or `an` where it takes one."""
    first, head = phrase.partition(" ")[0], head_word(phrase)
    if (
        not first[:1].islower()
        or first in _DETERMINERS
        or first in PREPOSITIONS
        or head in _UNCOUNTED
        or is_plural(head)
        or is_gerund(head)
        or _ABSTRACT.search(head)
    ):
        return phrase
    return f"{'an' if _VOWEL_SOUND.match(phrase) else 'a'} {phrase}"


def gerund(phrase: str) -> str:
    """`stir soup` becomes `stirring soup`. A phrase that starts with no known verb is kept."""
    verb, space, rest = phrase.partition(" ")
    if verb not in VERBS:
        return phrase
    if verb.endswith("ie"):
        verb = verb[:-2] + "y"
    elif verb.endswith("e") and not verb.endswith("ee") and verb != "be":
        verb = verb[:-1]
    elif re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]|begin|commit|control|forget|propel|transmit", verb):
        verb += verb[-1]
    return f"{verb}ing{space}{rest}"


def participle(phrase: str) -> str:
    """`dock in harbor` becomes `docked in harbor`. A phrase that starts with no known verb is kept."""
    verb, space, rest = phrase.partition(" ")
    if verb not in VERBS:
        return phrase
    regular = re.sub(r"(?<=[^aeiou])y$", "i", gerund(verb).removesuffix("ing")).removesuffix("e") + "ed"
    return _PARTICIPLES.get(verb, regular) + space + rest


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
