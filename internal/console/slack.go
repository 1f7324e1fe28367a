package console

import (
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/slack"
	"github.com/wophost/wophost/internal/store"
)

const slackPath = "/console/slack"

func (c *console) slackRoutes(r *router) {
	r.setting("Slack", slackPath, c.showSlack, "getSlack", "getSlackManifest", "listApprovers")
	r.route("POST "+slackPath, c.connectSlack, "connectSlack", "listApprovers")
	r.route("POST "+slackPath+"/disconnect", c.disconnectSlack, "disconnectSlack")
	r.route("POST "+slackPath+"/people/{id}", c.linkSlack, "linkSlackAccount", "listApprovers")
	r.route("POST "+slackPath+"/people/{id}/unlink", c.unlinkSlack, "unlinkSlackAccount")
}

type slackPage struct {
	// Connection is nil until an app is connected.
	Connection *slack.Connection
	Manifest   string
	UsesSocket bool
	// Second is the signing secret or the app-level token, as the manifest's mode needs.
	BotToken, Second *form.Field

	People approvers.Page
	Older  string
	Linked *slack.Linked
}

// Fields are in the order of the page.
func (p slackPage) Fields() []*form.Field { return []*form.Field{p.BotToken, p.Second} }

func (c *console) newSlackPage(v *visit) (p slackPage, _ error) {
	manifest, err := c.Slack.Manifest(v.viewer.Tenant, v.query("mode"))
	if err != nil {
		return p, err
	}
	text, err := json.Marshal(manifest)
	p = slackPage{
		Manifest: form.Indent(text), UsesSocket: manifest.Settings.SocketMode,
		BotToken: &form.Field{Name: "botToken", Label: "Bot token", Hint: "Under OAuth & Permissions. It starts with xoxb-.", Control: form.Text, Secret: true, Required: true},
		Second:   &form.Field{Name: "signingSecret", Label: "Signing secret", Hint: "Under Basic Information.", Control: form.Text, Secret: true, Required: true},
	}
	if p.UsesSocket {
		p.Second.Name, p.Second.Label = "appToken", "App-level token"
		p.Second.Hint = "Make one under Basic Information, with the scope connections:write. It starts with xapp-."
	}
	return p, err
}

func (c *console) drawSlack(v *visit, p slackPage, problem error) error {
	switch connection, err := c.Slack.Get(v.Context(), v.viewer.Tenant); {
	case err == nil:
		p.Connection = &connection
		if p.People, err = c.Approvers.List(v.Context(), v.viewer.Tenant, approvers.Filter{Cursor: v.query("cursor"), Limit: pageSize}); err != nil {
			return err
		}
		p.Older = v.older(p.People.NextCursor)
	case !fault.Is(err, fault.NotFound):
		return err
	}
	return c.render(v, page{Template: "slack", Title: "Slack", Problem: problem, Data: p})
}

func (c *console) showSlack(v *visit) error {
	p, err := c.newSlackPage(v)
	if err != nil {
		return err
	}
	return c.drawSlack(v, p, nil)
}

func (c *console) connectSlack(v *visit) error {
	p, err := c.newSlackPage(v)
	if err != nil {
		return err
	}
	sent := c.withSecrets(v, v.PostForm, p.Fields())
	credentials := slack.Credentials{BotToken: p.BotToken.Text(sent), SigningSecret: p.Second.Text(sent)}
	if p.UsesSocket {
		credentials.SigningSecret, credentials.AppToken = "", credentials.SigningSecret
	}
	if _, err := once(c, v, func(ack store.Ack[slack.Connection]) (none slack.Connection, _ error) {
		if err := form.Mistakes(p.Fields()...); err != nil {
			return none, err
		}
		return c.Slack.Connect(v.Context(), *v.viewer, credentials, ack)
	}); err != nil {
		return c.drawSlack(v, p, form.Blame(err, p.Fields()...))
	}
	return c.redirect(v, slackPath)
}

func (c *console) disconnectSlack(v *visit) error {
	if _, err := once(c, v, func(ack store.Ack[struct{}]) (struct{}, error) {
		return c.Slack.Disconnect(v.Context(), *v.viewer, ack)
	}); err != nil {
		return err
	}
	return c.redirect(v, slackPath)
}

func (c *console) linkSlack(v *visit) error {
	p, err := c.newSlackPage(v)
	if err != nil {
		return err
	}
	request := slack.LinkRequest{User: strings.TrimSpace(v.PostForm.Get("user"))}
	linked, err := once(c, v, func(ack store.Ack[slack.Linked]) (slack.Linked, error) {
		return c.Slack.Link(v.Context(), *v.viewer, v.PathValue("id"), request, ack)
	})
	if err == nil {
		p.Linked = &linked
	}
	// The page's own links are those of the list.
	v.URL.Path = slackPath
	return c.drawSlack(v, p, err)
}

func (c *console) unlinkSlack(v *visit) error { return remove(c, v, slackPath, c.Slack.Unlink) }
