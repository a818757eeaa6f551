"""A program written against the first release keeps working. If one of these fails, mend the code.

A name that moves is imported at its old path too. The list is never edited.
"""

import pkgutil
from pathlib import Path

from tests.formats import offers

LINES = Path(__file__).with_name("version-1.txt").read_text().splitlines()
RELEASED = {subject: set(names.split()) for subject, names in (line.split(" |") for line in LINES)}


def check(prefix, offered):
    """Nothing that was offered is gone, and nothing more is required."""
    offered, broken = dict(offered), []
    subjects = [subject for subject in RELEASED if subject.startswith(prefix)]
    for subject in subjects:
        if subject not in offered:
            broken.append(f"{subject}: gone")
        elif subject.endswith(" requires"):
            broken += [f"{subject} {name}" for name in offered[subject] - RELEASED[subject]]
        else:
            broken += [f"{subject} lost {name}" for name in RELEASED[subject] - offered[subject]]
    assert subjects and not broken, "\n".join(sorted(broken))


def classes():
    return {path: pkgutil.resolve_name(path) for path in RELEASED if ":" in path and " " not in path}


def test_commands_keep_their_arguments_and_flags():
    check("envopt ", offers.commands())


def test_functions_keep_their_arguments_and_json_keys():
    names = [name.removeprefix("api.") for name in RELEASED if name.startswith("api.") and " " not in name]
    check("api.", offers.functions(names, classes()))


def test_classes_keep_their_import_paths_and_members():
    check("envopt.", offers.members(classes()))


def test_ws_keeps_its_verbs_flags_and_json_keys(tmp_path):
    check("ws ", offers.ws_verbs(tmp_path))
