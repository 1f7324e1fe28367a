package console

import (
	"slices"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/rawjson"
	"github.com/wophost/wophost/internal/store"
)

const keysPath = "/console/keys"

func (c *console) keyRoutes(r *router) {
	r.setting("Keys", keysPath, c.listKeys, "listKeys")
	r.route("POST "+keysPath, c.createKey, "createKey", "listKeys")
	r.route("POST "+keysPath+"/{id}/revoke", c.revokeKey, "revokeKey")
}

type keyList struct {
	auth.KeyPage
	Older                    string
	Subject, Service, Scopes *form.Field
	// Created holds a new key's secret, which no later page shows.
	Created *auth.CreatedKey
}

func newKeyList() keyList {
	list := keyList{
		Subject: &form.Field{Name: "subject", Label: "Subject", Hint: "Whose key it is. For an approver, their id.", Control: form.Line, Required: true},
		Service: &form.Field{Name: "service", Label: "It is for", Control: form.One, Options: []form.Option{
			{Label: "A person", Value: "false", Chosen: true}, {Label: "A program, which cannot vote", Value: "true"},
		}},
		Scopes: &form.Field{Name: "scopes", Label: "Scopes", Control: form.Several, Required: true},
	}
	for _, scope := range auth.AllScopes() {
		option := form.Choice(string(scope), string(scope))
		option.Chosen = slices.Contains(auth.ProtocolScopes(), scope)
		list.Scopes.Options = append(list.Scopes.Options, option)
	}
	return list
}

// Fields are in the order of the page.
func (l keyList) Fields() []*form.Field { return []*form.Field{l.Subject, l.Service, l.Scopes} }

func (c *console) drawKeys(v *visit, list keyList, problem error) (err error) {
	if list.KeyPage, err = c.Keys.List(v.Context(), v.viewer.Tenant, v.query("cursor"), 0); err != nil {
		return err
	}
	list.Older = v.older(list.NextCursor)
	return c.render(v, page{Template: "keys", Title: "Keys", Problem: problem, Data: list})
}

func (c *console) listKeys(v *visit) error { return c.drawKeys(v, newKeyList(), nil) }

func (c *console) createKey(v *visit) error {
	list := newKeyList()
	// Not nil, which would ask for the default scopes.
	request := auth.KeyRequest{Subject: list.Subject.Text(v.PostForm), Service: list.Service.Text(v.PostForm) == "true", Scopes: []string{}}
	for scope := range rawjson.Items(list.Scopes.Read(v.PostForm)) {
		request.Scopes = append(request.Scopes, form.Plain(scope))
	}
	created, err := once(c, v, func(ack store.Ack[auth.CreatedKey]) (none auth.CreatedKey, err error) {
		if err := form.Mistakes(list.Fields()...); err != nil {
			return none, err
		}
		return c.Keys.Create(v.Context(), *v.viewer, request, ack)
	})
	if err != nil {
		return c.drawKeys(v, list, form.Blame(err, list.Fields()...))
	}
	list = newKeyList()
	list.Created = &created
	return c.drawKeys(v, list, nil)
}

func (c *console) revokeKey(v *visit) error { return remove(c, v, keysPath, c.Keys.Revoke) }
