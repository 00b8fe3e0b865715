"""Reads a Java client's login line, `sasl.jaas.config`, as the properties that it stands for."""

import re

from monitor.sources.kafka.failures import invalid_property
from monitor.text import excerpt

_OPTION = re.compile(r"""([\w.]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;"']+))""")
_EXTENSION = re.compile(r"(?:extension_|oauth\.sasl\.extension\.)(.*)")
# Apache Kafka's names, and Strimzi's without their prefix.
_OAUTH_OPTIONS = {
    "audience": "sasl.oauthbearer.audience",
    "client.id": "sasl.oauthbearer.client.id",
    "client.secret": "sasl.oauthbearer.client.secret",
    "clientid": "sasl.oauthbearer.client.id",
    "clientsecret": "sasl.oauthbearer.client.secret",
    "scope": "sasl.oauthbearer.scope",
    "ssl.truststore.certificates": "https.ca.pem",
    "ssl.truststore.location": "https.ca.location",
    "token.endpoint.uri": "sasl.oauthbearer.token.endpoint.url",
}


def properties_in(line: str, is_oauth: bool) -> dict[str, str]:
    options = {name: re.sub(r"\\(.)", r"\1", "".join(value)) for name, *value in _OPTION.findall(line)}
    if is_oauth:
        return _for_oauth(options)
    if "username" not in options or "password" not in options:
        raise invalid_property("sasl.jaas.config", 'must hold username="..." and password="..."')
    return {"sasl.username": options["username"], "sasl.password": options["password"]}


def _for_oauth(options: dict[str, str]) -> dict[str, str]:
    properties, extensions = {}, []
    for option, value in options.items():
        name = option.removeprefix("oauth.").lower()
        if extension := _EXTENSION.fullmatch(option):
            extensions.append(f"{extension[1]}={value}")
        elif name in _OAUTH_OPTIONS:
            properties[_OAUTH_OPTIONS[name]] = value
        elif (name, value.upper()) == ("ssl.truststore.type", "PEM"):
            continue
        elif name.startswith("ssl.truststore."):
            raise invalid_property("sasl.jaas.config", "names a Java trust store: give a PEM file as https.ca.location")
        else:
            # After a stray quote, part of a secret passes for an option's name.
            shown = f"the option {excerpt(option)}" if option.startswith(("oauth.", "ssl.")) else "an option"
            known = "clientId, clientSecret, scope and extension_NAME"
            raise invalid_property("sasl.jaas.config", f"has {shown} that the monitor cannot use; it takes {known}")
    return properties | ({"sasl.oauthbearer.extensions": ",".join(extensions)} if extensions else {})
