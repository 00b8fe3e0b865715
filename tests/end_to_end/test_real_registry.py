import json
import uuid

from tests.end_to_end.streams import assert_describes, stream
from tests.protos import Protos
from tests.services.apicurio import Apicurio
from tests.services.monitor import Service, monitor, result_in
from tests.services.registry import avro

AVRO = {
    "type": "record",
    "name": "Prediction",
    "fields": [
        {"name": "actual", "type": ["null", "int"]},
        {"name": "predicted", "type": "int"},
        {"name": "score", "type": "double"},
        {"name": "region", "type": "string"},
    ],
}
REGION = 'syntax = "proto3"; package geo; enum Region { eu = 0; us = 1; asia = 2; }'
PROTOBUF = """
syntax = "proto3";
package shop;
import "geo/region.proto";
import "google/protobuf/timestamp.proto";
message Careless { int32 actual = 1; int32 predicted = 2; }
message Prediction {
  optional int32 actual = 1; int32 predicted = 2; double score = 3; geo.Region region = 4; int64 id = 5;
  google.protobuf.Timestamp at = 6;
}
"""


def test_apicurio_serves_avro_and_protobuf(broker, configure, tmp_path):
    events, protos = stream(900), Protos(tmp_path, PROTOBUF, {"geo/region.proto": REGION})
    for each in events[::5]:
        each["actual"] = None
    labelled = [each for each in events if each["actual"] is not None]
    topics = {kind: broker.create_topic(2) for kind in ("avro", "protobuf", "json")}
    with Apicurio() as registry:
        registry.register("region", REGION, "PROTOBUF")
        in_protobuf = registry.register("protobuf-value", PROTOBUF, "PROTOBUF", {"geo/region.proto": "region"})
        in_avro = registry.register("avro-value", AVRO, "AVRO")
        in_json = registry.register("json-value", {"$schema": "http://json-schema.org/draft-07/schema#"}, "JSON")
        broker.produce(topics["avro"], [b"\0\0\0\1\0unknown", *(in_avro + avro(AVRO, each) for each in events)])
        by_guid = [{"__value_schema_id": b"\1" + uuid.uuid4().bytes}]  # Apicurio has no route for one.
        broker.produce(topics["json"], [b"{}"], headers=by_guid)
        broker.produce(topics["json"], [in_json + json.dumps(each).encode() for each in events])
        second_message = in_protobuf + b"\2\2"
        broker.produce(
            topics["protobuf"], [second_message + protos.encode("shop.Prediction", **each) for each in events]
        )
        settings = {"schema_registry": {"url": registry.url}, "fields": {"model": "@topic"}, "segments": ["region"]}
        with Service("run", configure(list(topics.values()), **settings)) as service:
            report = service.report_at(3 * len(events))
            assert report["rejected"] == {"unknown_schema": 2}
            for topic in topics.values():
                assert result_in(report, model=topic)["predictions"] == len(events)
                assert_describes(result_in(report, model=topic), labelled)
                in_europe = [each for each in labelled if each["region"] == "eu"]
                assert_describes(result_in(report, model=topic, segment={"region": "eu"}), in_europe)

            warning = "`actual` in shop.Careless reads as 0 when it is not set"
            assert "`optional`" not in service.log
            broker.produce(topics["protobuf"], [in_protobuf + b"\0"])
            service.report_at(3 * len(events) + 1)
            assert service.log.count(warning) == 1
        assert warning in monitor("check", configure(topics["protobuf"], **settings)).stdout
