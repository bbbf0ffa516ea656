import pytest

from kbground.ingest import ingest_webchild
from kbground.kg.errors import InputError

PART_WHOLE = """\
to_ss|to_word|relation|from_ss|from_word|isvisual|cardinality|score
102863750|boiler|hasSubstance|114802450|steel| | |0.9
107684164|nan|hasSubstance|107569106|flour| |""|1
102084071|dog|hasPart|102158846|flag|v|1 |1
110023039|dog|hasPart|105576950|instep|v|unct|1
102084071|dog|hasSubstance|105267345|tissue| | |1
102958343|car|hasSubstance|107929519|coffee| | |0.99
102958343|car
""".replace("|", "\t")


def test_part_whole_rows_read_whole_first_and_noise_is_left_out(write, store, stored, filed):
    report = ingest_webchild(write("partof.txt", PART_WHOLE), kb=store)
    assert filed() == {
        "A boiler is made of steel.": "boiler",
        "A nan is made of flour.": "nan",
        "A dog has a flag.": "dog",
    }
    assert report.skipped == {
        "another sense of a visible thing": 1,
        "generic part or substance": 1,
        "doubtful substance of a visible thing": 1,
        "malformed row": 1,
    }
    assert all(fact["weight"] <= 0.3 and fact["license"] for fact in stored())


@pytest.mark.parametrize("with_header", [True, False])
def test_properties_and_comparisons(write, store, filed, with_header):
    properties = [
        "#x_disambi|attr|y_disambi|x|y|freq|numsources|numpatterns|source|score|higher_attr\n",
        "sofa#n#1|hasColor|green#a#1|sofa|green|9|2|2|ngram|0.7|color\n",
    ]
    comparisons = [
        "x|r|y|awps|xwps|rnorm|ywps|direction|freq|normid|observid|sources\n",
        "car|fast|bicycle|fast#a#1|car#n#1|be faster than|bicycle#n#1|forward|9|1|2|web\n",
        "snail|slow|car|slow#a#1|snail#n#1|be faster than|car#n#1|backward|9|1|3|web\n",
    ]
    files = [
        write(f"{place}.txt", "".join(lines[not with_header :]).replace("|", "\t"))
        for place, lines in enumerate([properties, comparisons])
    ]
    ingest_webchild(files, kb=store)
    assert filed() == {"A sofa can be green.": "couch", "A car is faster than a bicycle.": "car"}


@pytest.mark.parametrize("content", ["Hello.\n", "a\tb\tc\td\te\tf\tg\th\n"])
def test_another_kind_of_file_is_refused(write, store, content):
    with pytest.raises(InputError, match=r"a\.txt"):
        ingest_webchild(write("a.txt", content), kb=store)
