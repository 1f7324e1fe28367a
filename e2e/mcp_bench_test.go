package e2e

import (
	"bufio"
	"io"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/must"
)

// BenchmarkAllowedCall calls a stdio server that answers at once, directly and through the proxy by turns.
func BenchmarkAllowedCall(b *testing.B) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_tables","arguments":{"schema":"public"}}}` + "\n"
	server := []string{"sed", "-u", `s/"method".*/"result":{"content":[]}}/`}
	wrapped := hosttest.Command(b, append([]string{"mcp", "wrap", "--allow", "list_*", "--"}, server...)...)
	wrapped.Env = append(wrapped.Env, "WOPHOST_KEY=unused")
	start := func(command *exec.Cmd) func() time.Duration {
		input, output := must.Get(command.StdinPipe()), bufio.NewReader(must.Get(command.StdoutPipe()))
		must.Do(command.Start())
		b.Cleanup(func() {
			must.Do(input.Close())
			_ = command.Wait() // it may have been stopped with the benchmark
		})
		return func() time.Duration {
			began := time.Now()
			must.Get(io.WriteString(input, call))
			must.Get(output.ReadString('\n'))
			return time.Since(began)
		}
	}
	callDirectly, callWrapped := start(exec.Command(server[0], server[1:]...)), start(wrapped)
	var direct, proxied []time.Duration
	for b.Loop() {
		direct, proxied = append(direct, callDirectly()), append(proxied, callWrapped())
	}
	for unit, times := range map[string][]time.Duration{"direct-µs": direct, "wrapped-µs": proxied} {
		slices.Sort(times)
		b.ReportMetric(float64(times[len(times)/2].Microseconds()), unit)
	}
}
