package console

import (
	"net/url"
	"time"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/store"
)

const awayPath = inboxPath + "/away"

func (c *console) awayRoutes(r *router) {
	r.route("GET "+awayPath, c.showAway, "getAway")
	r.route("POST "+awayPath, c.setAway, "setAway", "clearAway")
}

// awayForm edits an absence. Its fields are named like the members of a person's record.
type awayForm struct {
	From, Until, Delegate *form.Field
}

func newAwayForm(away *approvers.Away) awayForm {
	if away == nil {
		away = &approvers.Away{}
	}
	day := func(name, label, hint, text string) *form.Field {
		field := &form.Field{Name: name, Label: label, Hint: hint, Control: form.Date, Typed: text}
		// A date picker would drop the time of day that the API can set.
		if len(text) > len(time.DateOnly) {
			field.Control = form.Line
		}
		return field
	}
	return awayForm{
		From:     day("away.from", "First day away", "Leave it blank to begin now. Days are counted in UTC.", away.From),
		Until:    day("away.until", "Last day away", "", away.Until),
		Delegate: &form.Field{Name: "away.delegate", Label: "Stand-in", Hint: "The id or the email address of someone on record.", Control: form.Line, Typed: away.Delegate},
	}
}

// Fields are in the order of the page.
func (f awayForm) Fields() []*form.Field { return []*form.Field{f.From, f.Until, f.Delegate} }

// read returns nil for a form that was left blank.
func (f awayForm) read(sent url.Values) *approvers.Away {
	away := approvers.Away{From: f.From.Text(sent), Until: f.Until.Text(sent), Delegate: f.Delegate.Text(sent)}
	if away == (approvers.Away{}) {
		return nil
	}
	return &away
}

type absence struct {
	*approvers.Person
	Form awayForm
	// Begun and Over place the absence in time.
	Begun, Over bool
}

func (c *console) readAbsence(v *visit) (absence, error) {
	person, err := c.Approvers.Own(v.Context(), *v.viewer)
	if err != nil {
		return absence{}, err
	}
	from, until := person.Away.Period()
	return absence{Person: person, Form: newAwayForm(person.Away), Begun: !c.DB.Now().Before(from), Over: !c.DB.Now().Before(until)}, nil
}

func (c *console) drawAway(v *visit, a absence, problem error) error {
	return c.render(v, page{Template: "away", Title: "Away", Narrow: true, Problem: problem, Data: a})
}

func (c *console) showAway(v *visit) error {
	a, err := c.readAbsence(v)
	if err != nil {
		return err
	}
	return c.drawAway(v, a, nil)
}

// setAway ends the absence if the form has no fields.
func (c *console) setAway(v *visit) error {
	a, err := c.readAbsence(v)
	if err != nil {
		return err
	}
	a.Form.Until.Required, a.Form.Delegate.Required = v.PostForm.Has(a.Form.Until.Name), v.PostForm.Has(a.Form.Until.Name)
	away := a.Form.read(v.PostForm)
	_, err = once(c, v, func(ack store.Ack[approvers.Absence]) (none approvers.Absence, err error) {
		if err := form.Mistakes(a.Form.Fields()...); err != nil {
			return none, err
		}
		return c.Approvers.SetAway(v.Context(), *v.viewer, away, ack)
	})
	if err != nil {
		return c.drawAway(v, a, form.Blame(err, a.Form.Fields()...))
	}
	return c.redirect(v, awayPath)
}
