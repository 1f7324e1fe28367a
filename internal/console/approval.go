package console

import (
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/idempotency"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
)

// surfacePage is how the audit log names the approval page.
const surfacePage = "page"

func (c *console) approvalRoutes(r *router) {
	r.open("GET /approve/{token}", c.showLink)
	r.open("POST /approve/{token}", c.respondByLink)
	r.open("POST /approve/{token}/resend", c.resendLink)
	r.route("GET /console/approvals/{id}", c.showApproval, "getApproval")
	r.route("POST /console/approvals/{id}", c.respondInConsole, "resolveInterruptByRun")
}

// approval is one interrupt as the approval page and the console both draw it.
type approval struct {
	interrupt.View
	// Path is the page's own, to which its forms go.
	Path     string
	Controls *controls
	// SignIn is offered when the visitor cannot decide and is not signed in.
	SignIn *signInForm
	// Restored is set when the controls were filled from a draft.
	Restored bool
	actor    interrupt.Actor
}

// Round counts from 1, and is 0 until the request has been sent back.
func (a approval) Round() int {
	if a.Loopback == nil || a.Loopback.Round == 0 {
		return 0
	}
	return a.Loopback.Round + 1
}

// Given is the answer that closed it, with a clarification's under their questions.
func (a approval) Given() *shownValue {
	if a.Answer == nil {
		return nil
	}
	var given struct {
		Answers []struct {
			ID     string         `json:"id"`
			Answer jsontext.Value `json:"answer"`
		} `json:"answers"`
	}
	if a.Kind != interrupt.Clarification || json.Unmarshal(a.Answer, &given) != nil {
		return new(describeValue(a.Answer))
	}
	questions := map[string]string{}
	for _, question := range a.Questions {
		questions[question.ID] = question.Question
	}
	var shown shownValue
	for _, answer := range given.Answers {
		shown.Members = append(shown.Members, shownMember{questions[answer.ID], describeValue(answer.Answer)})
	}
	return &shown
}

func linkPath(token string) string { return "/approve/" + url.PathEscape(token) }

func (c *console) readLink(v *visit) (a approval, expired bool, err error) {
	token := v.PathValue("token")
	link, err := c.Interrupts.Link(v.Context(), token, v.viewer)
	if err == nil && v.viewer == nil {
		err = c.Charge(link.Claims.Credential())
	}
	link.Actor.Surface = surfacePage
	return approval{View: link.View, Path: linkPath(token), Controls: newControls(link.View), actor: link.Actor}, link.Expired, err
}

func (c *console) readApproval(v *visit) (approval, error) {
	id, err := v.id()
	if err != nil {
		return approval{}, err
	}
	view, err := c.Interrupts.Get(v.Context(), *v.viewer, id, 0)
	// The path names the interrupt, even if a run's id led here, so a form cannot land on a later one.
	return approval{View: view, Path: itemPath("approvals", view.ID), Controls: newControls(view), actor: interrupt.Actor{Principal: v.viewer}}, err
}

func (c *console) drawApproval(v *visit, a approval, problem error) error {
	if draft := c.draft(v, a.ID.String()); draft != nil && a.CanDecide && v.Method != http.MethodPost {
		a.Controls.restore(draft)
		a.Restored = true
	}
	if a.Outcome == interrupt.Pending && !a.CanDecide && v.viewer == nil {
		a.SignIn = c.offerSignIn(v, a.Path)
	}
	return c.render(v, page{Template: "approval", Title: a.Title, Narrow: true, Problem: problem, Data: a})
}

// expiredLink holds nothing of the request but where it stands.
type expiredLink struct {
	approval
	Resent bool
}

func (c *console) drawExpired(v *visit, a approval, problem error) error {
	return c.render(v, page{Template: "expired", Title: "This link has expired", Narrow: true, Problem: problem,
		Data: expiredLink{approval: a, Resent: v.URL.Query().Has("sent")}})
}

func (c *console) showLink(v *visit) error {
	a, expired, err := c.readLink(v)
	switch {
	case err != nil:
		return err
	case expired:
		return c.drawExpired(v, a, nil)
	}
	return c.drawApproval(v, a, nil)
}

func (c *console) respondByLink(v *visit) error {
	a, expired, err := c.readLink(v)
	switch {
	case err != nil:
		return err
	case expired:
		if a.Outcome == interrupt.Pending {
			c.keepDraft(v)
		}
		return c.drawExpired(v, a, fault.New(fault.InterruptExpired, "your response was not recorded"))
	}
	return c.respond(v, a)
}

func (c *console) resendLink(v *visit) error {
	a, expired, err := c.readLink(v)
	switch {
	case err != nil:
		return err
	case !expired:
		return c.redirect(v, a.Path)
	}
	// Within a few minutes of one fresh link no other is sent, so a second tap has its wish already.
	if err := c.Interrupts.Resend(v.Context(), v.PathValue("token")); err != nil && !fault.Is(err, fault.RateLimited) {
		return c.drawExpired(v, a, err)
	}
	return c.redirect(v, a.Path+"?sent")
}

func (c *console) showApproval(v *visit) error {
	a, err := c.readApproval(v)
	if err != nil {
		return err
	}
	return c.drawApproval(v, a, nil)
}

func (c *console) respondInConsole(v *visit) error {
	a, err := c.readApproval(v)
	if err != nil {
		return err
	}
	return c.respond(v, a)
}

func (c *console) respond(v *visit, a approval) error {
	resolve := func(ack store.Ack[runs.Resolved]) (none runs.Resolved, err error) {
		value, err := a.Controls.resumeValue(v.PostForm)
		if err != nil {
			return none, err
		}
		return c.Runs.Resolve(v.Context(), runs.ResolveRequest{RunID: a.RunID, InterruptID: a.ID, Actor: a.actor, ResumeValue: value}, ack)
	}
	if _, err := onceAs(c, v, a.idempotent(), resolve); err != nil {
		if a.Outcome == interrupt.Pending && !a.CanDecide && v.viewer == nil {
			c.keepDraft(v)
		}
		return c.drawApproval(v, a, a.Controls.blame(err, v.PostForm))
	}
	c.dropDraft(v)
	return c.redirect(v, a.Path)
}

// idempotent names a response by who gives it, and not by the link that it came through.
func (a approval) idempotent() idempotency.Request {
	request := idempotency.Request{Tenant: a.ID.Tenant, Endpoint: itemPath("approvals", a.ID)}
	if a.actor.Principal != nil {
		request.Subject = a.actor.Principal.Name()
	} else {
		request.Subject = a.actor.Token.Credential()
	}
	return request
}
