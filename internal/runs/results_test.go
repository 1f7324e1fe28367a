package runs

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
)

// The service loses its first answer, and then knows the call by its key: it posts once, to the first address.
func TestARetryGetsTheResultThatIsPostedToItsSource(t *testing.T) {
	for name, postsFirst := range map[string]bool{"AfterTheRetry": false, "BeforeTheFailure": true} {
		t.Run(name, func(t *testing.T) {
			tokens, answer := make(chan string, 2), make(chan struct{})
			var calls atomic.Int32
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				tokens <- path.Base(strings.Trim(string(must.Get(io.ReadAll(r.Body))), `"}`))
				if <-answer; calls.Add(1) == 1 {
					w.WriteHeader(http.StatusGatewayTimeout)
				}
			}))
			defer service.Close()
			g := newRig(t, service.URL)
			g.define("job", fmt.Sprintf(`nodes: [{id: job, type: core.openwop.http.fetch, config: {
  method: POST, url: %q, body: {to: "${resumeUrl}"}, await: {timeout: 1d}, retry: {maxAttempts: 1}}}]`, service.URL))
			id := g.start("job", "{}")
			token := <-tokens
			post := func() error { return g.PostResult(g.ctx, token, []byte(`"done"`)) }
			if postsFirst {
				equal(t, post(), nil)
			}
			close(answer)
			g.await(id, "run.failed")

			again := g.retried(ada, id, "")
			equal(t, <-tokens, token)
			if !postsFirst {
				equal(t, g.Prune(g.ctx, g.clock.Now().Add(time.Hour)), nil)
				equal(t, post(), nil)
			}
			contains(t, g.await(again, "run.completed").Payload, `"result":"done"`)
			g.another().expect(again, Completed)
			refused(t, post(), fault.InterruptAlreadyResolved)
		})
	}
}
