//go:build compat && slow

package matrix

const installKcat = "compat-tests/tools/install kcat && go build -o bin/drivers/ ./compat-tests/clients/kcat"

var (
	_ = register(driver{name: "kcat", install: installKcat, command: "bin/drivers/kcat"})
	_ = register(driver{name: "kcat-0.9", install: installKcat, command: "bin/drivers/kcat -old", old: true})
)
