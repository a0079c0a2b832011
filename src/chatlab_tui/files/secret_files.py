"""Files and texts that hold credentials, as far as a name or a shape tells."""

import re
from pathlib import PurePosixPath

_SECRET_NAME = re.compile(
    r"""
      \.env (\..*)? | .*\.env | \.envrc
    | \.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)
    | id_(rsa|dsa|ecdsa|ed25519)
    | .*\.(pem|key|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfvars)
    | credentials | (credentials|secrets?|client_secret.*|service[-_]account.*) \.(json|ya?ml|toml|ini|txt)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_EXAMPLE_ENDINGS = (".example", ".sample", ".template", ".dist")
_KEY = re.compile(
    r"""
    \b(?: sk-(?:ant-|proj-|or-)[\w-]{20,} | sk-[A-Za-z0-9]{32,} | [sr]k_live_\w{16,}
        | gh[pousr]_\w{30,} | github_pat_\w{30,} | glpat-[\w-]{20,} | hf_[A-Za-z0-9]{30,}
        | AKIA[A-Z0-9]{16}\b | AIza[\w-]{35} | xox[abprs]-[\w-]{20,} )
    """,
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\W.{0,200}?[A-Za-z0-9+/]{40}", re.DOTALL)


def has_secret_name(path: str) -> bool:
    name = PurePosixPath(path).name
    return bool(_SECRET_NAME.fullmatch(name)) and not name.endswith(_EXAMPLE_ENDINGS)


def holds_private_key(text: str) -> bool:
    return bool(_PRIVATE_KEY.search(text))


def mask_keys(text: str) -> str:
    """Return the text with "[key]" in place of whatever has the shape of a well-known service's key."""
    return _KEY.sub("[key]", text)
