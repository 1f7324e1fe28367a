package console_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/mail"
	"github.com/wophost/wophost/internal/mail/mailtest"
	"github.com/wophost/wophost/internal/oidc/oidctest"
)

type object = hosttest.Object

const refundWorkflow = `
id: refund
name: Customer refund
description: Checks a refund, asks finance about a large one, then pays it.
variables:
  - {name: order, type: string, required: true, description: The order's number.}
  - {name: amount, type: number, defaultValue: 1250, input: true}
  - {name: card, type: string, sensitive: true, defaultValue: "4242"}
nodes:
  - {id: check, type: core.noop, name: Check the order}
  - id: gate
    type: core.approvalGate
    name: Finance approves
    config:
      title: Refund ${amount} EUR for order ${order}
      description: The parcel arrived damaged, and the customer sent photographs.
      artifactData: {order: "${order}", amount: "${amount}", card: "${card}", items: [Oak desk, Desk lamp], customer: {name: Dana Okafor, returning: true}}
      approverGroupRefs: [finance]
      requiredApprovals: 2
      forbidSelfApproval: true
      timeout: 3d
  - {id: pay, type: core.identity, name: Pay it back, inputs: {paid: "${amount}"}}
  - {id: tell, type: core.noop, name: Tell the customer}
  - {id: book, type: core.identity, name: Update the books, inputs: {booked: "${amount}"}}
edges:
  - {from: check, to: gate, condition: amount > 500}
  - {from: check, to: pay, condition: amount <= 500}
  - gate -> pay -> tell
  - pay -> book
`

const reviewWorkflow = `
id: review
variables:
  - {name: title, type: string, defaultValue: Publish the release notes}
  - {name: draft, type: object, defaultValue: {headline: Faster search, body: "Search is now twice as fast.\nIt also finds words in attachments.", edition: 9007199254740993, pinned: false}}
nodes:
  - {id: write, type: core.noop}
  - id: gate
    type: core.approvalGate
    config: {title: "${title}", artifactData: "${draft}", actions: [accept, reject, edit-accept, refine, ask], timeout: 2h}
edges:
  - write -> gate
  - {from: gate, to: write, loopback: {on: refine, maxIterations: 3}}
`

const questionsWorkflow = `
id: questions
nodes:
  - id: ask
    type: core.clarificationGate
    config:
      questions:
        - {id: why, question: Why is it needed?}
        - {id: region, question: Which region?, schema: {enum: [Europe, Asia]}}
        - {id: seats, question: How many seats?, schema: {type: integer, minimum: 1, description: Count contractors too.}}
        - {id: extras, question: Which extras?, schema: {type: array, items: {enum: [Backups, Support]}}}
        - id: contact
          question: Whom do we call?
          schema: {type: object, required: [name], properties: {name: {type: string, title: Name, maxLength: 80}, urgent: {type: boolean, title: Even at night}}}
`

const eventWorkflow = `
id: event
nodes:
  - {id: wait, type: core.interrupt, config: {kind: external-event, data: {eventType: parcel.scanned, correlation: {parcel: P-17}}}}
`

// site is a host with mail and an identity provider, as people reach it.
type site struct {
	*hosttest.Server
	t *testing.T
	// public is the public URL, and admin calls the host as the tenant acme.
	public   string
	admin    *hosttest.Client
	mail     *mailtest.Server
	issuer   *oidctest.Issuer
	callback *hosttest.Receiver
}

// startSite puts the host behind a reverse proxy if there is a prefix. The
// proxy strips it and knows no other path, so a link without it fails.
func startSite(t *testing.T, prefix string, configure ...func(*host.Config)) *site {
	s := &site{t: t, mail: mailtest.Start(t), issuer: oidctest.Start(t), callback: hosttest.NewReceiver(t)}
	if prefix != "" {
		proxy := httptest.NewServer(http.StripPrefix(prefix, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			target, _ := url.Parse(s.URL)
			r.SetURL(target)
		}}))
		t.Cleanup(proxy.Close)
		s.public = proxy.URL + prefix
	}
	s.Server = hosttest.Start(t, hosttest.WithWorkflows(t, refundWorkflow, reviewWorkflow, questionsWorkflow, eventWorkflow), func(c *host.Config) {
		c.PublicURL, c.OIDC, c.RetryAttempts = s.public, s.issuer.Settings(), 2
		c.SMTP = mail.Options{URL: s.mail.URL, From: "wophost@example.com"}
		for _, change := range configure {
			change(c)
		}
	})
	if s.public == "" {
		s.public = s.URL
	}
	s.admin = s.Admin("acme")
	return s
}

// recordFinance records three approvers. Each has a login too.
func (s *site) recordFinance() {
	for id, name := range map[string]string{"alice": "Alice Moreau", "bob": "Bob Tanaka", "carol": "Carol Singh"} {
		profile := object{"name": name, "email": id + "@example.com", "groups": []string{"finance"}, "oidcSubject": "login-" + id}
		s.admin.Do(http.MethodPut, "/admin/approvers/"+id, profile).Want(http.StatusOK)
	}
}

// ask starts a run and returns it with the approval link of its callback.
func (s *site) ask(workflowID string, inputs any) (hosttest.Run, string) {
	s.t.Helper()
	run := s.admin.CreateRun(object{"workflowId": workflowID, "inputs": inputs, "callbackUrl": s.callback.URL})
	return run, s.callback.Next().Text("approvalUrl")
}

func (s *site) emailedLink(id string) string {
	s.t.Helper()
	link, _ := s.mail.Next(s.t, id+"@example.com").Link()
	return link
}

func resumeValue(run hosttest.Run) hosttest.JSON {
	events := run.Events("interrupt.resolved")
	return events[len(events)-1].At("payload.resumeValue")
}
