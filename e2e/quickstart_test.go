package e2e

import (
	"net"
	"regexp"
	"strings"
	"testing"
)

func TestQuickStartRunsAsWritten(t *testing.T) {
	script := "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readText(t, "../docs/quickstart.md"), -1) {
		script += block[1]
	}
	var reserved []net.Listener
	for _, address := range []string{"127.0.0.1:8787", "127.0.0.1:9000"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		reserved = append(reserved, listener)
		script = strings.ReplaceAll(script, address, listener.Addr().String())
	}
	for _, listener := range reserved {
		listener.Close()
	}

	shell(t, script).wantExit(0, "ok  expense", "/approve/ow2.", "Pay 45 to Cy?", "dead", "verified  run.completed")
}
