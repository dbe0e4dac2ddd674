//go:build compat && slow

package matrix

var _ = register(driver{
	name:    "sarama",
	install: "go build -C compat-tests/clients/sarama -o ../../../bin/drivers/",
	command: "bin/drivers/sarama",
})
