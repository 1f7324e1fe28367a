// Package slacktest is a stand-in for one Slack workspace, on loopback. It fails the
// test when the app breaks a rule that Slack documents: tokens, rate limits, the
// limits of Block Kit, escaping, unfurling, and a trigger's single use.
// It uses none of the client library's types, so it shares none of its mistakes.
package slacktest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gorilla/websocket"
)

// The workspace's id, and the credentials of the app that is installed in it.
const (
	Team          = "T0ACME"
	BotToken      = "xoxb-stand-in"
	AppToken      = "xapp-stand-in"
	SigningSecret = "0123456789abcdef0123456789abcdef"
	// Channel is the id of #approvals, of which the app is a member.
	Channel = "C0APPROVALS"
)

const patience = 30 * time.Second

type object = map[string]any

// Member is an account. Flags are those of users.info, such as is_restricted.
type Member struct {
	ID, Email string
	// Team is the workspace's own if it is empty.
	Team  string
	Flags []string
}

// Workspace is the stand-in.
type Workspace struct {
	*httptest.Server
	// RequestURL is where clicks go while no socket is open.
	RequestURL string

	tb        testing.TB
	mu        sync.Mutex
	members   map[string]Member
	messages  []*Message
	dialogs   []Dialog
	triggers  map[string]time.Time
	calls     map[string][]time.Time
	faults    map[string][]string
	blocked   map[string]time.Time
	socket    *websocket.Conn
	envelopes map[string]chan []byte
	serial    int
}

// Start serves the Web API at URL + "/api/", with TLS, until the test ends.
func Start(tb testing.TB, members ...Member) *Workspace {
	w := &Workspace{
		tb: tb, members: map[string]Member{}, triggers: map[string]time.Time{}, calls: map[string][]time.Time{},
		faults: map[string][]string{}, blocked: map[string]time.Time{}, envelopes: map[string]chan []byte{},
	}
	for _, member := range members {
		w.Set(member)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", w.serveAPI)
	mux.HandleFunc("GET /link", w.serveSocket)
	w.Server = httptest.NewTLSServer(mux)
	tb.Cleanup(w.Close)
	return w
}

// Set adds an account or changes it.
func (w *Workspace) Set(member Member) {
	w.mu.Lock()
	defer w.mu.Unlock()
	member.Team = cmp.Or(member.Team, Team)
	w.members[member.ID] = member
}

// FailNext makes a method's next calls fail with these errors. "ratelimited" is a 429 that asks for a second's wait.
func (w *Workspace) FailNext(method string, codes ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults[method] = append(w.faults[method], codes...)
}

// perMinute holds the limit of each method's tier. Posting has one for each channel too.
var perMinute = map[string]int{
	"auth.test": 100, "apps.connections.open": 50, "users.info": 100, "users.lookupByEmail": 50,
	"chat.postMessage": 300, "chat.update": 50, "chat.postEphemeral": 100, "views.open": 100,
}

func (w *Workspace) count(key string, most int, period time.Duration) {
	now := time.Now()
	w.calls[key] = append(slices.DeleteFunc(w.calls[key], func(at time.Time) bool { return now.Sub(at) >= period }), now)
	if len(w.calls[key]) > most {
		w.tb.Errorf("slack: more than %d calls of %s in %v", most, key, period)
	}
}

func (w *Workspace) serveAPI(out http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	method := r.PathValue("method")
	w.count(method, perMinute[method], time.Minute)
	if time.Now().Before(w.blocked[method]) {
		w.tb.Errorf("slack: %s was called before its Retry-After had passed", method)
	}
	answer, code := object{}, ""
	if faults := w.faults[method]; len(faults) > 0 {
		code, w.faults[method] = faults[0], faults[1:]
	} else {
		code = w.answer(method, r, answer)
	}
	out.Header().Set("Content-Type", "application/json")
	out.Header().Set("X-OAuth-Scopes", "chat:write,users:read,users:read.email")
	if code == "ratelimited" {
		w.blocked[method] = time.Now().Add(time.Second)
		out.Header().Set("Retry-After", "1")
		out.WriteHeader(http.StatusTooManyRequests)
	}
	if answer["ok"] = code == ""; code != "" {
		answer["error"] = code
	}
	_ = json.MarshalWrite(out, answer) // the app reports a lost answer
}

// answer fills in a method's answer, or returns its error.
func (w *Workspace) answer(method string, r *http.Request, answer object) (code string) {
	token, want := cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.PostFormValue("token")), BotToken
	if method == "apps.connections.open" {
		want = AppToken
	}
	if token != want {
		return "invalid_auth"
	}
	switch method {
	case "auth.test":
		maps.Copy(answer, object{"team": "Acme", "team_id": Team, "user_id": "U0BOT", "bot_id": "B0BOT"})
	case "apps.connections.open":
		answer["url"] = "wss" + strings.TrimPrefix(w.URL, "https") + "/link?ticket=1"
	case "users.info":
		member, known := w.members[r.FormValue("user")]
		if !known {
			return "user_not_found"
		}
		answer["user"] = member.info()
	case "users.lookupByEmail":
		for _, member := range w.members {
			if member.Email == r.FormValue("email") && member.Team == Team && !slices.Contains(member.Flags, "deleted") {
				answer["user"] = member.info()
				return ""
			}
		}
		return "users_not_found"
	case "chat.postMessage", "chat.postEphemeral":
		return w.post(method, r, answer)
	case "chat.update":
		return w.update(r, answer)
	case "views.open":
		return w.openDialog(r)
	default:
		return "unknown_method"
	}
	return ""
}

func (m Member) info() object {
	info := object{"id": m.ID, "team_id": m.Team, "real_name": "Member " + m.ID, "is_email_confirmed": !slices.Contains(m.Flags, "unconfirmed")}
	for _, flag := range m.Flags {
		info[flag] = true
	}
	return info
}

func (w *Workspace) next() int {
	w.serial++
	return w.serial
}

// await polls, with the lock held, until found is true.
func (w *Workspace) await(what string, found func() bool) {
	w.tb.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		w.mu.Lock()
		done := found()
		var all strings.Builder
		for _, m := range w.messages {
			fmt.Fprintf(&all, "\n-- in %s:\n%s", m.Channel, m.Text)
		}
		w.mu.Unlock()
		if done {
			return
		}
		if time.Now().After(deadline) {
			w.tb.Fatalf("slack: gave up waiting for %s; the messages are:%s", what, all.String())
		}
	}
}
