"""Tests of what Redrive expects of every source and target, for a connector's author to run with pytest."""

import pytest

# Without this, a failed assertion would not show its values.
pytest.register_assert_rewrite(f"{__name__}.sources", f"{__name__}.targets")

from redrive.connectors.conformance.sources import SourceSuite  # noqa: E402
from redrive.connectors.conformance.subjects import SourceSubject, TargetSubject  # noqa: E402
from redrive.connectors.conformance.targets import TargetSuite  # noqa: E402

__all__ = ["SourceSubject", "SourceSuite", "TargetSubject", "TargetSuite"]
