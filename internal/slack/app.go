package slack

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// How clicks reach the host.
const (
	ModeRequestURL = "request-url"
	ModeSocket     = "socket"
)

// Credentials are the body of PUT /admin/slack: a bot token, and one of the other two. They are stored sealed.
type Credentials struct {
	BotToken      string `json:"botToken"`
	SigningSecret string `json:"signingSecret,omitempty"`
	AppToken      string `json:"appToken,omitempty"`
}

// app is a tenant's connection to one workspace.
type app struct {
	tenant, team, teamName string
	// revision is new each time that it is connected.
	revision    int64
	connectedAt int64
	Credentials
}

// Connection is what an admin sees of the app: none of its credentials.
type Connection struct {
	Team     string `json:"team"`
	TeamName string `json:"teamName"`
	Mode     string `json:"mode"`
	// RequestURL is where Slack must send clicks, in ModeRequestURL.
	RequestURL string `json:"requestUrl,omitempty"`
	// Socket is the state of the answering host's connection, in ModeSocket.
	Socket      string `json:"socket,omitempty"`
	ConnectedAt string `json:"connectedAt"`
}

const notConnected = "this tenant has not connected a Slack app"

func appLabel(tenant string) string { return "slack app " + tenant }

// loadApp gives nil for a tenant that has none.
func (s *Service) loadApp(ctx context.Context, tenant string) (*app, error) {
	a := &app{tenant: tenant}
	var name, sealed []byte
	err := s.DB.QueryRow(ctx, `SELECT team, team_name, revision, connected_at, sealed FROM slack_apps WHERE tenant = $1`, tenant).
		Scan(&a.team, &name, &a.revision, &a.connectedAt, &sealed)
	if errors.Is(err, store.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	plain, err := s.Key.Open(appLabel(tenant), sealed)
	if err != nil {
		return nil, err
	}
	a.teamName = string(name)
	return a, json.Unmarshal(plain, &a.Credentials)
}

func (s *Service) requireApp(ctx context.Context, tenant string) (*app, error) {
	a, err := s.apps.Get(ctx, tenant)
	if a == nil && err == nil {
		err = fault.New(fault.NotFound, notConnected)
	}
	return a, err
}

// Connected reports whether the tenant has an app. It reads a cache.
func (s *Service) Connected(ctx context.Context, tenant string) (bool, error) {
	a, err := s.apps.Get(ctx, tenant)
	return a != nil, err
}

// Get returns the tenant's connection.
func (s *Service) Get(ctx context.Context, tenant string) (Connection, error) {
	a, err := s.requireApp(ctx, tenant)
	if err != nil {
		return Connection{}, err
	}
	return s.show(a), nil
}

func (s *Service) show(a *app) Connection {
	c := Connection{Team: a.team, TeamName: a.teamName, ConnectedAt: stamp.Millis(a.connectedAt)}
	if a.AppToken != "" {
		c.Mode, c.Socket = ModeSocket, s.sockets.state(a)
	} else {
		c.Mode, c.RequestURL = ModeRequestURL, s.requestURL(a.tenant)
	}
	return c
}

func (s *Service) requestURL(tenant string) string {
	return s.PublicURL + "/hooks/" + tenant + "/slack"
}

func (c *Credentials) check() error {
	c.BotToken, c.SigningSecret, c.AppToken = strings.TrimSpace(c.BotToken), strings.TrimSpace(c.SigningSecret), strings.TrimSpace(c.AppToken)
	const signingSecretLength = 32
	switch {
	case !strings.HasPrefix(c.BotToken, "xoxb-"):
		return fault.Invalid("botToken", "botToken must be the Bot User OAuth Token, which starts with xoxb-")
	case (c.SigningSecret == "") == (c.AppToken == ""):
		return fault.Invalid("signingSecret", "signingSecret is for a request URL and appToken for Socket Mode: give one of them")
	case c.AppToken != "" && !strings.HasPrefix(c.AppToken, "xapp-"):
		return fault.Invalid("appToken", "appToken must be an app-level token, which starts with xapp-")
	case c.AppToken == "" && (len(c.SigningSecret) != signingSecretLength || strings.Trim(c.SigningSecret, "0123456789abcdef") != ""):
		return fault.Invalid("signingSecret", "signingSecret must be the app's Signing Secret, which is 32 hexadecimal digits")
	}
	return nil
}

// Connect stores the tenant's app, in place of any other, once Slack has accepted its tokens.
func (s *Service) Connect(ctx context.Context, caller auth.Principal, c Credentials, ack store.Ack[Connection]) (Connection, error) {
	if err := c.check(); err != nil {
		return Connection{}, err
	}
	a := &app{tenant: caller.Tenant, revision: s.DB.NewKey(), connectedAt: s.DB.Now().UnixMilli(), Credentials: c}
	bot, err := s.identifyBot(ctx, a)
	if err != nil {
		return Connection{}, err
	}
	plain, err := json.Marshal(c)
	if err != nil {
		return Connection{}, err
	}
	var w store.Write
	w.Invalidate(a.tenant)
	w.Exec(`DELETE FROM slack_apps WHERE tenant = $1`, a.tenant)
	// Slack sends an app's clicks to one place, so two tenants would lose each other's.
	w.MustChange(fault.Invalid("botToken", "botToken belongs to an app that another tenant has connected; make an app for each tenant"),
		`INSERT INTO slack_apps (tenant, team, team_name, bot, revision, connected_at, uses_socket, sealed)
		VALUES ($1, $2, $3, $4, $5, $6, CASE WHEN $7 = 'socket' THEN 1 ELSE 0 END, $8) ON CONFLICT DO NOTHING`,
		a.tenant, a.team, []byte(a.teamName), bot, a.revision, a.connectedAt, s.show(a).Mode, s.Key.Seal(appLabel(a.tenant), plain))
	s.Audit.Record(&w, caller.Did("slack.connect", a.team, s.show(a).Mode))
	w.AfterCommit(s.sockets.review)
	return ack.Commit(ctx, s.DB, &w, s.show(a))
}

// identifyBot tries the app's tokens, fills in its workspace, and returns its bot's id.
func (s *Service) identifyBot(ctx context.Context, a *app) (string, error) {
	client := s.client(a)
	who, err := client.AuthTestContext(ctx)
	if err != nil {
		return "", refusal("botToken", err)
	}
	if !strings.HasPrefix(who.TeamID, "T") {
		return "", fault.Invalid("botToken", "botToken must be that of an app installed in one workspace, not across an organisation")
	}
	granted := strings.FieldsFunc(who.Header.Get("X-OAuth-Scopes"), func(r rune) bool { return r == ',' || r == ' ' })
	for _, scope := range neededScopes {
		if len(granted) > 0 && !slices.Contains(granted, scope) {
			return "", fault.Invalid("botToken", "botToken lacks the scope "+scope+"; make the app from the manifest, and install it again")
		}
	}
	if a.AppToken != "" {
		if _, _, err := client.StartSocketModeContext(ctx); err != nil {
			return "", refusal("appToken", err)
		}
	}
	a.team, a.teamName = who.TeamID, who.Team
	return who.BotID, nil
}

// Disconnect forgets the app. Its messages stay in Slack, where their buttons no longer work.
func (s *Service) Disconnect(ctx context.Context, caller auth.Principal, ack store.Ack[struct{}]) (struct{}, error) {
	var w store.Write
	w.Invalidate(caller.Tenant)
	w.MustChange(fault.New(fault.NotFound, notConnected), `DELETE FROM slack_apps WHERE tenant = $1`, caller.Tenant)
	s.Audit.Record(&w, caller.Did("slack.disconnect", caller.Tenant, ""))
	w.AfterCommit(s.sockets.review)
	return ack.Commit(ctx, s.DB, &w, struct{}{})
}
