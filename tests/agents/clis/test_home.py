import json
import tomllib

import pytest

from envopt.agents.clis.claude_code import ClaudeCode
from envopt.agents.clis.codex import Codex
from envopt.agents.clis.home import Home, parse_settings, read_home
from envopt.agents.clis.mini import Mini
from envopt.core.errors import BadInput


def make(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return str(folder)


@pytest.mark.parametrize("given", [".", ".claude"])
def test_takes_instructions_and_skills_but_no_login_or_history(tmp_path, given):
    settings = (
        '{"apiKeyHelper": "echo SECRET", "env": {"ANTHROPIC_API_KEY": "SECRET", "MAX_THINKING_TOKENS": "9"}}'
    )
    files = {
        ".claude/CLAUDE.md": "Be brief.",
        ".claude/settings.json": settings.encode("utf-16"),
        ".claude/.credentials.json": "SECRET",
        ".claude/projects/old.jsonl": "SECRET",
        ".claude/skills/pay/.env": "SECRET",
        ".claude/skills/pay/tasks.jsonl": "SECRET",
        ".ssh/config": "SECRET",
        "dotfiles/skill/SKILL.md": "A skill.",
    }
    make(tmp_path, files)
    (tmp_path / ".claude/skills/linked").symlink_to(tmp_path / "dotfiles/skill")
    (tmp_path / ".claude/skills/loop").symlink_to(tmp_path / ".claude/skills")
    (tmp_path / ".claude/skills/login.md").symlink_to(tmp_path / ".claude/.credentials.json")
    (tmp_path / ".claude/skills/hosts.md").symlink_to(tmp_path / ".ssh/config")

    hidden = [str(tmp_path / ".claude/skills/pay/tasks.jsonl")]
    home = read_home(str(tmp_path / given), ClaudeCode.home_paths, hidden)

    assert set(home.files) == {".claude/CLAUDE.md", ".claude/settings.json", ".claude/skills/linked/SKILL.md"}
    assert home.read_settings(".claude/settings.json") == {"env": {"MAX_THINKING_TOKENS": "9"}}


def test_toml_settings_survive_less_their_secrets(tmp_path):
    config = """
    profile = "work"
    notify = ["say", "done \\" ☃"]
    [model_providers.own]
    experimental_bearer_token = "SECRET"
    retries = 2
    [mcp_servers."a.b"]
    env = { SERVICE_TOKEN = "SECRET", FAST = true }
    """
    home = read_home(make(tmp_path, {".codex/config.toml": config}), Codex.home_paths, ())
    home.override(".codex/config.toml", {"profile": None, "model_providers": {"ours": {"name": "x"}}})
    assert tomllib.loads(home.files[".codex/config.toml"].decode()) == {
        "notify": ["say", 'done " ☃'],
        "model_providers": {"own": {"retries": 2}, "ours": {"name": "x"}},
        "mcp_servers": {"a.b": {"env": {"FAST": True}}},
    }


def test_json_may_have_comments_and_trailing_commas():
    text = '{"url": "http://a/*b*/,}", /* old */ "list": [1,], // last\n}'
    assert parse_settings("opencode.jsonc", text) == {"url": "http://a/*b*/,}", "list": [1]}


def test_the_guide_follows_the_users_own_instructions():
    home = Home({"AGENTS.md": "Own.\r\n".encode("utf-16")})
    home.extend("AGENTS.md", "Guide.")
    assert home.files["AGENTS.md"] == b"Own.\n\nGuide.\n"


def test_a_broken_or_missing_home_is_bad_input(tmp_path):
    with pytest.raises(BadInput, match=r"settings\.json"):
        read_home(make(tmp_path, {".claude/settings.json": "{"}), ClaudeCode.home_paths, ())
    with pytest.raises(BadInput, match="does not exist"):
        read_home(str(tmp_path / "none"), ClaudeCode.home_paths, ())


def test_a_secret_is_also_known_inside_a_variables_name_or_an_address(tmp_path):
    kept = {"MAX_OUTPUT_TOKENS_EACH": "9", "REPOSITORY": "ssh://git@example.com:22/a"}
    env = {"AWS_BEARER_TOKEN_BEDROCK": "SECRET", "DATABASE_URL": "postgres://me:SEC@RET@db/sales"} | kept
    folder = make(tmp_path, {".claude/settings.json": json.dumps({"env": env})})
    home = read_home(folder, ClaudeCode.home_paths, ())
    assert (
        home.read_settings(".claude/settings.json")["env"] == {"DATABASE_URL": "postgres://db/sales"} | kept
    )


def test_yaml_settings_survive_less_their_secrets(tmp_path):
    path = Mini.home_paths[0]
    config = "model:\n  model_kwargs:\n    api_key: SECRET\n    logit_bias: {7: 1}\n"
    home = read_home(make(tmp_path, {path: config}), Mini.home_paths, ())
    assert home.read_settings(path) == {"model": {"model_kwargs": {"logit_bias": {7: 1}}}}
    with pytest.raises(BadInput, match="not valid YAML"):
        read_home(make(tmp_path, {path: "model: ["}), Mini.home_paths, ())
