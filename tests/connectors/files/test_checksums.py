"""A bucket with Object Lock refuses any upload that has no checksum."""

import base64
import hashlib

from moto.s3.responses import S3Response

from tests.support.projects import lines


def test_every_upload_carries_the_checksum_of_its_content(bench, s3, monkeypatch):
    uploads, answer = [], S3Response._key_response

    def noting(response, *arguments):
        if response.method == "PUT":
            digest = base64.b64encode(hashlib.md5(response.raw_body).digest()).decode()
            uploads.append((response.path.split("/")[2], response.headers.get("Content-MD5") == digest))
        return answer(response, *arguments)

    monkeypatch.setattr(S3Response, "_key_response", noting)
    bench.configure(snapshots=s3.settings | {"url": f"s3://{s3.name}/snapshots"})
    bench.connect(lake=s3.settings)
    task = {"source": {"file": "t.csv"}, "target": {"connection": "lake", "file": "out/t.csv"}}
    bench.define("t", kind="import", tasks=[task])

    assert bench.load(lines("id", range(10**12, 10**12 + 20_000))).status == "succeeded"
    assert set(uploads) == {("snapshots", True), ("out", True)}
