"""Going to other conversations, and getting them a model."""

from msgspec.structs import replace

from chatlab_tui.config.opening import blank_conversation, same_cast
from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.ui.actions.branches import show_message
from chatlab_tui.ui.actions.commands import perform_named
from chatlab_tui.ui.actions.games import open_on_findings
from chatlab_tui.ui.actions.permissions import check_allowed
from chatlab_tui.ui.actions.runs import run
from chatlab_tui.ui.chat.home import Link
from chatlab_tui.ui.chat.screen import ChatScreen

SAME_CAST = "same cast"


async def _go_to(chat: ChatScreen, place: tuple[str, int | None]) -> None:
    conversation_id, message_id = place
    if conversation_id != chat.conversation.reader.id:
        conversation = await chat.session.thread.call(chat.session.open, conversation_id)
        chat.show_conversation(conversation)
        await find_models(chat)
        if not message_id:
            await open_on_findings(chat)
    if message_id:
        await show_message(chat, message_id)


async def follow_link(chat: ChatScreen, link: Link) -> None:
    """Open what the user chose on the home page."""
    if link.kind == "conversation":
        check_allowed(chat, chat.keymap.by_name["browse"])
        await _go_to(chat, (link.target, None))
    elif link.kind == "action":
        await perform_named(chat, link.target, link.label)
    elif link.kind == "scenario":
        await perform_named(chat, "new", link.target)
    else:
        chat.input.composer.fill("/council " if link.target == "council" else f"/protocol {link.target} ")
        chat.show_notice(f"Type your question after it, and press {chat.keymap.name_of('send')}.")


async def browse(chat: ChatScreen) -> None:
    from chatlab_tui.ui.screens.browse.screen import BrowseScreen

    await chat.open(BrowseScreen(chat.lab, chat.conversation.id), lambda place: _go_to(chat, place))


async def results(chat: ChatScreen) -> None:
    from chatlab_tui.ui.screens.results.screen import ResultsScreen

    await chat.open(ResultsScreen(chat.lab), lambda place: _go_to(chat, place))


async def _start(chat: ChatScreen, archive: Archive) -> None:
    conversation = await chat.session.thread.call(chat.session.start, archive)
    chat.show_conversation(conversation)


async def new(chat: ChatScreen, scenario: str) -> None:
    async def start(name: str) -> None:
        if name == SAME_CAST:
            await perform_named(chat, "new --same")
            return
        archive = chat.lab.from_scenario(name) if name else blank_conversation(chat.lab.config)
        in_use = [agent.model for agent in chat.setup.agents if agent.model]
        await _start(chat, archive)
        await chat.call(chat.conversation.fill_models, in_use)
        await find_models(chat)

    if scenario:
        await start(scenario.strip())
    else:
        from chatlab_tui.ui.screens.menus import scenario_menu

        await chat.open(scenario_menu(SAME_CAST), start)


async def again(chat: ChatScreen) -> None:
    await _start(chat, same_cast(chat.setup, chat.lab.config))
    chat.show_notice("A new conversation, with the same cast.")


async def title(chat: ChatScreen, text: str) -> None:
    await chat.call(chat.conversation.editor.change_setup, title=text.strip())


async def find_models(chat: ChatScreen) -> None:
    """Give a model to the agents that have none, or ask the user for one if there is none to give."""
    agents = chat.setup.agents
    if agents and all(agent.model for agent in agents):
        return
    if reachable := chat.lab.config.reachable_models():
        await chat.call(chat.conversation.fill_models, reachable)
    elif not any(agent.model for agent in agents):
        await connect(chat)


async def connect(chat: ChatScreen) -> None:
    from chatlab_tui.ui.screens.welcome import screen as welcome

    before = chat.lab.config
    is_first_model = not before.reachable_models()

    async def start(scenario: str | None) -> None:
        if scenario and scenario != welcome.PLAIN_CHAT:
            await new(chat, scenario)
            await run(chat, "")
        else:
            await perform_named(chat, "add", "Assistant")

    async def connected(connection: welcome.Connection) -> None:
        if is_first_model:
            await chat.call(
                chat.session.reconfigure, replace(chat.lab.config, fallback_model=connection.model)
            )
        try:
            advice = welcome.remember_or_advise(chat.lab.config, before, connection)
        except ChatlabError as error:
            advice = f"This choice will not be remembered. {error}"
        if not chat.setup.agents:
            await chat.app.push_screen(welcome.first_menu(), lambda scenario: chat.attempt(start(scenario)))
        elif all(agent.model for agent in chat.setup.agents):
            chat.show_notice(f"Connected. To give it to an agent: /model {connection.model}")
        else:
            await chat.call(chat.conversation.fill_models, [connection.model])
            chat.show_notice(f"Connected. {chat.keymap.name_of('run')} lets the agents talk.")
        if advice:
            chat.show_notice(advice, "warning")

    await chat.open(welcome.WelcomeScreen(chat.session), connected)
