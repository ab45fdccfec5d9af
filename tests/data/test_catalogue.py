import hashlib
import io
import logging
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from plsa_cli.data.catalogue.known import CATALOGUE
from plsa_cli.data.catalogue.store import MissingDataError, data_folder, download
from plsa_cli.data.sources import load_pairs, load_ratings
from plsa_cli.errors import PlsaError

RATINGS = b"1\t10\t4\t1000000000\n2\t10\t2\t1000000001\n"
FILES = {"u.data": RATINGS, "u.item": b"10|Caf\xe9 (1999)|0\n", "u1.test": RATINGS[:18], "other": b""}


def zipped(files, folder="ml-100k/"):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(folder + name, content)
    return stream.getvalue()


def tarred(files, mode="w:gz"):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def rows(ratings):
    return list(ratings.to_frame().itertuples(index=False, name=None))


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty data folder, and a catalogue with a tiny ml-100k and no addresses."""
    monkeypatch.setenv("PLSA_DATA_DIR", str(tmp_path / "store"))
    monkeypatch.delenv("PLSA_DATA_SOURCE", raising=False)
    for name, data_set in CATALOGUE.items():
        if data_set.url:
            monkeypatch.setitem(CATALOGUE, name, replace(data_set, url=None))
    tiny = replace(CATALOGUE["ml-100k"], sha256=(hashlib.sha256(RATINGS).hexdigest(),))
    monkeypatch.setitem(CATALOGUE, "ml-100k", tiny)
    return tmp_path / "store"


@pytest.fixture
def publish(store, monkeypatch):
    """Serve some bytes on loopback as ml-100k's address."""
    reply = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(reply["status"])
            self.send_header("Content-Length", str(len(reply["body"]) + reply["missing"]))
            self.end_headers()
            self.wfile.write(reply["body"])

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/ml-100k.zip"
        monkeypatch.setitem(CATALOGUE, "ml-100k", replace(CATALOGUE["ml-100k"], url=url))
        yield lambda body, status=200, missing=0: reply.update(body=body, status=status, missing=missing)
        server.shutdown()


def test_a_known_set_is_fetched_once(publish, store, caplog):
    caplog.set_level(logging.INFO, "plsa")
    publish(zipped(FILES))
    ratings = load_ratings("ml-100k")
    assert rows(ratings) == [("1", "10", 4, 1e9), ("2", "10", 2, 1e9 + 1)]
    assert (ratings.name, ratings.scale, ratings.titles) == ("ml-100k", (1, 5), {"10": "Café (1999)"})
    assert "GroupLens" in caplog.text
    assert {path.name for path in store.rglob("*")} == {"ml-100k", "u.data", "u.item", "u1.test"}
    publish(b"", status=404)
    assert rows(load_ratings("ml-100k/u1.test")) == [("1", "10", 4, 1e9)]
    with pytest.raises(MissingDataError, match=r"lacks u2\.test"):
        load_ratings("ml-100k/u2.test")
    with pytest.raises(PlsaError, match=r"Did you mean 'u1\.test'"):
        load_ratings("ml-100k/u1.tst")


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        ({"body": b"", "status": 404}, MissingDataError, "404.*--from"),
        ({"body": zipped(FILES)[:99], "missing": 50}, MissingDataError, "Cannot download"),
        ({"body": zipped({"u.data": b"1\t1\t1\n"})}, PlsaError, "Bad checksum"),
        ({"body": zipped({"other": b""})}, MissingDataError, "holds no u.data"),
        ({"body": zipped(FILES).replace(b"1000000001", b"1000000002")}, PlsaError, "damaged"),
        ({"body": tarred(FILES)[:-40]}, PlsaError, "damaged"),
    ],
)
def test_a_failed_download_leaves_nothing(publish, store, reply, error, message):
    publish(**reply)
    with pytest.raises(error, match=message):
        download("ml-100k")
    assert list(store.iterdir()) == []


@pytest.mark.parametrize("pack", [lambda files: zipped(files, ""), tarred])
def test_paths_in_an_archive_cannot_climb_out(publish, store, tmp_path, pack):
    publish(pack({"../../../u.data": RATINGS, f"{tmp_path}/u.item": b"10|A\n", "../../../stray": b""}))
    download("ml-100k")
    written = {path for path in tmp_path.rglob("*") if path.is_file()}
    assert written == {store / "ml-100k/u.data", store / "ml-100k/u.item"}


@pytest.mark.parametrize(
    ("file", "content", "source"),
    [
        ("copy.zip", zipped(FILES), "copy.zip"),
        ("copy.tgz", tarred(FILES), "copy.tgz"),
        ("renamed.txt", RATINGS, "renamed.txt"),
        ("copy/u.data", RATINGS, "copy"),
        ("shelf/ml-100k/u.data", RATINGS, "shelf"),
        ("shelf/ml-100k.zip", zipped(FILES), "shelf"),
    ],
)
def test_local_copies(store, tmp_path, file, content, source):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_bytes(content)
    assert download("ml-100k", str(tmp_path / source)).read_bytes() == RATINGS


def test_fetching_again_keeps_what_was_there(store, tmp_path, monkeypatch):
    (tmp_path / "ml-100k.zip").write_bytes(zipped(FILES))
    monkeypatch.setenv("PLSA_DATA_SOURCE", str(tmp_path))
    path = download("ml-100k")
    (notes := path.with_name("notes")).write_text("mine")
    download("ml-100k", str(path.parent))
    with pytest.raises(PlsaError, match="Bad checksum"):
        download("ml-100k", str(notes))
    assert (path.read_bytes(), notes.read_text()) == (RATINGS, "mine")


def test_an_archive_is_checked_where_its_ratings_cannot_be(store, tmp_path):
    (tmp_path / "copy.zip").write_bytes(zipped({"ratings.csv": b"1,2,3\n"}))
    with pytest.raises(PlsaError, match=r"Bad checksum.*the archive"):
        download("ml-20m", str(tmp_path / "copy.zip"))


def test_a_set_with_no_address_names_the_remedy(store):
    with pytest.raises(MissingDataError, match="plsa download --dataset eachmovie --from"):
        load_ratings("eachmovie")


def test_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("PLSA_DATA_DIR")
    monkeypatch.chdir(Path(__file__).parents[2])
    assert data_folder() == Path("data")
    monkeypatch.chdir(tmp_path)
    assert data_folder().is_absolute()


VOTES = (
    b"74424\t1584\t0.80\t1.00\t9/1/96 9:22:08\r\n"
    b"74424\t1584\t0.20\t1.00\t1/9/96 9:22:08\r\n"
    b"1\t2\t0.00\t0.20\t1/2/97 10:00:00\r\n"
    b"1\t1584\t0.60\t1.00\t1/2/97 10:00:00\r\n"
)
TRIPLES = [(1584, 74424, 5), (2, 1, 1), (1584, 1, 4)]
EACHMOVIE = {
    "Vote.txt": VOTES,
    "eachmoviedata.tar.gz": tarred({"eachmovie/vote.txt": VOTES}),
    "eachmovie_triple": "".join(f"{a:16.7e}{b:16.7e}{c:16.7e}\n" for a, b, c in TRIPLES).encode(),
    "rec-eachmovie.edges": "".join(f"{a} {b} {c}\n" for a, b, c in TRIPLES).encode(),
}


@pytest.mark.parametrize("file", EACHMOVIE)
def test_eachmovie_layouts_give_the_same_ratings(store, tmp_path, monkeypatch, file):
    (tmp_path / file).write_bytes(EACHMOVIE[file])
    monkeypatch.setenv("PLSA_DATA_SOURCE", str(tmp_path))
    for source in ["eachmovie"] if file.endswith(".gz") else ["eachmovie", tmp_path / file]:
        ratings = load_ratings(source)
        assert [row[:3] for row in rows(ratings)] == [("74424", "1584", 5), ("1", "2", 1), ("1", "1584", 4)]
        assert ratings.scale == (1, 6)
        assert ratings.caveat.startswith("partial copy")


MOVIES = [b"1:\n30,4,1970-01-02\n7,3,1970-01-03\n", b"2:\r\n\r\n30,5,1970-01-04"]
NETFLIX = [("30", "1", 4, 86400), ("7", "1", 3, 172800), ("30", "2", 5, 259200)]


@pytest.mark.parametrize("pattern", ["training_set/mv_000000{}.txt", "combined_data_{}.txt"])
def test_netflix_folders(store, tmp_path, pattern):
    (tmp_path / "copy/training_set").mkdir(parents=True)
    for number, content in enumerate(MOVIES, 1):
        (last := tmp_path / "copy" / pattern.format(number)).write_bytes(content)
    assert rows(load_ratings(tmp_path / "copy")) == NETFLIX
    assert rows(load_ratings(last)) == NETFLIX[2:]
    download("netflix", str(tmp_path / "copy"))
    assert rows(load_ratings("netflix")) == NETFLIX
    last.write_bytes(MOVIES[1] + b"\n3:\n8,good,1970-01-04\n")
    with pytest.raises(PlsaError, match=r"2\.txt, line 5, column 'rating'"):
        load_ratings(tmp_path / "copy")


def test_the_netflix_archive(store, tmp_path):
    inner = tarred({f"training_set/mv_000000{n}.txt": text for n, text in enumerate(MOVIES, 1)}, "w")
    files = {"training_set.tar": inner, "probe.txt": b"2:\n30\n", "movie_titles.txt": b"1,2003,Up, Up\n"}
    (tmp_path / "nf_prize_dataset.tar.gz").write_bytes(tarred({f"download/{n}": c for n, c in files.items()}))
    download("netflix", str(tmp_path))
    ratings = load_ratings("netflix")
    assert (rows(ratings), ratings.titles) == (NETFLIX, {"1": "Up, Up (2003)"})
    assert list(ratings.rows_of(load_pairs("netflix/probe.txt"))) == [2]


def test_the_unpacked_netflix_archive(store, tmp_path):
    (tmp_path / "download").mkdir()
    inner = tarred({f"training_set/mv_000000{n}.txt": text for n, text in enumerate(MOVIES, 1)}, "w")
    (tmp_path / "download/training_set.tar").write_bytes(inner)
    assert rows(load_ratings(tmp_path / "download")) == NETFLIX
    download("netflix", str(tmp_path / "download"))
    assert rows(load_ratings("netflix")) == NETFLIX


def test_the_publishers_line_ends_pass_the_checksum(real_data, tmp_path, monkeypatch):
    real_data("ml-latest-small")
    with_crlf = download("ml-latest-small").read_bytes().replace(b"\r", b"").replace(b"\n", b"\r\n")
    (tmp_path / "ratings.csv").write_bytes(with_crlf)
    monkeypatch.setenv("PLSA_DATA_DIR", str(tmp_path / "store"))
    assert download("ml-latest-small", str(tmp_path / "ratings.csv")).read_bytes() == with_crlf


@pytest.mark.parametrize(
    ("name", "shape", "scale"),
    [
        ("movielens", (1_000_209, 6_040, 3_706), (1, 5)),
        ("ml-100k", (100_000, 943, 1_682), (1, 5)),
        ("ml-latest-small", (100_836, 610, 9_724), (0.5, 5)),
        ("movietweetings", (100_000, 16_554, 10_506), (0, 10)),
    ],
)
def test_real_sets(real_data, monkeypatch, name, shape, scale):
    monkeypatch.setitem(CATALOGUE, name, replace(CATALOGUE[name], url=None))
    monkeypatch.setitem(CATALOGUE, CATALOGUE[name].name, CATALOGUE[name])
    ratings = real_data(name)
    assert (len(ratings), len(ratings.user_ids), len(ratings.item_ids)) == shape
    assert (ratings.values.min(), ratings.values.max()) == ratings.scale == scale
    assert set(ratings.titles) == set(ratings.item_ids)
