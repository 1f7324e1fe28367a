package console

import (
	"strings"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/secrets/oauth"
	"github.com/wophost/wophost/internal/store"
)

const providersPath = "/console/oauth"

func (c *console) oauthRoutes(r *router) {
	r.setting("OAuth", providersPath, c.listProviders, "listOAuthProviders")
	r.route("POST "+providersPath, c.putProvider, "putOAuthProvider", "listOAuthProviders")
	r.route("POST "+providersPath+"/{id}/delete", c.deleteProvider, "deleteOAuthProvider")
}

type providerList struct {
	oauth.List
	Name, TokenURL, ClientID, ClientSecret, Scopes, Audience, Hosts *form.Field
	// Stored names the provider that was just stored.
	Stored string
}

// Rows is for the template that this page shares.
func (l providerList) Rows() []oauth.Provider { return l.Providers }

func newProviderList() providerList {
	return providerList{
		Name:         &form.Field{Name: "name", Label: "Name", Hint: "A fetch names it in auth: {type: oauth2, provider: NAME}. A provider with this name is replaced.", Control: form.Line, Required: true},
		TokenURL:     &form.Field{Name: "tokenUrl", Label: "Token URL", Control: form.Line, Required: true},
		ClientID:     &form.Field{Name: "clientId", Label: "Client id", Control: form.Line, Required: true},
		ClientSecret: &form.Field{Name: "clientSecret", Label: "Client secret", Hint: "It cannot be read back.", Control: form.Text, Secret: true, Required: true},
		Scopes:       &form.Field{Name: "scopes", Label: "Scopes", Hint: "With spaces between them.", Control: form.Line},
		Audience:     &form.Field{Name: "audience", Label: "Audience", Hint: "Only if the provider asks which API a token is for.", Control: form.Line},
		Hosts:        &form.Field{Name: "hosts", Label: "Hosts", Hint: "The only ones that its tokens may be sent to, such as api.example.com. One on each line.", Control: form.Text, Required: true},
	}
}

// Fields are in the order of the page.
func (l providerList) Fields() []*form.Field {
	return []*form.Field{l.Name, l.TokenURL, l.ClientID, l.ClientSecret, l.Scopes, l.Audience, l.Hosts}
}

func (c *console) drawProviders(v *visit, list providerList, problem error) (err error) {
	if list.List, err = c.OAuth.List(v.Context(), v.viewer.Tenant); err != nil {
		return err
	}
	for _, p := range list.Providers {
		switch p.Name {
		case v.query("stored"):
			list.Stored = p.Name
		case v.query("replace"):
			list.Name.Typed, list.TokenURL.Typed, list.ClientID.Typed, list.Audience.Typed = p.Name, p.TokenURL, p.ClientID, p.Audience
			list.Scopes.Typed, list.Hosts.Typed = strings.Join(p.Scopes, " "), strings.Join(p.Hosts, "\n")
		}
	}
	return c.render(v, page{Template: "oauth", Title: "OAuth providers", Problem: problem, Data: list})
}

func (c *console) listProviders(v *visit) error { return c.drawProviders(v, newProviderList(), nil) }

func (c *console) putProvider(v *visit) error {
	list := newProviderList()
	sent := c.withSecrets(v, v.PostForm, list.Fields())
	name, request := list.Name.Text(sent), oauth.PutRequest{ClientSecret: list.ClientSecret.Text(sent), Settings: oauth.Settings{
		TokenURL: list.TokenURL.Text(sent), ClientID: list.ClientID.Text(sent), Audience: list.Audience.Text(sent),
		Scopes: split(list.Scopes.Text(sent), ", "), Hosts: split(list.Hosts.Text(sent), "\n, "),
	}}
	_, err := once(c, v, func(ack store.Ack[oauth.Provider]) (none oauth.Provider, err error) {
		if err := form.Mistakes(list.Fields()...); err != nil {
			return none, err
		}
		return c.OAuth.Put(v.Context(), *v.viewer, name, request, ack)
	})
	if err != nil {
		return c.drawProviders(v, list, form.Blame(err, list.Fields()...))
	}
	return c.redirect(v, providersPath+"?stored="+name)
}

func (c *console) deleteProvider(v *visit) error { return remove(c, v, providersPath, c.OAuth.Delete) }
