"""Network addresses, and the passwords in them, which are never shown."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

_ADDRESS = re.compile(r"([a-z][a-z0-9+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r"(\[[^]]*\]|[^:]*)(:\d*)?")
# Many cameras take the password as a parameter: `?pwd=`, `&loginpas=`, `/user=me_password=`.
_SECRET = re.compile(
    r"((?:pas|pass|passw\w*|passphrase|pwd?|psw|token|key|secret|auth|sig|signature|[?&]p)=)[^&]*",
    re.IGNORECASE,
)


def is_address(name: str) -> bool:
    return _ADDRESS.match(name) is not None


class Address(NamedTuple):
    """scheme://user:password@place. The user and the password are as the server expects them."""

    scheme: str
    user: str
    password: str
    place: str

    @classmethod
    def parse(cls, text: str) -> "Address":
        """A password may be typed as it is, or with its special characters in % codes."""
        scheme, _, rest = text.partition("://")
        authority = re.split("[/?#]", rest)[0]
        if "@" in authority:
            at = authority.rindex("@")
        else:  # What is not a host and a port is the start of a password with a / ? or # in it.
            at = -1 if _HOST.fullmatch(authority) else rest.find("@")
        user, _, password = rest[: max(at, 0)].partition(":")
        return cls(scheme.lower(), unquote(user), unquote(password), rest[at + 1 :])

    @property
    def anonymous(self) -> str:
        """The address without the user and the password."""
        return f"{self.scheme}://{quote(self.place, safe=_URL_SIGNS)}"

    @property
    def whole(self) -> str:
        login = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}@"
        return self.anonymous.replace("://", "://" + login * bool(self.user or self.password), 1)

    @property
    def shown(self) -> str:
        """The address for rows and messages."""
        place = _SECRET.sub(r"\1***", self.place)
        if self.password:  # If the place has an @ too, the password may well reach that far.
            return f"{self.scheme}://{self.user}:***@{place.rpartition('@')[2]}"
        return f"{self.scheme}://{'***@' * bool(self.user)}{place}"


_URL_SIGNS = "%/:=&?~#+!$,;'@()*[]"
