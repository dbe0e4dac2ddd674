//go:build compat && slow

package matrix

var _ = register(driver{
	name:    "confluent-kafka",
	install: "make .tools/python-confluent-kafka/installed",
	command: "PYTHONPATH=compat-tests/clients/python .tools/python-confluent-kafka/bin/python -B compat-tests/clients/confluent-kafka/confluent_kafka_driver.py",
})
