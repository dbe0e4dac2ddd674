// Command franz-go is the driver for github.com/twmb/franz-go, as docs/drivers.md specifies.
package main

import (
	"fmt"
	"os"

	"github.com/klamm/klamm/compat-tests/clients/franz-go/franz"
)

func main() {
	if err := franz.Serve(os.Stdin, os.Stdout, new(franz.Client).Do); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
