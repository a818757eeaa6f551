"""A layer with one part taken away, to see which part saves the money."""

from envopt.compiler.programs.do.main import NOTES
from envopt.optimize.flags import Ablation
from envopt.services.wrappers import CHEATSHEET, DESCRIPTIONS
from envopt.store.blobs import Blobs
from envopt.workspace.layer import CONFIG, stored_config
from envopt.workspace.manifest import Entry, read_manifest, write_manifest

PROGRAM_ENDINGS = (".py", ".pyc", ".pyz", ".sh", ".bash", ".js", ".mjs", ".cjs")


def is_program(path: str, entry: Entry) -> bool:
    return bool(entry.mode & 0o100) or path.endswith(PROGRAM_ENDINGS)


def ablate(blobs: Blobs, layer: str, ablation: Ablation) -> str:
    """`tools-only` has the programs, what they read and the guide, but no brief and no other files.

    `data-only` has no program and no brief, and its guide only lists the files.
    """
    entries = read_manifest(blobs, layer)
    config = stored_config(blobs, entries)
    programs = {path for path, entry in entries.items() if is_program(path, entry)}
    data = entries.keys() - programs - {CONFIG, config.guide, CHEATSHEET, DESCRIPTIONS, NOTES}
    if ablation == "no-guide":
        entries.pop(config.guide, None)
        entries.pop(CHEATSHEET, None)
        config = config.model_copy(update={"without_brief": None})
    elif ablation == "data-only":
        entries = {path: entries[path] for path in data}
        listing = "".join(f"- {path}\n" for path in sorted(data)[:20])
        entries[config.guide] = Entry(
            blobs.put(f"Prepared copies of this workspace's data:\n{listing}".encode())
        )
        config = config.model_copy(update={"brief": None, "without_brief": None, "tools": {}})
    else:
        if ablation == "tools-only":
            unused = data - config.derived_among(data)
            entries = {path: entry for path, entry in entries.items() if path not in unused}
        if config.without_brief and (guide := entries.get(config.guide, Entry()).blob):
            entries[config.guide] = Entry(blobs.put(blobs.get(guide) + config.without_brief.encode() + b"\n"))
        config = config.model_copy(update={"brief": None, "without_brief": None})
    return write_manifest(blobs, entries | {CONFIG: Entry(blobs.put(config.to_bytes()))})
