import pytest

import chatlab_tui as chatlab

CAST = {"agents": [{"name": "Ann", "model": "python/echo"}, {"name": "Bob", "model": "python/count"}]}


def echo(messages):
    return "Heard: " + messages[-1]["content"]


async def count(messages):
    return str(sum(message["content"].count("secret") for message in messages))


FUNCTIONS = {"echo": echo, "count": count}


def texts(room):
    return [message.text for message in room.messages]


async def test_a_room_is_stepped_where_a_loop_is_running_and_is_stored(library):
    with chatlab.Room(CAST, functions=FUNCTIONS) as room:
        hello = room.post("Hello")
        reply = room.ask("Ann")
        assert (reply.speaker, reply.model, reply.cost) == ("Ann", "python/echo", 0)
        assert room.edit(hello, "Goodbye").text == "Goodbye"
        room.branch(hello)
        assert [message.text for message in room.ask_all()] == ["Heard: Goodbye", "0"]
        room.branch(reply.id)
        assert texts(room) == ["Goodbye", "Heard: Hello"]
        room.delete(hello)
    assert texts(room) == ["Heard: Hello"] and [info.id for info in library.listing()] == [room.id]
    with pytest.raises(chatlab.InputError, match="closed"):
        room.post("More")


def test_a_whisper_reaches_only_its_audience():
    with chatlab.Room(CAST, functions=FUNCTIONS) as room:
        assert room.post("A secret", to="Ann").audience == ("Ann",)
        assert room.ask("Ann").text == "Heard: A secret"
        room.post("Go on")
        assert room.ask("Bob").text == "0"
        room.post("No secret", speaker="Ann")
        assert room.ask("Bob").text == "1"


def test_a_run_takes_the_turns_asked_for():
    with chatlab.Room(CAST, functions=FUNCTIONS) as room:
        room.post("Hello")
        assert room.run(turns=3).reason == "turns"
        assert [message.speaker for message in room.messages] == ["User", "Ann", "Bob", "Ann"]


def test_a_function_referees_and_an_edit_changes_the_outcome():
    async def auction(game):
        bids = await game.ask(game.players, "Bid.", answer={"bid": "number"}, together=True)
        winner = max(bids, key=lambda name: bids[name]["bid"])
        game.score(winner, 100 - bids[winner]["bid"])

    functions = {"auction": auction, "echo": lambda messages: "bid: 30", "count": lambda messages: "bid: 40"}
    with chatlab.Room(CAST | {"run": {"referee": "auction"}}, functions=functions) as room:
        assert room.run().scores["Bob"] == 60
        (bid,) = (message for message in room.messages if message.answer == {"bid": 30})
        room.edit(bid, "bid: 55")
        assert room.run().scores["Ann"] == 45


def test_a_function_that_raises_is_a_failed_reply():
    with chatlab.Room(CAST, functions=FUNCTIONS | {"echo": lambda messages: {}["key"]}) as room:
        room.post("Hello")
        failed, fine = room.ask_all()
    assert (failed.status, fine.text) == ("failed", "0") and "KeyError" in failed.error


def test_a_function_may_keep_state_by_session():
    def remember(messages, session):
        sessions.append(session)
        return f"Reply {len(sessions)}"

    sessions = []
    for _ in range(2):
        with chatlab.Room(CAST, functions=FUNCTIONS | {"echo": remember}) as room:
            room.ask("Ann")
            room.ask("Ann")
    assert sessions[0] == sessions[1] != sessions[2] == sessions[3]


def test_mistakes_are_input_errors():
    with pytest.raises(chatlab.InputError, match='no function called "count"'):
        chatlab.Room(CAST, functions={"echo": echo})
    with pytest.raises(chatlab.InputError, match="only data"):
        chatlab.Room({"agents": [{"name": "Ann", "model": echo}]})
    with chatlab.Room(CAST, functions=FUNCTIONS) as room, chatlab.Room(CAST, functions=FUNCTIONS) as other:
        mistakes = [
            lambda: room.ask("Anne"),
            lambda: room.ask("User"),
            lambda: room.post(" "),
            lambda: room.edit(99, "Text"),
            lambda: room.delete(other.post("Hello")),
            lambda: room.run(turns=-1),
        ]
        for mistake in mistakes:
            with pytest.raises(chatlab.InputError):
                mistake()
        assert room.messages == []


def test_a_sweep_of_a_dict_yields_scores_and_comparisons_and_gives_flat_rows():
    experiment = {
        "agents": [{"name": "Ann", "model": "python/{{bot}}", "temperature": None}],
        "messages": [{"speaker": "User", "text": "{{text}}"}],
        "run": {"turns": 1},
        "sweep": {
            "dataset": [{"text": "a", "transcript": 1}, {"text": "abc", "transcript": 2}],
            "vary": {"bot": ["echo", "count"]},
            "scores": [{"name": "size", "function": "size", "require": 2}],
        },
    }
    functions = FUNCTIONS | {"size": lambda transcript, row: len(transcript[-1]["text"])}
    *_, first, second, comparison, stop = chatlab.sweep(experiment, functions=functions)
    assert (first.scores["size"].mean, second.scores["size"].mean, stop.passed) == (9, 1, False)
    assert (comparison.difference, comparison.error, comparison.pairs) == (8, 1, 2)
    row = chatlab.rows(experiment)[1]
    assert (row["bot"], row["text"], row["size"], row["transcript_"]) == ("echo", "abc", 10, 2)
    assert [message["speaker"] for message in row["transcript"]] == ["User", "Ann"]


@pytest.mark.parametrize(
    "call",
    [
        lambda room: room.post(None),
        lambda room: room.post("Hi", to=[1]),
        lambda room: room.ask(["Ann"]),
        lambda room: room.edit("1", "Hi"),
        lambda room: room.run("2"),
        lambda room: chatlab.Room(None),
        lambda room: chatlab.run(CAST, model=5),
        lambda room: chatlab.run(CAST, functions=[echo]),
        lambda room: chatlab.sweep("haggle", dataset=5),
    ],
)
def test_an_argument_of_the_wrong_type_is_an_input_error(call):
    with chatlab.Room(CAST, functions=FUNCTIONS) as room, pytest.raises(chatlab.InputError):
        call(room)


def test_an_async_function_that_uses_its_own_room_is_told_and_does_not_hang():
    async def meddles(messages):
        return room.post("Me too").text

    with chatlab.Room(CAST, functions=FUNCTIONS | {"echo": meddles}) as room:
        assert "cannot use the room that called it" in room.ask("Ann").error


def test_a_dataset_may_be_a_list():
    experiment = CAST | {"premise": "{{topic}}", "run": {"turns": 1}, "sweep": {}}
    events = chatlab.sweep(experiment, functions=FUNCTIONS, dataset=[{"topic": "tea"}, {"topic": "rain"}])
    assert sorted(e.row["topic"] for e in events if isinstance(e, chatlab.RunResult)) == ["rain", "tea"]
