"""The `**options` of `envopt.api`, for type checkers. `make docs` writes this file from each `flags.py`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypedDict


class SettingsKeywords(TypedDict, total=False):
    budget: float | None
    price: Sequence[str]
    jobs: int
    max_output_tokens: int | None
    harness_tokens: int
    allow_model: Sequence[str]
    provider_tools: bool
    agent_home: str | Path | None
    agent_command: str | None
    sandbox: Literal["auto", "bubblewrap", "docker", "copy"]
    tool: Sequence[str | Path]
    image: str | None
    memory: int
    allow_host: Sequence[str]
    allow_unisolated: bool


class RolloutKeywords(SettingsKeywords, total=False):
    target: str
    judge: str | None
    timeout: float
    max_turns: int
    max_rollout_cost: float | None
    brief: bool
    seed: int
    verifier_host: Sequence[str]
    include: Sequence[str]
    exclude: Sequence[str]
    scope: Sequence[str]
    ref: str | None
    cluster: str


class ComparisonKeywords(RolloutKeywords, total=False):
    control: bool
    max_pass_drop: float


class EvaluateKeywords(ComparisonKeywords, total=False):
    split: Literal["train", "validation", "test"] | None
    repeats: int
    compare: bool
    fail_under_saving: float | str | None


class GitKeywords(SettingsKeywords, total=False):
    count: int
    max_lines: int | None
    show_tests: bool
    check: str | None
    timeout: float
    ref: str
    scope: Sequence[str]


class GradeKeywords(SettingsKeywords, total=False):
    grade_time: float | str


class OptimizeKeywords(ComparisonKeywords, total=False):
    researcher: str
    steps: int
    compile: bool
    from_layer: str | Path | None
    candidates: int
    step_budget: float | None
    step_timeout: float
    gate: Literal["default", "paper"]
    patience: int
    repeats: int | None
    test_repeats: int
    logs: Sequence[str | Path]
    trim_instructions: bool


class LimitKeywords(TypedDict, total=False):
    rounds: int
    approaches: int
    prepare_time: float | str
    propose_time: float | str
    implement_time: float | str
    total_time: float | str | None
    approach_budget: float | None
    max_submissions: int | None
    target_score: float | None
    best_known: float | None
    plateau: int


class ResearchKeywords(LimitKeywords, GradeKeywords, total=False):
    agent: str | None
    proposer: str | None
    layer: str | Path | None
    min_gain: float
    prepare: bool
    command_time: float | str
    answer_time: float | str
    gpus: str


class SynthKeywords(SettingsKeywords, total=False):
    count: int
    agent: str | None
    seed: int
    include: Sequence[str]
    exclude: Sequence[str]


class TransferKeywords(ComparisonKeywords, total=False):
    ablate: Sequence[Literal["no-guide", "no-brief", "tools-only", "data-only"]]
    surface: Sequence[Literal["default", "shell", "code"]]
    repeats: int


class TraverseKeywords(SettingsKeywords, total=False):
    repeats: int
    seed: int
    timeout: float
    max_actions: int
    verifier_host: Sequence[str]
    reminders: int
    max_episode_cost: float | None
