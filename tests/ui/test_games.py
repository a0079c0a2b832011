from tests.support.games import Players, any_legal_answer, cast, sent
from tests.support.openings import archive
from tests.support.scripted import Scripted
from tests.support.ui import window
from tests.support.waiting import until

BRIEFS = [{"speaker": "User", "to": ["Bob"], "text": "Bob's own brief."}]
PHASES = [
    {"name": "plot", "who": ["Bob"], "to": [], "prompt": "Plot away."},
    {"name": "vote", "together": True, "prompt": "Vote.", "answer": {"vote": "player"}, "tally": "vote"},
]


def plotting(name, prompt, request):
    return "A dark plot." if "Plot" in prompt else f"<think>Hidden thought.</think>Cast by {name}.\nvote: Ann"


def table_of_three():
    agents = [agent | {"system": f"Secret of {agent['name']}."} for agent in cast("Ann", "Bob", "Cyd")]
    return archive(agents, BRIEFS, phases=PHASES, run={"rounds": 2})


async def test_a_council_and_a_follow_up_on_any_cast():
    async with window(
        archive(cast("Ann", "Bob", "Cyd")), models=Players(any_legal_answer), size=(90, 70)
    ) as ui:
        await ui.say("/council")
        await ui.shows("nothing to answer")
        await ui.say(" Why?")
        await ui.shows("── review · blind · anonymous", "Mean rank", "A is ", "The council is over.")
        await ui.settled()
        await ui.say("/council And then?")
        await ui.settled()
        assert len(ui.lab.models.requests) == 14 and "And then?" in sent(ui.lab.models.requests[-1])


async def test_merge_asks_the_chosen_agent_about_the_last_blind_round():
    async with window(models=Scripted("Tea.", "Milk.", "Both.")) as ui:
        await ui.say("/merge")
        await ui.shows("no blind answers")
        ui.chat.input.composer.fill("")
        await ui.say("What?", "ctrl+l")
        await ui.settled()
        await ui.press("ctrl+n")
        await ui.say("/merge Be brief.")
        await ui.settled()
        assert ui.lines[-1] == ("Bob", "Both.") and "[Ann]: Tea." in str(ui.sent)
        assert ui.sent[-1][1].startswith("[User]: Ann and Bob have") and ui.sent[-1][1].endswith("Be brief.")


async def test_a_player_is_offered_the_answers_and_sees_only_what_the_seat_may_know():
    secrets = ("own brief", "dark plot", "Plot away", "Cast by", "Secret of Bob", "Hidden thought")
    async with window(table_of_three(), models=Players(plotting), name="Ann", size=(90, 50)) as ui:
        await ui.press("ctrl+r")
        await ui.shows("your turn: vote 2/2 · round 1/2", "› vote: Bob", "vote: Cyd")
        await until(lambda: (run := ui.chat.conversation.activity.run) and run.state == "waiting")
        for command, shown in [
            ("/find dark plot", "is not on this branch"),
            ("/tree", "Tree: 2 messages"),
            ("/preview Bob", "more than Ann may know"),
            ("/see-as Bob", "more than Ann may know"),
            ("/export md", "more than Ann may know"),
            ("/preview Ann", "Secret of Ann."),
            ("/browse", "Conversations"),
            ("Nobody.", "no clear answer"),
        ]:
            await ui.say(command)
            await ui.shows(shown)
            assert [
                secret
                for secret in secrets
                if secret in ui.text.replace("dark plot", "", 2 * ("find" in command))
            ] == []
            if ui.app.screen is not ui.chat:
                await ui.press("escape")
            ui.chat.input.composer.fill("")
        await ui.press("ctrl+n", "ctrl+t")
        assert ui.chat.input.panel.system.text == ""
        await ui.press("ctrl+t", "c", "tab", "enter")
        await ui.shows("Cast by Bob.", "Ann has the most votes", "round 2/2")
        assert (
            ("Ann", "vote: Cyd") in ui.lines
            and "Hidden thought" not in ui.text
            and not ui.lab.models.to("Ann")
        )
        await ui.say("/reveal")
        await ui.shows("A dark plot.")
        await ui.say("/reveal")
        await ui.lacks("A dark plot.")
        await ui.say("bob")
        await ui.shows("The game is over.", "A dark plot.")


async def test_a_person_on_a_council_ranks_the_others_unnamed():
    models = Players(lambda name, prompt, request: any_legal_answer("Someone", prompt, request))
    async with window(archive(cast("Ann", "Bob", "Cyd")), models=models, size=(90, 50)) as ui:
        await ui.say("/play Cyd")
        await ui.say("/council Why?")
        await ui.shows("Your turn. Write")
        await ui.say("Because.")
        await ui.shows("Response A", "Response B", "Someone speaks.")
        assert {name for name, _ in ui.lines} == {"User", "Referee", "Cyd"}
        await ui.press("tab", "down", "tab", "tab")
        assert ui.draft == "ranking: B, A"
        await ui.press("enter")
        await ui.shows("The council is over.")


async def test_two_people_play_from_two_windows():
    phases = [{"name": "move", "together": True, "answer": {"move": ["J", "F"]}, "tally": "move"}]
    async with window(archive(cast("Ann", "Bob"), phases=phases), models=Scripted(), name="Ann") as ann:
        async with window(ann.reader.id, models=Scripted(), name="Bob") as bob:
            await ann.shows("Bob (person)")
            await ann.press("ctrl+r")
            await ann.shows("your turn")
            await ann.say("move: F")
            await ann.shows("not your turn")
            await bob.shows("your turn", "playing Bob")
            assert "move: F" not in [text for _, text in bob.lines]
            await bob.say("F")
            await bob.shows("F has the most votes", "The game is over.")
        assert not ann.lab.models.requests
