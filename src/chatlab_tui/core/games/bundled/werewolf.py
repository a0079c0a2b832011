"""Werewolf. With the option `bids = N`, players bid for each of N turns to speak; without, all speak once."""

from chatlab_tui.core.games.game import Game

BRIEFS = {
    "werewolf": "Each night the werewolves kill someone. By day, pass for a villager.",
    "seer": "Each night you learn one player's role.",
    "doctor": "Each night you protect one player, who may be yourself.",
    "villager": "Find the werewolves, and vote them out.",
}


async def werewolf(game: Game) -> str:
    count = len(game.players)
    if count < 5:
        raise ValueError("Werewolf needs at least five players.")
    special = ["werewolf"] * (count // 4) + ["seer", "doctor"]
    roles = game.deal(special + ["villager"] * (count - len(special)))
    for name, role in roles.items():
        allies = [wolf for wolf in living(game, "werewolf") if wolf != name and role == "werewolf"]
        pack = f" You hunt with {' and '.join(allies)}." if allies else ""
        game.announce(f"Your secret role is {role}. {BRIEFS[role]}{pack}", to=name, pin=True)

    for number in range(1, count + 1):
        game.round = number
        for half in (night, day):
            await half(game)
            wolves = len(living(game, "werewolf"))
            if wolves == 0 or 2 * wolves >= len(game.players):
                return finish(game, wolves_win=wolves > 0)
    return f"Nobody wins. {unmasked(roles)}"


def finish(game: Game, wolves_win: bool) -> str:
    for name, role in game.roles.items():
        is_wolf = role == "werewolf"
        game.score(name, 1 if is_wolf == wolves_win else 0)
    winners = "The werewolves win." if wolves_win else "The village wins."
    return f"{winners} {unmasked(game.roles)}"


def living(game: Game, role: str) -> list[str]:
    return [name for name in game.players if game.roles[name] == role]


def unmasked(roles: dict[str, str]) -> str:
    return " ".join(f"{name} was a {role}." for name, role in roles.items() if role != "villager")


async def pick(game: Game, role: str, prompt: str, choices: list[str]) -> str | None:
    """What those of a role choose, heard by them alone. Of several, the last has the last word."""
    who = living(game, role)
    # All have one phase's name, which would otherwise tell the table who is still alive.
    answers = await game.ask(who, prompt, answer={"target": choices}, to=who, phase="night", words=0)
    targets: list[str] = [answer["target"] for answer in answers.values() if answer]
    return targets[-1] if targets else None


async def night(game: Game) -> None:
    prey = [name for name in game.players if game.roles[name] != "werewolf"]
    victim = await pick(game, "werewolf", "Whom do the werewolves kill tonight?", prey)
    protected = await pick(game, "doctor", "Whom do you protect tonight?", game.players)
    strangers = [name for name in game.players if game.roles[name] != "seer"]
    if seen := await pick(game, "seer", "Whose role do you want to know?", strangers):
        game.announce(f"{seen} is a {game.roles[seen]}.", to=living(game, "seer"), pin=True)
    if victim and victim != protected:
        game.eliminate(victim)
        game.announce(f"{victim} was killed in the night. Still in: {', '.join(game.players)}.")
    else:
        game.announce("Nobody died in the night.")


async def day(game: Game) -> None:
    speak = "Tell the village whom you suspect, and why."
    if not game.options.get("bids"):
        await game.ask(game.players, speak, phase="talk", think=True, words=40)
    for _ in range(game.options.get("bids", 0)):
        how_keen = "How much do you want to speak next, from 0 to 4?"
        answers = await game.ask(
            game.players, how_keen, answer={"bid": range(5)}, together=True, to=[], phase="bid", words=0
        )
        bids = {name: answer["bid"] if answer else 0 for name, answer in answers.items()}
        keenest = [name for name, bid in bids.items() if bid == max(bids.values())]
        await game.ask(game.random.choice(keenest), speak, phase="talk", think=True, words=40)

    question = "Vote for the player to exile. It takes more than half of the votes."
    votes = await game.ask(
        game.players, question, answer={"vote": "player"}, together=True, phase="vote", words=0
    )
    tally = game.tally(votes, "vote")
    exiled = str(tally.winner)
    if 2 * tally.totals.get(exiled, 0) > len(game.players):
        game.eliminate(exiled)
        game.announce(f"{exiled} is exiled. Still in: {', '.join(game.players)}.")
    else:
        game.announce("That is no majority, so nobody is exiled.")
