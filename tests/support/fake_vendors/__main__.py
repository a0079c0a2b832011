"""Serve the fake by hand, for trying the interface: python -m tests.support.fake_vendors > config.toml"""

import argparse
from contextlib import suppress
from itertools import count

from tests.support.fake_vendors import KEYS, MODELS, FakeVendors
from tests.support.fake_vendors.script import sentence

parser = argparse.ArgumentParser(description="Serves scripted replies and prints a config that reaches them.")
parser.add_argument("--port", type=int, default=0)
parser.add_argument("--pace", type=float, default=0.05, help="seconds between words")
options = parser.parse_args()
numbers = count(1, 3)


def answer(request):
    n = next(numbers)
    return f"A **scripted** answer. {sentence(n)}\n\n- {sentence(n + 1)}\n- `{sentence(n + 2)}`"


with FakeVendors(options.port) as fake, suppress(KeyboardInterrupt):
    fake.pace, fake.answer = options.pace, answer
    providers = {
        name: {"base_url": fake.url(name), "api_key_cmd": f"echo {key}"} for name, key in KEYS.items()
    }
    agents = [{"name": f"Fake {vendor}", "model": MODELS[vendor]} for vendor in KEYS]
    print(fake.config_text(providers=providers, agents=agents), flush=True)
    fake.closed.wait()
