"""The properties of either library, and of Java's, that a user cannot set, and why."""

from fnmatch import fnmatchcase

_GUARANTEE = "counting each event exactly once depends on it"
_ONLY_CLIENT_CREDENTIALS = "of OAuth's grants, the monitor has only client credentials"

_WHY = {
    _GUARANTEE: (
        "*.deserializer",
        "*.serializer",
        "acks",
        "allow.auto.create.topics",
        "api.version",
        "api.version.fallback.ms",
        "api.version.request",
        "auto.commit.*",
        "auto.offset.reset",
        "broker.version.fallback",
        "check.crcs",
        "default.offset.commit.callback",
        "default.topic.config",
        "delivery.report.only.error",
        "enable.auto.*",
        "enable.idempotence",
        "enable.partition.eof",
        "group.instance.id",
        "group.protocol*",
        "group.remote.assignor",
        "interceptor*",
        "isolation.level",
        "offset.store.*",
        "partition.assignment.strategy",
        "plugin.library.paths",
        "queuing.strategy",
        "test.mock.*",
        "topic.blacklist",
        "transactional.id",
    ),
    "the library's own log stays off, since it can hold secrets": ("debug", "log.*", "log_*", "logger"),
    "the monitor picks each record's partition itself": ("partitioner*", "sticky.partitioning.linger.ms"),
    "the monitor sizes its batches and its queue itself": (
        "max.poll.records",
        "queue.buffering.max.kbytes",
        "queue.buffering.max.messages",
    ),
    "the monitor does not use that part of the library": (
        "consume.callback.max.messages",
        "consumer.timeout.ms",
        "internal.termination.signal",
        "metric.*",
        "metrics.*",
        "share.*",
        "statistics.interval.ms",
    ),
    "it takes an object, and not text": (
        "*_cb",
        "kafka.client",
        "opaque",
        "sasl.oauth.token.provider",
        "selector",
        "socket.options",
        "ssl.context",
    ),
    _ONLY_CLIENT_CREDENTIALS: (
        "enable.sasl.oauthbearer.unsecure.jwt",
        "sasl.oauthbearer.assertion.*",
        "sasl.oauthbearer.config",
        "sasl.oauthbearer.grant.type",
        "sasl.oauthbearer.jwt.retriever.class",
        "sasl.oauthbearer.metadata.*",
        "sasl.oauthbearer.method",
    ),
    "the monitor does not look for a principal in a token": ("sasl.oauthbearer.sub.claim.name",),
    "the monitor runs no Java class, and stands in only for the usual OAuth handlers": ("sasl.*.class",),
    "the monitor cannot log in with Kerberos": ("sasl.kerberos.*",),
    "use `kafka.bootstrap_servers`": ("bootstrap.servers", "metadata.broker.list"),
    "use `kafka.group`": ("group.id",),
    "use the `schema_registry` settings": ("basic.auth.*", "bearer.auth.*", "schema.registry.*"),
    "use 'request.timeout.ms'": ("bootstrap.timeout.ms", "max.block.ms"),
    "use 'ssl.endpoint.identification.algorithm'": ("ssl.check.hostname",),
}
_AS_IT_IS = {
    "acks": ("all", "-1"),
    "api.version.request": ("true",),
    "check.crcs": ("true",),
    "enable.auto.commit": ("false",),
    "enable.auto.offset.store": ("false",),
    "enable.idempotence": ("true",),
    "group.protocol": ("classic",),
    "isolation.level": ("read_committed",),
    "sasl.login.callback.handler.class": (
        "org.apache.kafka.*.oauthbearerlogincallbackhandler",
        "io.strimzi.*.jaasclientoauthlogincallbackhandler",
    ),
    "sasl.oauthbearer.grant.type": ("client_credentials",),
    "sasl.oauthbearer.jwt.retriever.class": ("org.apache.kafka.*.clientcredentialsjwtretriever",),
    "sasl.oauthbearer.method": ("oidc",),
}


def why_reserved(name: str) -> str | None:
    return next((why for why, patterns in _WHY.items() if any(fnmatchcase(name, each) for each in patterns)), None)


def is_so_already(name: str, value: str) -> bool:
    """Whether a reserved property asks for just what the monitor does, as in many a provider's example."""
    return any(fnmatchcase(value.strip().lower(), pattern) for pattern in _AS_IT_IS.get(name, ()))
