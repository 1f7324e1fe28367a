package apply

import (
	"context"
	"net/http"
	"strings"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/workflow/document"
)

// approver is an entry of approvers.yaml.
type approver struct {
	Item            *document.Item `json:"-"`
	ID              string         `json:"id" required:""`
	Name            string         `json:"name"`
	Email           string         `json:"email"`
	NotificationURL string         `json:"notificationUrl"`
	Groups          []string       `json:"groups"`
	Roles           []string       `json:"roles"`
	OIDCSubject     string         `json:"oidcSubject"`
}

func (a *approver) resolve(file *listFile) (string, document.Place) {
	a.NotificationURL = file.expand(a.Item.At("notificationUrl"), a.NotificationURL)
	if _, err := a.person().Compare(approvers.Profile{}); err != nil {
		refusal := fault.From(err)
		file.Add(a.Item.At(refusal.Details.Field), "%s", refusal.Message)
	}
	// The directory takes two ids that differ only in case for one person.
	return strings.ToLower(a.ID), a.Item.At("id")
}

func (a *approver) person() *approvers.Person {
	return &approvers.Person{ID: a.ID, Profile: approvers.Profile{
		Name: a.Name, Email: a.Email, NotificationURL: a.NotificationURL, Groups: a.Groups, Roles: a.Roles, OIDCSubject: a.OIDCSubject,
	}}
}

// approverPatch leaves alone what people set themselves: an absence, a Slack account, and the login that they signed in with.
type approverPatch struct {
	Name            string   `json:"name"`
	Email           string   `json:"email"`
	NotificationURL string   `json:"notificationUrl"`
	Groups          []string `json:"groups"`
	Roles           []string `json:"roles"`
	OIDCSubject     string   `json:"oidcSubject,omitempty"`
}

func (p *Plan) approvers(ctx context.Context, f *Folder) error {
	if f.approvers == nil {
		return nil
	}
	listed, err := listAll[approvers.Person](ctx, p.host, "/admin/approvers", "approvers")
	if err != nil {
		return err
	}
	held := map[string]approvers.Profile{}
	for _, person := range listed {
		held[person.ID] = person.Profile
	}
	for _, a := range f.approvers {
		profile, exists := held[a.ID]
		delete(held, a.ID)
		differs, err := a.person().Compare(profile)
		if err != nil {
			return err
		}
		patch := approverPatch{Name: a.Name, Email: a.Email, NotificationURL: a.NotificationURL, Groups: a.Groups, Roles: a.Roles, OIDCSubject: a.OIDCSubject}
		p.want("approver", a.ID, exists, differs, p.sending(client.Request{Method: http.MethodPatch, Path: client.Path("admin", "approvers", a.ID), Body: patch}))
	}
	for _, person := range listed {
		if _, unwanted := held[person.ID]; unwanted {
			p.extra("approver", person.ID, client.Path("admin", "approvers", person.ID))
		}
	}
	return nil
}
