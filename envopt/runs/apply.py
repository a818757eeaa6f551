"""`apply`: install a layer, then tell its catalog of the files that the run's snapshot left out."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from envopt.workspace.apply import Applied
from envopt.workspace.apply import apply as install

Arguments = ParamSpec("Arguments")


def _accepting_left_out(function: Callable[Arguments, Applied]) -> Callable[Arguments, Applied]:
    @wraps(function)
    def apply(*arguments: Arguments.args, **options: Arguments.kwargs) -> Applied:
        applied = function(*arguments, **options)
        if applied.measured_with_brief is not None and options.get("to") is None:
            from envopt.compiler.build import accept_left_out

            accept_left_out(applied.workspace)
        return applied

    return apply


apply = _accepting_left_out(install)
