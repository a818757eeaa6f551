import functools
import random
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import pytest

from envopt.core.files import remove_tree
from tests.faults.pipelines import SEEDS
from tests.faults.trial import Trial
from tests.model_server import ModelServer


@dataclass
class Undisturbed:
    outcome: object
    calls: int
    operations: list

    def moment(self, phase, chance):
        """A trap in the first stretch of a phase, which a run that is resumed before it still has whole."""
        later = self.phases[self.phases.index(phase) + 1 :]
        end = self.operations.index(later[0]) if later else None
        size = self.operations[:end].count(phase)
        return {"phases": [phase], "at": chance.randint(1, max(1, size * 4 // 5))}

    @property
    def phases(self):
        return list(dict.fromkeys(self.operations))


@contextmanager
def new_trial(pipeline):
    folder = Path(mkdtemp())  # Under pytest's own folder, the path of a socket would be too long.
    try:
        with ModelServer(pipeline.script) as server:
            yield Trial(pipeline, folder, server)
    finally:
        remove_tree(folder)


@functools.cache
def run_undisturbed(pipeline):
    with new_trial(pipeline) as trial:
        outcome = trial.finish(phases=pipeline.phases)
        found = Undisturbed(outcome, len(trial.server.requests), trial.operations())
    assert found.phases == list(pipeline.phases)
    return found


@pytest.fixture
def undisturbed(pipeline):
    return run_undisturbed(pipeline)


@pytest.fixture
def trial(pipeline):
    with new_trial(pipeline) as trial:
        yield trial


@pytest.fixture(params=range(SEEDS or 1), ids="seed{}".format)
def chance(request):
    return random.Random(request.node.name)
