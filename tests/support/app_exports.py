"""Small exports of other chat apps."""

import base64
import io
import json
import zipfile

DAY = 1_700_000_000


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return data.getvalue()


def encoded(data):
    return base64.b64encode(data).decode()


def gpt_message(role, *parts, content=None, recipient="all", **metadata):
    return {
        "author": {"role": role},
        "content": content or {"content_type": "text", "parts": list(parts)},
        "recipient": recipient,
        "metadata": metadata,
    }


def gpt_picture(key):
    return {"content_type": "image_asset_pointer", "asset_pointer": f"sediment://{key}"}


def gpt_tree(nodes, current, key="c1", title="Herons"):
    """`nodes` are (id, parent, message), a minute apart."""
    mapping = {"root": {"message": None, "parent": None}}
    for number, (name, parent, message) in enumerate(nodes, 1):
        mapping[name] = {"parent": parent, "message": message | {"create_time": DAY + 60 * number}}
    return {"id": key, "title": title, "create_time": DAY, "mapping": mapping, "current_node": current}


def gpt_chat(*turns, **fields):
    """Turns are messages, or else texts that the user and ChatGPT say in turn."""
    nodes = [
        (f"n{n}", f"n{n - 1}", gpt_message(("user", "assistant")[n % 2], turn) if type(turn) is str else turn)
        for n, turn in enumerate(turns)
    ]
    return gpt_tree(nodes, f"n{len(turns) - 1}", **fields)


def claude_chat(*messages, **fields):
    dated = [{"created_at": f"2025-01-01T00:{n:02}:00Z"} | message for n, message in enumerate(messages)]
    return {"uuid": "c1", "name": "Herons", "chat_messages": dated} | fields


def studio_prompt(*chunks):
    return {
        "runSettings": {"model": "models/gemini-2.5-pro"},
        "systemInstruction": {"text": "Be brief."},
        "chunkedPrompt": {"chunks": list(chunks)},
    }


def webui_chat(messages, current):
    chat = {"params": {"system": "Be brief."}, "history": {"messages": messages, "currentId": current}}
    return {"id": "c1", "title": "Herons", "created_at": DAY, "chat": chat}


def libre_message(key, parent, text, sender="User", **fields):
    return {
        "messageId": key,
        "parentMessageId": parent or "00000000-0000-0000-0000-000000000000",
        "isCreatedByUser": sender == "User",
        "sender": sender,
        "text": text,
    } | fields
