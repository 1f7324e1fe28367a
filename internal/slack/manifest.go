package slack

import (
	"strings"

	"github.com/wophost/wophost/internal/fault"
)

var neededScopes = []string{"chat:write", "users:read", "users:read.email"}

// Manifest describes the app to Slack. The library's own type leaves out the members that are false.
type Manifest struct {
	Display struct {
		Name        string `json:"name"`
		Description string `json:"description"`
	} `json:"display_information"`
	Features struct {
		BotUser struct {
			DisplayName string `json:"display_name"`
		} `json:"bot_user"`
		AppHome struct {
			// Direct messages fail without this tab.
			MessagesTab bool `json:"messages_tab_enabled"`
			ReadOnly    bool `json:"messages_tab_read_only_enabled"`
		} `json:"app_home"`
	} `json:"features"`
	OAuth struct {
		Scopes struct {
			Bot []string `json:"bot"`
		} `json:"scopes"`
	} `json:"oauth_config"`
	Settings struct {
		Interactivity struct {
			Enabled    bool   `json:"is_enabled"`
			RequestURL string `json:"request_url,omitempty"`
		} `json:"interactivity"`
		SocketMode    bool `json:"socket_mode_enabled"`
		TokenRotation bool `json:"token_rotation_enabled"`
	} `json:"settings"`
}

// Manifest returns what to paste into Slack to make the tenant's app. Without a
// mode, it takes a request URL if the host's public URL is one that Slack could reach.
func (s *Service) Manifest(tenant, mode string) (m Manifest, _ error) {
	reachable := strings.HasPrefix(s.PublicURL, "https://")
	switch {
	case mode == ModeSocket, mode == "" && !reachable:
		m.Settings.SocketMode = true
	case mode != "" && mode != ModeRequestURL:
		return m, fault.Invalid("mode", "mode must be "+ModeRequestURL+" or "+ModeSocket)
	case !reachable:
		return m, fault.Invalid("mode", "Slack posts only to https, and this host's --public-url is "+s.PublicURL+"; use Socket Mode")
	default:
		m.Settings.Interactivity.RequestURL = s.requestURL(tenant)
	}
	m.Display.Name, m.Display.Description = "Approvals", "Asks for your approval, on behalf of wophost."
	m.Features.BotUser.DisplayName = "approvals"
	m.Features.AppHome.MessagesTab, m.Features.AppHome.ReadOnly = true, true
	m.OAuth.Scopes.Bot = neededScopes
	m.Settings.Interactivity.Enabled = true
	return m, nil
}
