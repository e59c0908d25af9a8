"""An S3-compatible server (moto) on a free loopback port, with an empty bucket for each test."""

import os
import uuid
from contextlib import closing
from dataclasses import dataclass

import pytest


@dataclass
class Bucket:
    name: str
    endpoint: str
    client: object

    @property
    def settings(self):
        """A connection that works."""
        return {
            "url": f"s3://{self.name}",
            "endpoint": self.endpoint,
            "access_key": "dummy",
            "secret_key": "dummy-secret",
        }

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def files(self):
        keys = [found["Key"] for found in self.client.list_objects_v2(Bucket=self.name).get("Contents", ())]
        return {key: self.client.get_object(Bucket=self.name, Key=key)["Body"].read() for key in keys}


@pytest.fixture(scope="session")
def s3_endpoint():
    with pytest.MonkeyPatch.context() as patch:
        # Nothing may find this machine's own AWS settings, or call a metadata address.
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            patch.setenv(name, os.devnull)
        from moto.server import ThreadedMotoServer

        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        server.stop()


@pytest.fixture(scope="session")
def s3_client(s3_endpoint):
    import botocore.session

    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy-secret"}
    session = botocore.session.Session()
    with closing(session.create_client("s3", "us-east-1", endpoint_url=s3_endpoint, **keys)) as client:
        yield client


@pytest.fixture
def s3(s3_endpoint, s3_client):
    bucket = Bucket(f"test-{uuid.uuid4().hex[:12]}", s3_endpoint, s3_client)
    s3_client.create_bucket(Bucket=bucket.name)
    return bucket
