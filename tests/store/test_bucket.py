import os
import traceback
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import buckets, stores
from support.suite import FULL

import morphstore
from morphstore.store import bucket as s3
from morphstore.store import space, upkeep
from morphstore.store.root import Store


def objects(url):
    files = Store(url).files
    return {stat.path: files.medium.read(stat.path) for stat in files.walk(files.root)}


def test_a_study_in_a_bucket_equals_one_on_disk_and_holds_no_credential(
    task, quick, bucket, notices
):
    flags = quick | {"shapley": "sides", "seeds": 1, "protocol": "paper"}
    for verb in (morphstore.sweep, morphstore.shapley):
        assert verb(task, **flags, store=bucket).equals(verb(task, **flags))
    warm = flags | {"head": "linear", "extract": "never"}
    assert morphstore.sweep(task, **warm, store=bucket + "/").equals(morphstore.sweep(task, **warm))
    assert morphstore.store_ls(bucket)["rows"].equals(morphstore.store_ls()["rows"])
    drawn = flags if FULL else {"model": "majority"}  # which has few figures
    morphstore.report(task, **drawn, store=bucket)

    written = [*objects(bucket).values(), *stores.snapshot(Path("report")).values()]
    written += [notices.text.encode(), morphstore.doctor(bucket).to_csv().encode()]
    assert not any(word.encode() in data for data in written for word in buckets.WRITER)
    assert not list(Path().glob("s3*")) + list(Path().glob(buckets.NAME))


def test_results_move_between_a_bucket_and_a_folder(task, quick, bucket, notices):
    wanted = morphstore.sweep(task, **quick)
    morphstore.store_export(task, **quick, out="paper.zip")
    assert morphstore.store_import("paper.zip", store=bucket)["added"].tolist() == [2]
    assert f"download {bucket}/studies/paper.toml" in notices.text
    assert morphstore.store_import(bucket, store="back")["added"].tolist() == [2]
    assert morphstore.sweep(task, **quick, store="back", extract="never").equals(wanted)


def test_scattered_rows_take_few_requests(bucket, monkeypatch):
    store, (keys, rows) = stores.new_store(bucket), stores.generated(64 * 12)
    stores.put(store, keys, rows)
    chunk, ranges, get = 64 * stores.ENCODER.row_bytes() + 12, [], s3.Bucket._get

    def spy(self, path, **options):
        ranges.extend(options.values())
        return get(self, path, **options)

    monkeypatch.setattr(s3.Bucket, "_get", spy)
    monkeypatch.setattr(s3, "_GAP_BYTES", chunk)
    monkeypatch.setattr(s3, "_REQUEST_BYTES", 3 * chunk)
    some = 64 * np.array([0, 2, 3, 6, 9, 10, 11])
    assert_array_equal(stores.get(store, keys[some]).values, np.float16(rows[some]))
    assert len(ranges) == 4  # 0 and 2; 3; 6; 9 to 11


@pytest.mark.parametrize("content", [None, "flipped", b""][: None if FULL else 2])
def test_damage_is_loud_and_is_set_aside(bucket, content):
    store, (keys, rows) = stores.new_store(bucket), stores.generated(70)
    stores.put(store, keys, rows)
    shard, data = next(item for item in objects(bucket).items() if item[0].name == "c.0.0.0")
    if content is None:
        store.files.medium.remove(shard)
    else:
        store.files.write(shard, content and bytes([data[0] ^ 1]) + data[1:])
    with pytest.raises(morphstore.DamageError, match=f"s3://{shard} .*--repair --store {bucket}"):
        stores.get(Store(bucket), keys)

    before = sorted(objects(bucket).values())
    assert morphstore.store_verify(bucket, repair=True)["status"].tolist().count("set aside") == 1
    assert set(morphstore.store_verify(bucket)["status"]) == {"ok"}
    assert sorted(objects(bucket).values()) == before
    assert morphstore.store_ls(bucket)["kind"].tolist() == ["features", "damaged"]


def test_unpublished_objects_are_collected_only_after_a_day(bucket, monkeypatch):
    store = stores.new_store(bucket)
    stores.put(store, *stores.generated(2))
    store.files.medium.remove(space.segments(store)[0].path)
    for limit, kinds in ((3600, ["features", "unpublished"]), (-60, ["features"])):
        monkeypatch.setattr(upkeep, "_ABANDONED_SECONDS", limit)
        morphstore.store_verify(bucket, repair=True)
        assert morphstore.store_ls(bucket)["kind"].tolist() == kinds


def test_the_first_answer_stands(place):
    first, second = (stores.new_store(place) for _ in range(2))
    assert first.catalog.agree("question", {"answer": 1}) == {"answer": 1}
    (path,) = first.files.records(first.root / "choices")
    second.files.publish(path, {"answer": 2}, replace=False)
    assert second.catalog.agree("question", {"answer": 3}) == {"answer": 1}


def test_a_key_that_may_only_read_gets_results_and_a_base(task, quick, bucket, monkeypatch):
    wanted = morphstore.sweep(task, **quick, store=bucket)
    Path("credentials").write_text(
        "[lab]\naws_access_key_id = {}\naws_secret_access_key = {}".format(*buckets.READER)
    )
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials")
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert morphstore.sweep(task, **quick, store=bucket).equals(wanted)
    more = quick | {"seeds": 3, "extract": "never"}
    with pytest.raises(morphstore.StoreError, match=r"Cannot write .*AccessDenied.*--base"):
        morphstore.sweep(task, **more, store=bucket)
    assert stores.begins_with(morphstore.sweep(task, **more, base=bucket), wanted)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"AWS_ACCESS_KEY_ID": "hunter2"}, "the access key is unknown"),
        ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, "the secret key is wrong"),
        ({"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, "there are no credentials"),
        ({"AWS_ENDPOINT_URL": "http://me:hunter2@127.0.0.1:{port}"}, "does not answer"),
        ({"AWS_ENDPOINT_URL": "hunter2"}, "see the AWS_ variables"),
        ({"AWS_PROFILE": "absent"}, "ProfileNotFound"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(bucket, monkeypatch, variables, cause):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    for name, value in variables.items():
        if value is None:
            monkeypatch.delenv(name)
        else:
            monkeypatch.setenv(name, value.format(port=buckets.free_ports(1)[0]))
    with pytest.raises(morphstore.StoreError, match=f"{bucket} .*{cause}") as caught:
        morphstore.store_ls(bucket)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_bucket_that_does_not_exist_is_named(bucket):
    assert os.environ["AWS_ENDPOINT_URL"].startswith("http://127.0.0.1")
    with pytest.raises(morphstore.StoreError, match=r"s3://absent/x .*no such bucket"):
        morphstore.store_ls("s3://absent/x")


@pytest.mark.parametrize(
    "url",
    ["s3://me:hunter2@b/x", "s3://me:hun/ter2@b", "s3://b/x?key=hunter2", "s3://", "gs://hunter2"],
)
@pytest.mark.parametrize("flag", ["store", "base"])
def test_a_url_with_a_secret_is_refused_and_not_repeated(task, url, flag):
    with pytest.raises(morphstore.InputError, match=f"--{flag}: .*URL") as caught:
        morphstore.sweep(task, model="majority", **{flag: url})
    assert "ter2" not in str(caught.value)


@pytest.mark.parametrize("given", ["S3://b//x/y/", " s3://b/x/y ", Path("s3://b/x/y")])
def test_a_url_has_one_spelling(given):
    from morphstore.study.settings import store_path

    assert store_path(given) == "s3://b/x/y"
