//go:build compat && slow

package matrix

var _ = register(driver{
	name:    "aiokafka",
	install: "make .tools/python-aiokafka/installed",
	command: "PYTHONPATH=compat-tests/clients/python .tools/python-aiokafka/bin/python -B compat-tests/clients/aiokafka/aiokafka_driver.py",
})
