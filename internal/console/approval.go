package console

import (
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/idempotency"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
)

func (c *console) approvalRoutes(r *router) {
	r.open("GET /approve/{token}", c.byLink(c.showApproval))
	r.open("POST /approve/{token}", c.byLink(c.respond))
	r.open("POST /approve/{token}/reply", c.byLink(c.reply))
	r.open("POST /approve/{token}/resend", c.resendLink)
	r.route("GET /console/approvals/{id}", c.inConsole(c.showApproval), "getApproval")
	r.route("POST /console/approvals/{id}", c.inConsole(c.respond), "resolveInterruptByRun")
	r.route("POST /console/approvals/{id}/reply", c.inConsole(c.reply), "replyToApproval")
	r.route("POST /console/approvals/{id}/reassign", c.inConsole(c.reassign), "reassignApproval")
}

// approval is one interrupt as the approval page and the console both draw it.
type approval struct {
	interrupt.View
	// Path is the page's own, to which its forms go.
	Path     string
	Controls *controls
	Reply    *form.Field
	Reassign *reassignForm
	// SignIn is offered when the visitor cannot decide and is not signed in.
	SignIn *signInForm
	// Restored is set when the controls were filled from a draft.
	Restored bool
	actor    interrupt.Actor
}

func newApproval(view interrupt.View, path string, actor interrupt.Actor) approval {
	return approval{View: view, Path: path, Controls: newControls(view), Reply: replyField(), Reassign: newReassignForm(), actor: actor}
}

// Round counts from 1, and is 0 until the request has been sent back.
func (a approval) Round() int {
	if a.Loopback == nil || a.Loopback.Round == 0 {
		return 0
	}
	return a.Loopback.Round + 1
}

// HasArtifact is false for one with nothing in it.
func (a approval) HasArtifact() bool { return a.Artifact != nil && string(a.Artifact) != "{}" }

// Edits are what approvers have changed.
func (a approval) Edits() []change {
	if a.OriginalArtifact == nil {
		return nil
	}
	return changes(a.OriginalArtifact, a.Artifact)
}

// SinceLastRound is how the request, before any edit, differs from when the same gate was last decided.
func (a approval) SinceLastRound() []change {
	if a.OriginalArtifact != nil {
		return changes(a.LastRound.Artifact, a.OriginalArtifact)
	}
	return changes(a.LastRound.Artifact, a.Artifact)
}

// Given is the answer that closed it or that its approvals agree on, with a clarification's under their questions.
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
	if a.Kind != gate.Clarification || json.Unmarshal(a.Answer, &given) != nil {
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

func (c *console) readApproval(v *visit, id ids.Bound) (approval, error) {
	view, err := c.Interrupts.Get(v.Context(), *v.viewer, id, 0)
	// The path names the interrupt, even if a run's id led here, so a form cannot land on a later one.
	return newApproval(view, itemPath("approvals", view.ID), interrupt.Actor{Principal: v.viewer}), err
}

// approvalHandler serves a request's page, whether a link or the console led to it.
type approvalHandler func(*visit, approval) error

func (c *console) inConsole(handle approvalHandler) handler {
	return func(v *visit) error {
		id, err := v.id()
		if err != nil {
			return err
		}
		a, err := c.readApproval(v, id)
		if err != nil {
			return err
		}
		return handle(v, a)
	}
}

func (c *console) showApproval(v *visit, a approval) error { return c.drawApproval(v, a, nil) }

func (c *console) drawApproval(v *visit, a approval, problem error) error {
	switch draft := c.draft(v, a.ID.String()); {
	case draft == nil || v.Method == http.MethodPost:
	case draft.Has(a.Reply.Name):
		form.Restore(draft, a.Reply)
	case a.CanDecide:
		a.Controls.restore(draft)
		a.Restored = true
	}
	if a.Outcome == gate.Pending && !a.CanDecide && !a.CanReply && v.viewer == nil {
		a.SignIn = c.offerSignIn(v, a.Path)
	}
	return c.render(v, page{Template: "approval", Title: a.Title, Narrow: true, Problem: problem, Data: a})
}

func (c *console) respond(v *visit, a approval) error {
	switch err := c.resolve(v, a, v.PostForm); {
	case fault.Is(err, fault.InterruptAlreadyResolved) && a.Outcome == gate.Pending:
		// It closed since it was read, and the controls must not be offered again.
		a.CanDecide = false
		return c.drawApproval(v, a, errSettled)
	case err != nil:
		if a.Outcome == gate.Pending && !a.CanDecide && v.viewer == nil {
			c.keepDraft(v)
		}
		return c.drawApproval(v, a, a.Controls.blame(err, v.PostForm))
	}
	c.dropDraft(v)
	return c.redirect(v, a.Path)
}

// resolve hands a form's response to the engine, once.
func (c *console) resolve(v *visit, a approval, sent url.Values) error {
	if a.Outcome != gate.Pending && a.YourVote != "" && a.YourVote == sent.Get("action") && a.Controls.isCurrent(sent) && a.YourVote != gate.ActionEditAccept {
		return nil // the same vote from another tab is not too late
	}
	_, err := onceAs(c, v, a.idempotent(), func(ack store.Ack[runs.Resolved]) (none runs.Resolved, err error) {
		value, err := a.Controls.resumeValue(sent)
		if err != nil {
			return none, err
		}
		return c.Runs.Resolve(v.Context(), runs.ResolveRequest{RunID: a.RunID, InterruptID: a.ID, Actor: a.actor, ResumeValue: value}, ack)
	})
	return err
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
