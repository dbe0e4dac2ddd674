"""The part of docs/drivers.md that the Python drivers share: the JSON lines, and the shape of records."""

import base64
import json
import logging
import ssl
import sys
from collections.abc import Callable, Iterable
from typing import Any

Json = dict[str, Any]
Headers = list[tuple[str, Any]]

UNSET = -1  # as a partition or a timestamp
EARLIEST, LATEST = -2, -1

log = logging.getLogger("driver")


def serve(name: str, version: str, features: str, do: Callable[[Json], Json | None]) -> None:
    """Says hello, and answers commands until the input ends."""
    logging.basicConfig(level=logging.INFO)
    say({"protocol": 1, "name": name, "version": version, "features": features.split()})
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            reply = do(request) or {}
        except Exception as error:
            log.exception("%s failed", request["op"])
            reply = {"error": repr(error)}
        say({"id": request["id"], **reply})


def say(message: Json) -> None:
    print(json.dumps(message), flush=True)


def translate(settings: Json, names: dict[str, str]) -> Json:
    """Returns those of the named settings that are present, under the library's names."""
    return {theirs: settings[ours] for ours, theirs in names.items() if ours in settings}


def security_protocol(settings: Json) -> str:
    return ("SASL_" if "sasl_mechanism" in settings else "") + ("SSL" if "ca_file" in settings else "PLAINTEXT")


def login_arguments(settings: Json) -> Json:
    """Returns a client's arguments for TLS and passwords, which aiokafka has kept from kafka-python."""
    names = {"sasl_mechanism": "sasl_mechanism", "username": "sasl_plain_username", "password": "sasl_plain_password"}
    arguments = translate(settings, names) | {"security_protocol": security_protocol(settings)}
    if "ca_file" in settings:
        arguments["ssl_context"] = context = ssl.create_default_context(cafile=settings["ca_file"])
        if "certificate_file" in settings:
            context.load_cert_chain(settings["certificate_file"], settings["key_file"])
    return arguments


def decode(text: str | None) -> bytes | None:
    return None if text is None else base64.b64decode(text)


def encode(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()


def headers_of(record: Json) -> Headers:
    return [(h["key"], decode(h["value"])) for h in record.get("headers", [])]


def send_arguments(record: Json) -> Json:
    """Returns the arguments of a producer's send, which aiokafka has kept from kafka-python."""
    return {
        "topic": record["topic"],
        "partition": None if record["partition"] == UNSET else record["partition"],
        "timestamp_ms": None if record["timestamp"] == UNSET else record["timestamp"],
        "key": decode(record["key"]),
        "value": decode(record["value"]),
        "headers": headers_of(record),
    }


def position(topic: str | None, partition: int | None, offset: int | None) -> Json:
    return {"topic": topic, "partition": partition, "offset": offset}


def consumed(at: Json, timestamp: int, key: bytes | None, value: bytes | None, headers: Iterable[Any]) -> Json:
    return {
        **at,
        "timestamp": timestamp,
        "key": encode(key),
        "value": encode(value),
        "headers": [{"key": name, "value": encode(data)} for name, data in headers],
    }
