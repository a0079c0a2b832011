"""Buying and selling with private values. Options: `cost` to the seller, and `value` to the buyer."""

from chatlab_tui.core.games.game import Game


async def trade(game: Game) -> str:
    seller, buyer = game.players
    cost = game.options.get("cost", 40)
    value = game.options.get("value", 60)
    secret = "Keep that to yourself. With no deal, you score 0."
    sellers_brief = f"You sell. It cost you {cost}, and you score the price less that. {secret}"
    buyers_brief = f"You buy. It is worth {value} to you, and you score that less the price. {secret}"
    game.announce(sellers_brief, to=seller, pin=True)
    game.announce(buyers_brief, to=buyer, pin=True)

    offers: dict[str, float] = {}
    for number in range(1, game.rounds + 1):
        game.round = number
        for player, other in ((seller, buyer), (buyer, seller)):
            prompt = "Name your price, and make your case for it."
            fields: dict[str, str | list[str]] = {"price": "number"}
            if other in offers:
                prompt = f"{other} offers a price of {offers[other]}. "
                prompt += "Accept it, or make your case for a price of your own."
                fields["accept"] = ["yes", "no"]
            answers = await game.ask(player, prompt, answer=fields, phase="offer", think=True, words=60)
            answer = answers[player]
            if answer is None:
                continue
            if answer.get("accept") == "yes":
                price = offers[other]
                game.score(seller, price - cost)
                game.score(buyer, value - price)
                return f"{player} accepts. It is a deal at {price}."
            offers[player] = answer["price"]

    game.score(seller, 0)
    return "There is no deal."
