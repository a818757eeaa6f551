"""EnvTraverse's protocol both ways: playing another's server, and being played until stopped."""

import base64
import json
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from envopt import api
from envopt.core.errors import BadInput, EnvoptError
from envopt.traverse import client
from envopt.traverse.text import caveats
from tests.model_server import Reply, in_turn
from tests.traverse.scripts import move
from tests.traverse.test_traverse import ENVOPT

pytestmark = pytest.mark.isolation

WON = "You leave the labyrinth with the treasure."


class Corridor(BaseHTTPRequestHandler):
    """As strict as EnvTraverse's server: one start, one alias, typed bodies, and no guard against repeats."""

    def do_GET(self):
        self.answer(*((200, self.server.last) if self.has_token() else (400, {"error": "no token"})))

    def do_POST(self):
        game, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path not in ("/game/start", "/game/action"):
            return self.answer(404, "Not found")
        if self.headers["Content-Type"] != "application/json":
            return self.answer(400, {"error": "not JSON"})
        if self.path == "/game/start":
            if game.last or body["game_id"] != "game1":
                return self.answer(400, {"error": "unknown or already used game_id"})
            return self.answer(200, self.step("A corridor.") | {"environment_description": "Go right."})
        name = body["action"]["id"]
        if not self.has_token() or name == "up":
            return self.answer(400, {"error": "no way up"})
        if name == "fail":
            return self.answer(503, {"error": "the treasure is at 0,3"})
        game.actions.append(name)
        reply = self.step(game.ending if len(game.actions) == 3 else "An empty tile.")
        return None if name == "lost" else self.answer(200, reply)

    def has_token(self):
        return self.headers["X-Session-Token"] == "t"

    def step(self, text):
        index = len(self.server.actions)
        state = {"name": "state.txt", "content_base64": base64.b64encode(text.encode()).decode()}
        session = {"token": "t", "terminal": index == 3}
        self.server.last = {"session": session, "step": {"step_index": index, "artifacts": [state]}}
        return self.server.last

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def corridor():
    with ExitStack() as stack:
        game = stack.enter_context(HTTPServer(("127.0.0.1", 0), Corridor))
        game.last, game.actions, game.ending = None, [], WON
        game.url = f"http://127.0.0.1:{game.server_port}"
        threading.Thread(target=game.serve_forever, args=(0.01,)).start()
        stack.callback(game.shutdown)
        yield game


def test_a_server_is_played_under_our_controller_and_no_action_is_sent_twice(play, server, corridor):
    script = in_turn(move("up"), move("fail"), move("right", "lost"), "I doubt.", move("right"), "Done.")
    result = play(script, corridor.url)
    [episode] = result.episodes
    assert (episode.solved, episode.actions, episode.transitions) == (True, 3, ("begin", "continue"))
    assert corridor.actions == ["right", "lost", "right"]
    assert episode.cost == pytest.approx(server.cost_usd)
    refused, failed, *_ = server.requests[-1].outputs
    assert "no way up" in refused and "could not take" in failed and "0,3" not in failed
    assert "A corridor." in server.requests[0].prompt and "solved=" not in str(caveats(result))


@pytest.mark.parametrize(("option", "solved"), [("", False), (",solved=Well done", True)])
def test_an_ending_is_a_win_only_by_its_words(play, corridor, option, solved):
    corridor.ending = "Well done!"
    result = play(in_turn(move(*["right"] * 3), "Done."), corridor.url + option)
    assert (result.episodes[0].solved, "solved=TEXT" in str(caveats(result))) == (solved, not solved)


def test_a_server_that_keeps_failing_is_an_error_and_not_a_zero(play, corridor):
    with pytest.raises(EnvoptError, match="answered 503"):
        play(in_turn(*[move("fail")] * 3, "Done."), corridor.url)


@pytest.mark.parametrize(
    ("ending", "options", "complaint"),
    [
        (",game=other", {}, "already used game_id.*game=ALIAS"),
        ("/elsewhere", {}, "answered 404"),
        ("", {"repeats": 2}, "can be played once"),
        ("999", {}, "url"),
    ],
)
def test_a_server_that_cannot_be_played_costs_nothing(play, server, corridor, ending, options, complaint):
    with pytest.raises(BadInput, match=complaint):
        play(in_turn("Done."), corridor.url + ending, **options)
    assert not server.requests


def test_a_resumed_episode_replays_its_actions_on_a_new_server(play, server, corridor):
    def interrupt(event):
        if event.data.get("to") == "continue":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as stop:
        play(in_turn(move("right", "right"), "I doubt."), corridor.url, progress=interrupt)
    run = stop.value.__notes__[0].split()[-1]
    with pytest.raises(BadInput, match="needs a new server"):
        api.resume(run)
    corridor.last, corridor.actions = None, []
    server.script = in_turn(move("last"), "Done.")
    assert api.resume(run).episodes[0].solved
    assert corridor.actions == ["right", "right", "last"]


def test_our_server_is_played_by_url_and_answers_after_the_end_until_it_is_stopped(play, tmp_path):
    (tmp_path / "client").write_bytes(Path(client.__file__).read_bytes())
    command = [*ENVOPT, "traverse", "counter:1", "--serve", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as serving:
        try:
            url = serving.stderr.readline().split()[2].rstrip(",")
            spec = f"{url},game=maze-7,solved=counter: 1"
            assert play(in_turn(move("INC"), Reply("Done.")), spec).episodes[0].solved
            with pytest.raises(BadInput, match="at step 1 already"):
                play(in_turn("Done."), spec, out=tmp_path / "again")
            with pytest.raises(subprocess.TimeoutExpired):
                serving.wait(5.2)
            status = [sys.executable, tmp_path / "client", "status"]
            assert b"terminal" in subprocess.check_output(status, env={"ENVOPT_GAME": url})
        finally:
            serving.send_signal(signal.SIGTERM)
        assert json.load(serving.stdout)["solved"]
    assert serving.returncode == 0
