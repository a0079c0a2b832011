from tests.support.fake_vendors import Fail


async def test_a_reply(table, fake):
    fake.say(Fail(500), "Good morning to you.")
    message = await table.ask("Ann")
    assert (message.text, message.status) == ("Good morning to you.", "complete"), message.reply.notice
    assert not message.reply.usage.estimated
    await table.ask("Bob")
    assert len({r.connection for r in fake.requests}) == 1
    assert await table.models.list_models(message.reply.model.split("/")[0])
