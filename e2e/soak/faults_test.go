//go:build unix

package soak

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/wophost/wophost/internal/hosttest"
)

// pastLease is long enough that a frozen host's work is taken from it.
const pastLease = 12 * time.Second

// wreak kills hosts, with other faults in between, and counts each kind. It
// leaves every host running.
func (c *cluster) wreak(random *rand.Rand, kills int) (faults map[string]int) {
	faults = map[string]int{}
	upTo := func(longest time.Duration) time.Duration { return time.Duration(random.Int64N(int64(longest))) }
	// Spread evenly, so that even a short run has each kind of fault.
	due := func(kill, every int) bool { return kill%min(every, kills) == min(every, kills)/2 }
	var frozen *hosttest.Process
	thawed := make(chan struct{})
	defer func() {
		if frozen != nil {
			<-thawed
		}
	}()
	anyHost := func() *hosttest.Process {
		at := random.IntN(len(c.hosts))
		if c.hosts[at] == frozen {
			at = (at + 1) % len(c.hosts)
		}
		return c.hosts[at]
	}
	for kill := range kills {
		select {
		case <-thawed:
			frozen, thawed = nil, make(chan struct{})
		default:
		}
		c.awaitAnswers()
		time.Sleep(upTo(300 * time.Millisecond))
		c.lastFault.Store(time.Now().UnixMilli())
		if due(kill, 10) {
			faults["SIGSTOP"]++
			<-freeze(anyHost(), upTo(time.Second))
		}
		if c.network != nil && due(kill+1, 8) {
			faults["cut connections"]++
			c.network.LoseAnswers()
			time.Sleep(upTo(100 * time.Millisecond))
			c.network.Cut()
		}
		if c.postgres != nil && due(kill+2, 20) {
			faults["PostgreSQL crash"]++
			c.crashPostgres()
		}
		if isFull() && frozen == nil && due(kill, 50) {
			faults["SIGSTOP past the lease"]++
			frozen = anyHost()
			// Peers go on being killed meanwhile, if there are any.
			if thawed = freeze(frozen, pastLease); len(c.hosts) == 1 {
				<-thawed
			}
		}
		faults["SIGKILL"]++
		anyHost().Restart()
	}
	return faults
}

// awaitAnswers lets the hosts do some work, or on a slow machine they would be killed before they did any.
func (c *cluster) awaitAnswers() {
	const enough = 30
	before := c.answers.Load()
	hosttest.Eventually(c.t, "the hosts to answer again", func() bool { return c.answers.Load() >= before+enough })
}

func freeze(p *hosttest.Process, d time.Duration) (thawed chan struct{}) {
	thawed = make(chan struct{})
	p.Signal(syscall.SIGSTOP)
	time.AfterFunc(d, func() {
		p.Signal(syscall.SIGCONT)
		close(thawed)
	})
	return thawed
}

func (c *cluster) crashPostgres() {
	if err := c.postgres.Crash(); err != nil {
		c.t.Fatal(err)
	}
	if err := c.postgres.Start(); err != nil {
		c.t.Fatal(err)
	}
}

// canary is a run whose fetch and callback are kept in flight until their host is killed.
type canary struct {
	killed chan struct{}
	// held and resumed get the kind of each attempt before and after the kill.
	held, resumed chan string
}

func (b *canary) receive(w http.ResponseWriter, r *http.Request, kind string) {
	select {
	case <-b.killed:
		offer(b.resumed, kind)
		return
	default:
	}
	offer(b.held, kind)
	select {
	case <-b.killed:
	case <-r.Context().Done():
	}
	w.WriteHeader(http.StatusServiceUnavailable)
}

// offer sends a value if there is room for it.
func offer[T any](to chan T, value T) {
	select {
	case to <- value:
	default:
	}
}

// timeRecovery kills a host and gives the time until what it had in flight is
// attempted again. A lone host is restarted at once; one with peers stays dead.
func (c *cluster) timeRecovery(trial int) time.Duration {
	const buffered = 16
	name, victim := fmt.Sprint("canary-", trial), c.hosts[trial%len(c.hosts)]
	bird := &canary{killed: make(chan struct{}), held: make(chan string, buffered), resumed: make(chan string, buffered)}
	c.canaries.Store(name, bird)
	for _, p := range c.hosts {
		hosttest.Eventually(c.t, "the host to be ready", func() bool {
			got, _ := c.try(request{method: http.MethodGet, host: p.URL, path: "/readyz"}, "")
			return got.status == http.StatusOK
		})
	}
	o := c.place(name, "canary", victim.URL)
	c.awaitBoth(bird.held)

	began := time.Now()
	victim.Kill()
	close(bird.killed)
	restart := sync.OnceFunc(victim.Restart)
	if len(c.hosts) == 1 {
		restart()
	}
	c.awaitBoth(bird.resumed)
	took := time.Since(began)
	restart()
	byKey(accept)(o)
	return took
}

func (c *cluster) awaitBoth(attempts chan string) {
	deadline := time.After(2 * hosttest.Patience)
	for seen := map[string]bool{}; len(seen) < 2; {
		select {
		case kind := <-attempts:
			seen[kind] = true
		case <-deadline:
			c.t.Fatalf("of the canary's fetch and callback, only these came: %v", seen)
		}
	}
}
