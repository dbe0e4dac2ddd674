//go:build compat && slow

package matrix

var _ = register(driver{
	name:    "kafkajs",
	install: "make .tools/kafkajs",
	command: "node .tools/kafkajs/driver.js",
	bugs: map[string]string{
		"produce/odd-headers":  "it measures a header's value before it checks for null, and throws.",
		"admin/delete-records": "it looks up the leaders before it has loaded the topic's metadata, and throws.",
	},
})
