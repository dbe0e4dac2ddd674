//go:build compat && slow

package matrix

var _ = register(driver{
	name:    "franz-go",
	install: "go build -o bin/drivers/ ./compat-tests/clients/franz-go",
	command: "bin/drivers/franz-go",
})
