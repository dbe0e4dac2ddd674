//go:build compat && slow

package matrix

var _ = register(driver{
	name:    "kafka-python",
	install: "make .tools/python-kafka-python/installed",
	command: "PYTHONPATH=compat-tests/clients/python .tools/python-kafka-python/bin/python -B compat-tests/clients/kafka-python/kafka_python_driver.py",
	bugs: map[string]string{
		"produce/odd-headers": "its producer refuses a header whose value is null.",
	},
	failoverBugs: map[string]string{
		"fault/transaction-coordinator-crashes": "when the coordinator refuses the connection, it drops the request and waits for ever.",
	},
})
