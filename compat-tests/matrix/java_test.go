//go:build compat && slow

package matrix

import (
	"fmt"
	"strings"

	"github.com/klamm/klamm/internal/proctest"
)

var (
	_ = register(java("4.4"))
	_ = register(java("3.9"))
	_ = register(java("2.8"))
	_ = register(java("0.10"))
)

func java(version string) driver {
	folder := ".tools/kafka-clients-" + version
	return driver{
		name:    "java-" + version,
		install: "make " + folder,
		// The JVM's own log would go to standard output, and one that is killed leaves the codecs' unpacked libraries behind.
		command: fmt.Sprintf("java %s -Xlog:disable -Djava.io.tmpdir=%[2]s -XX:SharedArchiveFile=%[2]s/classes.jsa -cp '%[2]s/*' Driver",
			strings.Join(proctest.QuickJVM, " "), folder),
		old: strings.HasPrefix(version, "0."),
	}
}
