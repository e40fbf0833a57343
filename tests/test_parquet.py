"""Parquet, as pyarrow writes it, trains the same weights as the same data in JSON Lines or CSV."""

import csv
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq

TRAINING = {"units_per_round": 2, "batch": 4, "local_steps": 2}
TEXT_MODEL = {"layers": 1, "heads": 2, "width": 16, "context": 64}
TABLE_MODEL = {"family": "mlp", "width": 16}


def write_campaign(place, model, **data):
    return place.write_campaign({"model": model, "data": data, "training": TRAINING, "goal": {"rounds": 2}})


def trained_hash(place, model, source, **data):
    out = f"model-{source}"
    place.run("train", write_campaign(place, model, train=[source], **data), "--out", out, "--threads", 1)
    return place.provenance(out)["weights_hash"]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_a_data_set_of_text_trains_as_json_lines_do(place):
    rows = [{"id": i, "text": text} for i, text in enumerate([None, *place.text.split("\n\n")])]
    write_lines(place.folder / "rows.jsonl", rows)
    table = pa.Table.from_pylist(rows, pa.schema({"id": pa.int32(), "text": pa.large_string()}))
    table = table.add_column(0, "scan", pa.array([{"bytes": b"\xff", "path": "a"}] * len(rows)))
    folder = place.folder / "set"
    folder.mkdir()
    (folder / "README.md").write_text("# A data set\n")
    pq.write_table(table[:40], folder / "train-00000-of-00002.parquet", row_group_size=7)
    pq.write_table(table[40:], folder / "train-00001-of-00002.parquet", compression="zstd")
    assert trained_hash(place, TEXT_MODEL, "set") == trained_hash(place, TEXT_MODEL, "rows.jsonl")


def test_conversations_train_as_json_lines_do(place):
    words = place.text.split()
    rows = [
        {"messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}]}
        for asked, answer in zip(words[:200], words[200:400], strict=True)
    ]
    write_lines(place.folder / "rows.jsonl", rows)
    pq.write_table(pa.Table.from_pylist(rows), place.folder / "rows.parquet", row_group_size=64)
    hashes = [trained_hash(place, TEXT_MODEL, source, tokenizer="bytes") for source in ("rows.parquet", "rows.jsonl")]
    assert hashes[0] == hashes[1]


def test_a_table_trains_as_its_csv_does(place):
    draw = random.Random(1)
    columns = {
        "size": ([draw.choice([None, 1.125, 2.375, 7.625]) for _ in range(200)], pa.float64()),
        "weight": ([round(draw.random(), 2) for _ in range(200)], pa.float32()),
        "count": ([draw.randint(-100, 100) for _ in range(200)], pa.int8()),
        "member": ([draw.random() < 0.5 for _ in range(200)], pa.bool_()),
        "town": ([draw.choice(["Köln", "Oslo", None]) for _ in range(200)], pa.dictionary(pa.int32(), pa.string())),
        "label": ([draw.randrange(3) for _ in range(200)], pa.int64()),
    }
    pq.write_table(pa.table({name: pa.array(*one) for name, one in columns.items()}), place.folder / "rows.parquet")
    with (place.folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*(values for values, _ in columns.values()), strict=True)])
    assert trained_hash(place, TABLE_MODEL, "rows.parquet") == trained_hash(place, TABLE_MODEL, "rows.csv")


def test_broken_files_are_refused_with_the_cause(place):
    path = place.folder / "rows.parquet"
    pq.write_table(pa.table({"text": place.text.split("\n")}), path)
    whole = path.read_bytes()
    campaign = write_campaign(place, TEXT_MODEL, train=[path.name])
    for content, cause in [
        (whole[:-100], "cut short"),
        (whole[:4] + b"\x15" + b"\xff" * 200 + whole[205:], "cannot be read as Parquet"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ]:
        path.write_bytes(content)
        assert cause in place.refusal(2, "check", campaign)
    pq.write_table(pa.table({"question": ["a"], "answer": ["b"]}), path)
    assert '"question", "answer"' in place.refusal(2, "check", campaign)
