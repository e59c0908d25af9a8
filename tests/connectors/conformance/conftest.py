from tests.support.api import api  # noqa: F401
from tests.support.s3 import s3, s3_client, s3_endpoint  # noqa: F401
from tests.support.sftp import sftp  # noqa: F401
