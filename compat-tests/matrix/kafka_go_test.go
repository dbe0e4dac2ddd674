//go:build compat && slow

package matrix

var _ = register(driver{
	name:    "kafka-go",
	install: "go build -C compat-tests/clients/kafka-go -o ../../../bin/drivers/",
	command: "bin/drivers/kafka-go",
	bugs: map[string]string{
		"consume/empty":                "its Reader turns an empty key or value into null.",
		"consume/odd-headers":          "its Reader turns an empty header value into null.",
		"consume/log-append-time":      "its Reader ignores a batch's timestamp type, and gives the producer's time.",
		"transaction/read-committed":   "its Reader hands out aborted records and transaction markers.",
		"transaction/read-uncommitted": "its Reader hands out transaction markers as records.",
	},
})
