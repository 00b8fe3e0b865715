"""What both clients need in order to log in, and what to say when they cannot."""

import re
from collections.abc import Mapping
from urllib.parse import quote_plus

from monitor.oauth import Grant, NoToken, SettingNames, Tokens
from monitor.sources.kafka.failures import Failure, Refusal, invalid_property, login_refusal

_NAMES = SettingNames(
    url="sasl.oauthbearer.token.endpoint.url in `kafka.properties`",
    credentials="sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret in `kafka.properties`",
    scope="sasl.oauthbearer.scope in `kafka.properties`",
    authority="https.ca.location or https.ca.pem in `kafka.properties`",
)
_EXTENSION = re.compile(r"\s*(?!auth\s*=)([A-Za-z]+)\s*=\s*([!-~][ -~]*?)\s*")


class Login:
    """The monitor fetches OAuth tokens itself, so that all of a client's connections share one, with either library."""

    def __init__(self, servers: str, properties: Mapping[str, str]) -> None:
        self._servers = servers
        self.tokens = Tokens(_grant(properties), _NAMES) if properties.get("sasl.mechanism") == "OAUTHBEARER" else None
        self.extensions = _extensions(properties.get("sasl.oauthbearer.extensions", ""))

    def lack(self, seconds: float) -> Failure | None:
        """Why there is no token to log in with, after waiting for up to `seconds`."""
        try:
            if self.tokens:
                self.tokens.get(seconds)
        except NoToken as error:
            return (Refusal if error.is_refusal else Failure)(str(error))
        return None

    def refused(self, cause: str) -> Failure:
        """The broker is not to blame if the token has run out."""
        if not self.tokens:
            return login_refusal(self._servers, cause)
        self.tokens.note_rejection()
        suspects = "sasl.oauthbearer.scope, sasl.oauthbearer.extensions and sasl.mechanism"
        return self.lack(0) or login_refusal(self._servers, cause, suspects)


def _grant(properties: Mapping[str, str]) -> Grant:
    client = [properties["sasl.oauthbearer.client.id"], properties["sasl.oauthbearer.client.secret"]]
    # The standard encodes both. Kafka's own clients do so only on request, and providers have come to expect that.
    if properties.get("sasl.oauthbearer.header.urlencode") == "true":
        client = list(map(quote_plus, client))
    return Grant(
        url=properties["sasl.oauthbearer.token.endpoint.url"].strip(),
        client_id=client[0],
        client_secret=client[1],
        scope=properties.get("sasl.oauthbearer.scope"),
        audience=properties.get("sasl.oauthbearer.audience"),
        ca_file=properties.get("https.ca.location"),
        ca_pem=properties.get("https.ca.pem"),
    )


def _extensions(text: str) -> dict[str, str]:
    extensions = {}
    for pair in filter(str.strip, text.split(",")):
        if not (match := _EXTENSION.fullmatch(pair)):
            problem = "must be name=value pairs between commas, with only letters in a name"
            raise invalid_property("sasl.oauthbearer.extensions", problem)
        extensions[match[1]] = match[2]
    return extensions
