package apply

import (
	"context"
	"net/http"
	"slices"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/secrets/oauth"
	"github.com/wophost/wophost/internal/workflow/document"
)

// provider is an entry of providers.yaml.
type provider struct {
	Item         *document.Item `json:"-"`
	Name         string         `json:"name" required:""`
	TokenURL     string         `json:"tokenUrl" required:""`
	ClientID     string         `json:"clientId" required:""`
	ClientSecret string         `json:"clientSecret" required:""`
	Scopes       []string       `json:"scopes"`
	Audience     string         `json:"audience"`
	Hosts        []string       `json:"hosts" required:""`
	file         string
}

func (o *provider) resolve(file *listFile) (string, document.Place) {
	if err := oauth.CheckName(o.Name); err != nil {
		file.Add(o.Item.At("name"), "%v", err)
	}
	o.file, o.ClientSecret = file.path, file.secret(o.Item.At("clientSecret"), o.ClientSecret)
	o.TokenURL, o.ClientID = file.expand(o.Item.At("tokenUrl"), o.TokenURL), file.expand(o.Item.At("clientId"), o.ClientID)
	o.Audience = file.expand(o.Item.At("audience"), o.Audience)
	for i, host := range o.Hosts {
		o.Hosts[i] = file.expand(o.Item.At("hosts"), host)
	}
	return o.Name, o.Item.At("name")
}

func (p *Plan) providers(ctx context.Context, f *Folder) error {
	if f.providers == nil {
		return nil
	}
	listed, err := listAll[oauth.Provider](ctx, p.host, "/admin/oauth", "providers")
	if err != nil {
		return err
	}
	for _, o := range f.providers {
		path := client.Path("admin", "oauth", o.Name)
		body := oauth.PutRequest{
			Settings:     oauth.Settings{TokenURL: o.TokenURL, ClientID: o.ClientID, Scopes: o.Scopes, Audience: o.Audience, Hosts: o.Hosts},
			ClientSecret: o.ClientSecret,
		}
		var found oauth.Comparison
		err := p.host.Call(ctx, client.Request{Method: http.MethodPost, Path: path + "/compare", Body: body}, &found)
		if err := p.noteRefusal(o.file, o.Name, err); err != nil {
			return err
		}
		p.want("provider", o.Name, found.Exists, found.Differs, p.sending(client.Request{Method: http.MethodPut, Path: path, Body: body}))
	}
	for _, held := range listed {
		if !slices.ContainsFunc(f.providers, func(o provider) bool { return o.Name == held.Name }) {
			p.extra("provider", held.Name, client.Path("admin", "oauth", held.Name))
		}
	}
	return nil
}
