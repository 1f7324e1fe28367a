package console

import (
	"strings"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/secrets"
	"github.com/wophost/wophost/internal/store"
)

const secretsPath = "/console/secrets"

func (c *console) secretRoutes(r *router) {
	r.setting("Secrets", secretsPath, c.listSecrets, "listSecrets")
	r.route("POST "+secretsPath, c.putSecret, "putSecret", "listSecrets")
	r.route("POST "+secretsPath+"/{id}/delete", c.deleteSecret, "deleteSecret")
}

type secretList struct {
	secrets.List
	Name, Value, Hosts *form.Field
	// Stored names the secret that was just stored.
	Stored string
}

// Rows is for the template that this page shares.
func (l secretList) Rows() []secrets.Secret { return l.Secrets }

func newSecretList() secretList {
	return secretList{
		Name:  &form.Field{Name: "name", Label: "Name", Hint: "A workflow reads it as ${secrets.NAME}. A secret with this name is replaced.", Control: form.Line, Required: true},
		Value: &form.Field{Name: "value", Label: "Value", Hint: "It cannot be read back.", Control: form.Text, Secret: true, Required: true},
		Hosts: &form.Field{Name: "hosts", Label: "Hosts", Hint: "The only ones that it may be sent to, such as api.example.com. One on each line.", Control: form.Text, Required: true},
	}
}

// Fields are in the order of the page.
func (l secretList) Fields() []*form.Field { return []*form.Field{l.Name, l.Value, l.Hosts} }

func (c *console) drawSecrets(v *visit, list secretList, problem error) (err error) {
	if list.List, err = c.Secrets.List(v.Context(), v.viewer.Tenant); err != nil {
		return err
	}
	for _, secret := range list.Secrets {
		switch secret.Name {
		case v.query("stored"):
			list.Stored = secret.Name
		case v.query("replace"):
			list.Name.Typed, list.Hosts.Typed = secret.Name, strings.Join(secret.Hosts, "\n")
		}
	}
	return c.render(v, page{Template: "secrets", Title: "Secrets", Problem: problem, Data: list})
}

func (c *console) listSecrets(v *visit) error { return c.drawSecrets(v, newSecretList(), nil) }

func (c *console) putSecret(v *visit) error {
	list := newSecretList()
	sent := c.withSecrets(v, v.PostForm, list.Fields())
	name, request := list.Name.Text(sent), secrets.PutRequest{Value: list.Value.Text(sent), Hosts: split(list.Hosts.Text(sent), "\n, ")}
	_, err := once(c, v, func(ack store.Ack[secrets.Secret]) (none secrets.Secret, err error) {
		if err := form.Mistakes(list.Fields()...); err != nil {
			return none, err
		}
		return c.Secrets.Put(v.Context(), *v.viewer, name, request, ack)
	})
	if err != nil {
		return c.drawSecrets(v, list, form.Blame(err, list.Fields()...))
	}
	return c.redirect(v, secretsPath+"?stored="+name)
}

func (c *console) deleteSecret(v *visit) error { return remove(c, v, secretsPath, c.Secrets.Delete) }
