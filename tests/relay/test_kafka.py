"""On librdkafka's mock cluster, which speaks Kafka's protocol over TCP. No real broker is used."""

import asyncio
import json

import pytest
from cloudevents.v1.kafka import KafkaMessage, from_structured
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from headrace.relay.relay import relaying
from headrace.relay.settings import RelaySettings
from headrace.store.backlog import Backlog
from headrace.store.holds import Holds
from headrace_operator.local.ports import free_port
from tests.relay.kit import by_instance, drained, event, names, record, statuses
from tests.support import eventually, eventually_async


@pytest.fixture
def brokers():
    owner = Producer({"test.mock.num.brokers": 3, "log_level": 3})
    yield ",".join(f"{it.host}:{it.port}" for it in owner.list_topics(timeout=10).brokers.values())
    del owner


def sinks(brokers, **settings):
    text = json.dumps({"topic": "events", "bootstrap.servers": brokers, **settings})
    return RelaySettings(relay_kafka=text).sinks()


def consume(brokers, count):
    consumer, messages = Consumer({"bootstrap.servers": brokers, "group.id": "test"}), []
    partitions = consumer.list_topics("events", timeout=10).topics["events"].partitions
    consumer.assign([TopicPartition("events", number, OFFSET_BEGINNING) for number in partitions])
    eventually(lambda: messages.extend(consumer.consume(count, 0.1)) or len(messages), equals=count)
    consumer.close()
    return messages


async def test_events_are_keyed_by_instance_and_one_too_large_holds_only_its_own(store, brokers):
    expected = await record(store, names(30), 6)
    large = [event("large", 1), event("large", 2, text="x" * 1_100_000), event("large", 3)]
    await store.database.outbox_events.insert_many(large)
    async with relaying(store, sinks(brokers)):
        await eventually_async(lambda: statuses(store, "large"), equals=["RELAYED", "HELD", "HELD"])
        hold = await Holds(store.database).skip("large")
        assert "too large" in hold["error"]
        await drained(store)

    messages = await asyncio.to_thread(consume, brokers, 182)
    for it in messages:
        assert (
            from_structured(KafkaMessage(dict(it.headers()), it.key(), it.value()))["subject"]
            == it.key().decode()
        )
    assert by_instance(json.loads(it.value()) for it in messages) == expected | {"large": [1, 3]}


async def test_without_a_broker_the_sink_is_down_and_its_events_stay(store):
    await record(store, ["a"], 2)

    async def error():
        return any(it["error"] for it in await Backlog(store.database).sinks())

    async with relaying(
        store, sinks(f"127.0.0.1:{free_port()}", **{"delivery.timeout.ms": 100}), lock_seconds=3
    ):
        await eventually_async(error)
    assert await statuses(store, "a") == ["PENDING"] * 2
