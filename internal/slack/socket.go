package slack

import (
	"context"
	"io"
	"log"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/store"
)

const (
	// reviewEvery is how soon a host notices an app that was connected through another.
	reviewEvery = 5 * time.Second
	// The library reconnects by itself, but for a token that Slack refuses. That is tried again after this.
	restAfterRefusal = time.Minute
	maxEnvelopeBytes = 1 << 20

	socketConnecting = "connecting"
	socketConnected  = "connected"
)

// sockets are this host's Socket Mode connections, one for each tenant that uses it.
// Slack hands a click to any one of an app's connections, so hosts need no agreement.
type sockets struct {
	wake    chan struct{}
	running sync.WaitGroup

	mu   sync.Mutex
	open map[string]*socket
}

type socket struct {
	revision int64
	close    context.CancelFunc
	state    atomic.Pointer[string]
}

// review has the connections brought in line with the stored apps at once.
func (all *sockets) review() {
	select {
	case all.wake <- struct{}{}:
	default:
	}
}

func (all *sockets) state(a *app) string {
	all.mu.Lock()
	defer all.mu.Unlock()
	if k := all.open[a.tenant]; k != nil && k.revision == a.revision {
		return *k.state.Load()
	}
	return socketConnecting
}

func (s *Service) keepSockets(ctx context.Context) {
	defer s.sockets.running.Wait()
	loop.Run(ctx, s.Log, "keep Slack's sockets open", s.sockets.wake, func(ctx context.Context) (time.Duration, error) {
		wanted := map[string]int64{}
		if err := s.DB.Query(ctx, func(row store.Row) error {
			var tenant string
			var revision int64
			err := row.Scan(&tenant, &revision)
			wanted[tenant] = revision
			return err
		}, `SELECT tenant, revision FROM slack_apps WHERE uses_socket = 1`); err != nil {
			return 0, err
		}
		s.sockets.mu.Lock()
		defer s.sockets.mu.Unlock()
		for tenant, k := range s.sockets.open {
			if wanted[tenant] != k.revision {
				k.close()
				delete(s.sockets.open, tenant)
			}
		}
		for tenant, revision := range wanted {
			if s.sockets.open[tenant] == nil {
				s.sockets.open[tenant] = s.startSocket(store.ForTenant(ctx, tenant), tenant, revision)
			}
		}
		return reviewEvery, nil
	})
}

func (s *Service) startSocket(ctx context.Context, tenant string, revision int64) *socket {
	k := &socket{revision: revision}
	k.state.Store(new(socketConnecting))
	ctx, k.close = context.WithCancel(ctx)
	s.sockets.running.Go(func() {
		loop.Run(ctx, s.Log.With("tenant", tenant), "connect to Slack's socket", nil, func(ctx context.Context) (time.Duration, error) {
			a, err := s.loadApp(ctx, tenant)
			if a == nil || err != nil {
				return reviewEvery, err
			}
			if err := s.listen(ctx, a, k); ctx.Err() == nil {
				k.state.Store(new(describe(err)))
				s.Log.Warn("Slack refused a Socket Mode connection", "tenant", tenant, "error", describe(err))
			}
			return restAfterRefusal, nil
		})
	})
	return k
}

// listen answers an app's interactions until ctx ends or Slack refuses its token.
func (s *Service) listen(ctx context.Context, a *app, k *socket) error {
	dial := func(scheme string) func(context.Context, string, string) (net.Conn, error) {
		return func(ctx context.Context, _, address string) (net.Conn, error) {
			return s.Egress.Dial(ctx, a.use(), scheme+address)
		}
	}
	client := socketmode.New(s.client(a), socketmode.OptionReadLimit(maxEnvelopeBytes), socketmode.OptionLog(log.New(io.Discard, "", 0)),
		socketmode.OptionDialer(&websocket.Dialer{NetDialContext: dial("http://"), NetDialTLSContext: dial("https://"), HandshakeTimeout: handleWithin}))
	ended := make(chan error, 1)
	go func() { ended <- client.RunContext(ctx) }()
	for {
		select {
		case err := <-ended:
			return err
		case event := <-client.Events:
			switch data := event.Data.(type) {
			case *socketmode.ConnectedEvent:
				k.state.Store(new(socketConnected))
			case *slackapi.ConnectionErrorEvent:
				k.state.Store(new(describe(data.ErrorObj)))
			case slackapi.InteractionCallback:
				s.sockets.running.Go(func() { s.answerEnvelope(ctx, a, client, event.Request.EnvelopeID, &data) })
			}
		}
	}
}

// answerEnvelope leaves unacknowledged what it does not take on, so that Slack tells the person.
func (s *Service) answerEnvelope(ctx context.Context, a *app, client *socketmode.Client, envelope string, in *slackapi.InteractionCallback) {
	if s.DB.Refresh(ctx) != nil {
		return
	}
	// The app may have been disconnected through another host.
	if now, _ := s.apps.Get(ctx, a.tenant); now == nil || now.team != a.team {
		return
	}
	reply, err := s.interact(ctx, a, in)
	if err != nil {
		return
	}
	response := socketmode.Response{EnvelopeID: envelope}
	if reply != nil {
		response.Payload = reply
	}
	_ = client.SendCtx(ctx, response) // it fails only once the socket is being closed
}
