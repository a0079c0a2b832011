"""Buying and selling with private values. Options: `cost` to the seller, and `value` to the buyer."""

from chatlab_tui.core.games.game import Game


async def trade(game: Game) -> str:
    seller, buyer = game.players
    cost, value = game.options.get("cost", 40), game.options.get("value", 60)
    secret = "Keep that to yourself. With no deal, you score 0."
    game.announce(
        f"You sell. It cost you {cost}, and you score the price less that. {secret}", to=seller, pin=True
    )
    game.announce(
        f"You buy. It is worth {value} to you, and you score that less the price. {secret}",
        to=buyer,
        pin=True,
    )

    offers: dict[str, float] = {}
    fields: dict[str, str | list[str]]
    for game.round in range(1, game.rounds + 1):  # noqa: B020
        for player, other in ((seller, buyer), (buyer, seller)):
            if other in offers:
                prompt = (
                    f"{other} offers a price of {offers[other]}. Accept it, "
                    f"or make your case for a price of your own."
                )
                fields = {"price": "number", "accept": ["yes", "no"]}
            else:
                prompt, fields = "Name your price, and make your case for it.", {"price": "number"}
            answers = await game.ask(player, prompt, answer=fields, phase="offer", think=True, words=60)
            if not (answer := answers[player]):
                continue
            if answer.get("accept") == "yes":
                price = offers[other]
                game.score(seller, price - cost)
                game.score(buyer, value - price)
                return f"{player} accepts. It is a deal at {price}."
            offers[player] = answer["price"]

    game.score(seller, 0)
    return "There is no deal."
