// Kfake runs franz-go's fake broker as a process with a data folder.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"
)

func main() {
	dir := flag.String("data-dir", "", "where to write")
	flag.String("listen", "", "ignored: it takes a free port on 127.0.0.1")
	flag.Parse()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(*dir))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("klamm ready on", cluster.ListenAddrs()[0])
	select {}
}
