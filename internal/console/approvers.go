package console

import (
	"net/url"
	"strings"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
)

const approversPath = "/console/approvers"

func (c *console) approverRoutes(r *router) {
	r.setting("Approvers", approversPath, c.listApprovers, "listApprovers")
	r.route("POST "+approversPath, c.addApprover, "putApprover")
	r.route("GET "+approversPath+"/{id}", c.showApprover, "getApprover")
	r.route("POST "+approversPath+"/{id}", c.changeApprover, "putApprover")
	r.route("POST "+approversPath+"/{id}/delete", c.deleteApprover, "deleteApprover")
}

func approverPath(id string) string { return approversPath + "/" + url.PathEscape(id) }

// profileForm edits a person's record. Its fields are named like the API's members.
type profileForm struct {
	Name, Email, Groups, Roles, NotificationURL, OIDCSubject *form.Field
	Away                                                     awayForm
}

func newProfileForm(p approvers.Profile) profileForm {
	line := func(name, label, hint, text string) *form.Field {
		return &form.Field{Name: name, Label: label, Hint: hint, Control: form.Line, Typed: text}
	}
	// One to a line, since a group's name may hold a comma.
	list := func(name, label string, names []string) *form.Field {
		return &form.Field{Name: name, Label: label, Hint: "One on each line.", Control: form.Text, Typed: strings.Join(names, "\n")}
	}
	return profileForm{
		Away:            newAwayForm(p.Away),
		Name:            line("name", "Name", "", p.Name),
		Email:           line("email", "Email", "Their links are sent here.", p.Email),
		Groups:          list("groups", "Groups", p.Groups),
		Roles:           list("roles", "Roles", p.Roles),
		NotificationURL: line("notificationUrl", "Notification URL", "Gets a signed POST with their link.", p.NotificationURL),
		OIDCSubject:     line("oidcSubject", "Login", "Its subject at the identity provider. Not needed where the provider vouches for their email address.", p.OIDCSubject),
	}
}

// Fields are in the order of the page.
func (f profileForm) Fields() []*form.Field {
	return append(f.Own(), f.Away.Fields()...)
}

// Own leaves out the absence.
func (f profileForm) Own() []*form.Field {
	return []*form.Field{f.Name, f.Email, f.Groups, f.Roles, f.NotificationURL, f.OIDCSubject}
}

// read leaves the rest of the profile as it is.
func (f profileForm) read(sent url.Values, p approvers.Profile) approvers.Profile {
	p.Name, p.Email = f.Name.Text(sent), f.Email.Text(sent)
	p.Groups, p.Roles = split(f.Groups.Text(sent), "\n"), split(f.Roles.Text(sent), "\n")
	p.NotificationURL, p.OIDCSubject = f.NotificationURL.Text(sent), f.OIDCSubject.Text(sent)
	p.Away = f.Away.read(sent)
	return p
}

type approverList struct {
	approvers.Page
	Filter approvers.Filter
	Older  string
	ID     *form.Field
	New    profileForm
}

func newApproverList() approverList {
	return approverList{
		ID:  &form.Field{Name: "id", Label: "Id", Hint: "The subject of their API keys, such as ana.", Control: form.Line, Required: true},
		New: newProfileForm(approvers.Profile{}),
	}
}

func (c *console) drawApprovers(v *visit, list approverList, problem error) (err error) {
	list.Filter = approvers.Filter{Group: v.query("group"), Role: v.query("role"), Cursor: v.query("cursor")}
	if list.Page, err = c.Approvers.List(v.Context(), v.viewer.Tenant, list.Filter); err != nil {
		return err
	}
	list.Older = v.older(list.NextCursor)
	return c.render(v, page{Template: "approvers", Title: "Approvers", Problem: problem, Data: list})
}

func (c *console) listApprovers(v *visit) error { return c.drawApprovers(v, newApproverList(), nil) }

func (c *console) addApprover(v *visit) error {
	list := newApproverList()
	id, profile := list.ID.Text(v.PostForm), list.New.read(v.PostForm, approvers.Profile{})
	_, err := once(c, v, func(ack store.Ack[approvers.Person]) (none approvers.Person, err error) {
		switch existing, err := c.Approvers.Find(v.Context(), v.viewer.Tenant, id); {
		case err != nil:
			return none, err
		case existing != nil:
			return none, fault.Invalid("id", "is taken; open that person's record to change it")
		}
		return c.Approvers.Put(v.Context(), *v.viewer, id, profile, ack)
	})
	if err != nil {
		return c.drawApprovers(v, list, form.Blame(err, append(list.New.Fields(), list.ID)...))
	}
	return c.redirect(v, approversPath)
}

type approverDetail struct {
	*approvers.Person
	Form  profileForm
	Saved bool
}

func (c *console) readApprover(v *visit) (approverDetail, error) {
	person, err := c.Approvers.Get(v.Context(), v.viewer.Tenant, v.PathValue("id"))
	if err != nil {
		return approverDetail{}, err
	}
	return approverDetail{Person: person, Form: newProfileForm(person.Profile), Saved: v.URL.Query().Has("saved")}, nil
}

func (c *console) drawApprover(v *visit, detail approverDetail, problem error) error {
	return c.render(v, page{Template: "approver", Title: detail.ID, Narrow: true, Problem: problem, Data: detail})
}

func (c *console) showApprover(v *visit) error {
	detail, err := c.readApprover(v)
	if err != nil {
		return err
	}
	return c.drawApprover(v, detail, nil)
}

func (c *console) changeApprover(v *visit) error {
	detail, err := c.readApprover(v)
	if err != nil {
		return err
	}
	profile := detail.Form.read(v.PostForm, detail.Profile)
	_, err = once(c, v, func(ack store.Ack[approvers.Person]) (approvers.Person, error) {
		return c.Approvers.Put(v.Context(), *v.viewer, detail.ID, profile, ack)
	})
	if err != nil {
		return c.drawApprover(v, detail, form.Blame(err, detail.Form.Fields()...))
	}
	return c.redirect(v, approverPath(detail.ID)+"?saved")
}

func (c *console) deleteApprover(v *visit) error {
	return remove(c, v, approversPath, c.Approvers.Delete)
}
