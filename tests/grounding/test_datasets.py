import gzip
import json
import pickle
from collections import OrderedDict

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbground.grounding.cases import BadCase, Box, Case
from kbground.grounding.datasets import HELD_OUT, read_cases, read_proposals, with_proposals
from kbground.kg.errors import InputError

COCO_NAME = "COCO_train2014_000000000042.jpg"
RECORD = {
    "id": "a",
    "image": "photos/1.jpg",
    "image_id": 42,
    "width": 320,
    "height": 240,
    "expression": "left cup",
    "candidates": [{"box": [10, 20, 30, 40], "category": "cup"}, {"xyxy": [90, 20, 120, 60]}],
    "targets": [0],
    "source_split": "val",
}


def write(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def kinds(cases):
    return [type(case) for case in cases]


def test_json_lines(tmp_path):
    [case] = read_cases(write(tmp_path / "a.jsonl", RECORD))
    assert case.candidates == [Box((10, 20, 40, 60), "cup"), Box((90, 20, 120, 60))]
    assert (case.image, case.photo_id, case.split) == (tmp_path / "photos/1.jpg", "coco:42", "val")
    assert case.target_boxes == [(10, 20, 40, 60)]
    windows = "\ufeff\r\n" + json.dumps(RECORD | {"image": "photos\\1.jpg"}) + "\r\n\r\n"
    write(case.image)
    assert read_cases(write(tmp_path / "b.jsonl.gz", gzip.compress(windows.encode()))) == [case]


def test_cases_share_boxes_only_where_they_are_the_same(tmp_path):
    renamed = [RECORD["candidates"][0] | {"category": "mug"}]
    lines = map(json.dumps, [RECORD, RECORD | {"candidates": renamed}, RECORD])
    first, other, again = read_cases(write(tmp_path / "a.jsonl", "\n".join(lines)))
    assert again.candidates[0] is first.candidates[0] and other.candidates == [Box((10, 20, 40, 60), "mug")]


def test_a_photos_whole_path_counts_before_its_bare_name(tmp_path):
    namesake, meant = write(tmp_path / "1.jpg"), write(tmp_path / "elsewhere/photos/1.jpg")
    path = write(tmp_path / "a.jsonl", RECORD)
    assert read_cases(path, image_roots=[tmp_path / "elsewhere"])[0].image == meant
    assert read_cases(path)[0].image == namesake


def test_bad_lines_are_named_and_the_rest_is_read(tmp_path):
    changes = [{"expression": ""}, {"expression": None}, {"targets": [2]}, {"candidates": [{"box": [1]}]}]
    lines = [json.dumps(RECORD | change).encode() for change in changes]
    content = b"\n".join([*lines, b"{oops", b"[1]", b'{"expression": "\xff"}', json.dumps(RECORD).encode()])
    cases = read_cases(write(tmp_path / "a.jsonl", content))
    assert kinds(cases) == [BadCase] * 7 + [Case]
    assert [case.id for case in cases[3:5]] == ["a", "a.jsonl:5"]
    causes = ["empty", "'expression' is missing", "target 2", "four numbers", "JSON", "object", "UTF-8"]
    for number, (case, cause) in enumerate(zip(cases, causes, strict=False), 1):
        assert f"a.jsonl:{number}: " in case.error and cause in case.error


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["box", "xyxy"]), inner),
    max_leaves=6,
)


@given(st.sampled_from(list(RECORD)), values)
def test_no_value_stops_the_reader(tmp_path_factory, field, value):
    path = write(tmp_path_factory.getbasetemp() / "any.jsonl", RECORD | {field: value})
    assert len(read_cases(path)) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("a.jsonl", "\n", "no cases"), ("a.jsonl.gz", "text", "gzip"), ("a.parquet", "text", "Parquet")],
)
def test_unreadable_files(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_cases(write(tmp_path / name, content))


def test_unknown_folders_and_splits(tmp_path):
    with pytest.raises(InputError, match="not a dataset's folder"):
        read_cases(tmp_path)
    with pytest.raises(InputError, match="it has val"):
        read_cases(write(tmp_path / "a.jsonl", RECORD), "test")


def test_reclip(tmp_path):
    record = {
        "file_name": "COCO_train2014_000000000042_0.jpg",
        "image_id": 42,
        "ann_id": ["901"],
        "sentences": [{"raw": "Right cup!"}, {"raw": "other cup"}],
        "anns": [{"id": 900, "bbox": [10, 20, 30, 40]}, {"id": 901, "bbox": [90, 20, 30, 40]}],
    }
    photo = write(tmp_path / "coco" / COCO_NAME)
    cases = read_cases(write(tmp_path / "a.jsonl", record), image_roots=[photo.parent])
    assert [(case.image, case.targets) for case in cases] == [(photo, [1])] * 2


def test_kbref(tmp_path):
    files = {
        "expression": {"71_503": ["keeps tea warm", "A flask keeps drinks hot."], "72_1": ["lost", ""]},
        "candidate": {"71": ["502", "-1", "503", "-1"]},
        "objects": {
            "71": {"502": ["Wine_Glass.n.01", "x", 1, 2, 3, 4], "503": ["flask.n.01", "y", 90, 15, 25, 80]}
        },
        "image": {"71": [320, 240]},
        "train": {"72": 0},
        "val": [71],
    }
    for name, content in files.items():
        write(tmp_path / "kbref" / f"{name}.json", content)
    roots = [write(tmp_path / "vg/one/1.jpg").parent, write(tmp_path / "vg/two/71.jpg").parent]
    case, bad = read_cases(tmp_path / "kbref", image_roots=roots)
    assert case.candidates == [Box((1, 2, 4, 6), "wine glass"), Box((90, 15, 115, 95), "flask")]
    assert (case.targets, case.split, case.fact) == ([1], "val", "A flask keeps drinks hot.")
    assert (case.image, case.photo_id) == (roots[1] / "71.jpg", "visual_genome:71")
    assert (bad.id, bad.split) == ("72_1", "train") and "candidate.json" in bad.error

    write(tmp_path / "vg/image_data.json", [{"image_id": 71, "coco_id": 42}])
    assert [case.photo_id for case in read_cases(tmp_path / "kbref", HELD_OUT, roots)] == ["coco:42"]


def test_kbref_layout_agrees_with_its_json_lines(shared_data):
    cases = read_cases(shared_data / "kbref-layout", "train", [shared_data / "grounding/photos"])
    same = {
        (case.image, case.expression): case
        for case in read_cases(shared_data / "grounding/needs.train.jsonl")
    }
    assert len(cases) > 900
    for case in cases:
        assert case.target_boxes[0] in [
            pytest.approx(box, abs=1.5) for box in same[case.image, case.expression].target_boxes
        ]


def ref(number, split, ann_id=900):
    sentences = [{"raw": "Left cup!", "sent": "left cup"}]
    return {"ref_id": number, "ann_id": ann_id, "image_id": 42, "split": split, "sentences": sentences}


def refer_folder(folder, file_name, **schemes):
    annotations = [
        {"id": id, "image_id": 42, "category_id": 47, "bbox": [id - 890, 20, 30, 40], "iscrowd": id == 899}
        for id in (899, 901, 900)
    ]
    instances = {
        "images": [{"id": 42, "file_name": file_name, "width": 320, "height": 240}],
        "annotations": annotations,
        "categories": [{"id": 47, "name": "cup"}],
    }
    for scheme, refs in schemes.items():
        write(folder / f"refs({scheme}).p", pickle.dumps(refs, protocol=0))
    return write(folder / "instances.json", instances).parent


def test_refer_schemes_and_splits(tmp_path):
    unc = [ref(0, "train"), ref(1, "testA", "900"), ref(2, "testAB"), ref(3, "testB"), ref(4, "val", 7)]
    folder = refer_folder(tmp_path / "refcoco", COCO_NAME, unc=unc, google=[ref(9, "val")])
    photo = write(tmp_path / "images/mscoco/images/train2014" / COCO_NAME)
    cases = read_cases(folder)
    assert kinds(cases) == [Case] * 4 + [BadCase]
    assert (cases[1].image, cases[1].photo_id, cases[1].expression) == (photo, "coco:42", "left cup")
    assert (len(cases[1].candidates), cases[1].target_boxes) == (2, [(10, 20, 40, 60)])
    wanted = {"testA": "12", "test": "123", "train,val": "04", HELD_OUT: "1234", "google/val": "9"}
    for split, ids in wanted.items():
        assert "".join(case.id[0] for case in read_cases(folder, split)) == ids
    assert len(read_cases(folder / "refs(google).p")) == 1
    with pytest.raises(InputError, match="google, unc"):
        read_cases(folder, "umd/val")


def test_refclef_and_python_2_strings(tmp_path):
    folder = refer_folder(tmp_path / "refclef", "42.jpg")
    write(
        folder / "refs(berkeley).p",
        b"(l(dS'ann_id'\nS'900'\nsS'image_id'\nI42\nsS'split'\nS'val'\nsS'sentences'\n"
        b"(l(dS'sent'\nS'caf\\xe9'\nsasa.",
    )
    photo = write(tmp_path / "images/saiapr_tc-12/00/images/42.jpg")
    [case] = read_cases(folder)
    assert (case.expression, case.image, case.photo_id) == ("café", photo, "saiapr:42")


def test_a_pickle_gets_no_globals(tmp_path):
    folder = refer_folder(tmp_path / "refcoco", COCO_NAME, unc=[OrderedDict(ref(0, "val"))])
    with pytest.raises(InputError, match=r"collections\.OrderedDict"):
        read_cases(folder)


def test_flickr30k(tmp_path):
    def thing(names, x):
        box = f"<xmin>{x}</xmin><ymin>9</ymin><xmax>{x + 79}</xmax><ymax>200</ymax>"
        return f"<object>{''.join(f'<name>{name}</name>' for name in names)}<bndbox>{box}</bndbox></object>"

    caption = "[/EN#11/people Two cooks] wear [/EN#14/other/clothing an apron] in [/EN#13/scene a market] .\n"
    write(tmp_path / "test.txt", "5\r\n6\r\n")
    write(tmp_path / "Sentences/5.txt", caption + "[/EN#0/notvisual It] rains")
    write(tmp_path / "Sentences/6.txt", caption)
    write(
        tmp_path / "Annotations/5.xml",
        f"<annotation><size><width>320</width><height>240</height></size>{thing([11], 1)}"
        f"{thing([11, 14], 91)}<object><name>13</name><scene>1</scene></object></annotation>",
    )
    cooks, apron, *bad = read_cases(tmp_path, "test")
    assert (cooks.expression, cooks.target_boxes) == ("Two cooks", [(0, 8, 79, 199), (90, 8, 169, 199)])
    assert (apron.targets, apron.kind, apron.photo_id) == ([1], "other", "flickr30k:5")
    assert kinds(bad) == [BadCase] * 3 and "6.xml" in bad[0].error
    assert read_cases(tmp_path, merge_boxes=True)[0].target_boxes == [(0, 8, 169, 199)]


def test_parquet_copies_differ_in_their_boxes(tmp_path):
    lmms = {
        "image": {"bytes": b"jpeg", "path": None},
        "answer": ["left cup", "the chipped one"],
        "bbox": [10.0, 20.0, 30.0, 40.0],
        "file_name": "COCO_train2014_000000000042_0.jpg",
    }
    jxu = {
        "split": "testA",
        "bbox": [10.0, 20.0, 40.0, 60.0],
        "sentences": [{"raw": "Left cup!", "sent": "left cup"}],
        "image_path": f"coco/train2014/{COCO_NAME}",
        "raw_anns": "{}",
        "raw_image_info": json.dumps({"file_name": COCO_NAME, "width": 320, "height": 240}),
    }
    for name, row in {"lmms/data/testA-0.parquet": lmms, "jxu/data/test-0.parquet": jxu}.items():
        pq.write_table(pa.Table.from_pylist([row, row | {"bbox": None}]), write(tmp_path / name))
    photo = write(tmp_path / "coco/train2014" / COCO_NAME)
    embedded = read_cases(tmp_path / "lmms", "testA")
    named = read_cases(tmp_path / "jxu", "testA", [tmp_path / "coco"])
    assert (kinds(embedded), kinds(named)) == ([Case, Case, BadCase, BadCase], [Case, BadCase])
    assert (embedded[0].image, named[0].image) == (b"jpeg", photo)
    for case in (embedded[0], named[0]):
        assert (case.expression, case.photo_id, case.target_boxes) == (
            "left cup",
            "coco:42",
            [(10, 20, 40, 60)],
        )


FAR, NEAR = [200, 20, 30, 40], [11, 20, 30, 40]


@pytest.mark.parametrize(
    ("content", "label"),
    [
        (
            [{"image_id": 42, "category_id": 90, "bbox": box, "score": box[0]} for box in (NEAR, FAR)],
            "toothbrush",
        ),
        ({"dets": [{"image_id": 42, "category_name": "mug", "box": box} for box in (FAR, NEAR)]}, "mug"),
        ({"42": [FAR, NEAR]}, None),
    ],
)
def test_outside_detections(tmp_path, content, label):
    lines = [RECORD, RECORD | {"image_id": 43}]
    cases = read_cases(write(tmp_path / "a.jsonl", "\n".join(map(json.dumps, lines))))
    found, lost = with_proposals(cases, read_proposals(write(tmp_path / "dets.json", content)))
    assert (found.targets, found.candidates[1]) == ([1], Box((11, 20, 41, 60), label))
    assert (lost.candidates, lost.absent, lost.target_boxes) == ([], False, [(10, 20, 40, 60)])


def test_detections_of_other_photos_are_refused(tmp_path):
    proposals = read_proposals(write(tmp_path / "dets.json", {"7": [NEAR]}))
    with pytest.raises(InputError, match="no proposal is for a photo of these cases"):
        with_proposals(read_cases(write(tmp_path / "a.jsonl", RECORD)), proposals)
