package slack

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
)

const (
	// Slack shows the person an error unless it has an answer within three seconds.
	answerWithin = 2500 * time.Millisecond
	handleWithin = 30 * time.Second
)

// Reply is the answer to an interaction. It is nil when there is nothing to say.
type Reply = *slackapi.ViewSubmissionResponse

// A tenant with no app gets the same answer as a wrong signature.
var errUnsigned = fault.New(fault.Unauthenticated, "the request is not signed with the Signing Secret of this tenant's Slack app, or is over five minutes old")

// Receive handles what Slack posts to a tenant's request URL.
func (s *Service) Receive(ctx context.Context, tenant string, header http.Header, body []byte) (Reply, error) {
	ctx = store.ForTenant(ctx, tenant)
	if err := s.DB.Refresh(ctx); err != nil {
		return nil, err
	}
	a, err := s.apps.Get(ctx, tenant)
	if err != nil {
		return nil, err
	}
	if a == nil || !isSigned(a.SigningSecret, header, body) {
		return nil, errUnsigned
	}
	form, err := url.ParseQuery(string(body))
	if err == nil && form.Has("ssl_check") {
		return nil, nil
	}
	var interaction slackapi.InteractionCallback
	// The library's types are written for the standard library's decoder.
	if err != nil || json.Unmarshal([]byte(form.Get("payload")), &interaction) != nil {
		return nil, fault.Invalid("payload", "payload must be one of Slack's interactions")
	}
	return s.interact(ctx, a, &interaction)
}

func isSigned(secret string, header http.Header, body []byte) bool {
	verifier, err := slackapi.NewSecretsVerifier(header, secret)
	if err == nil {
		_, err = verifier.Write(body)
	}
	return err == nil && verifier.Ensure() == nil
}

// interact deals with an interaction, and returns in time for Slack even if the work must go on.
// What goes wrong is shown in the person's dialog if it is still open, and otherwise told to them alone.
func (s *Service) interact(ctx context.Context, a *app, in *slackapi.InteractionCallback) (Reply, error) {
	c, isOurs := s.readClick(a, in)
	if !isOurs {
		return nil, nil
	}
	if !s.handling.TryAcquire(a.tenant, 1) {
		return nil, &fault.Error{Code: fault.RateLimited, Message: "too many clicks are being dealt with; try again", RetryAfter: time.Second}
	}
	inTime, tooLate := make(chan string), make(chan struct{})
	defer close(tooLate)
	s.handlers.Go(func() {
		defer s.handling.Release(a.tenant, 1)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), handleWithin)
		defer cancel()
		problem := s.handle(ctx, a, c)
		select {
		case inTime <- problem:
			if c.submitted {
				return
			}
		case <-tooLate:
		}
		if problem != "" {
			s.tell(ctx, a, c, problem)
		}
	})
	select {
	case problem := <-inTime:
		if c.submitted && problem != "" {
			return slackapi.NewErrorsViewSubmissionResponse(map[string]string{commentField: problem}), nil
		}
	case <-time.After(answerWithin):
	}
	return nil, nil
}

// tell shows a person a message that nobody else sees.
func (s *Service) tell(ctx context.Context, a *app, c click, text string) {
	escaped, _ := escape(text, sectionLimit)
	if err := s.call(ctx, a, func(client *slackapi.Client) error {
		_, err := client.PostEphemeralContext(ctx, c.Channel, c.User,
			slackapi.MsgOptionText(escaped, false), slackapi.MsgOptionDisableMarkdown(), slackapi.MsgOptionParse(false))
		return err
	}, ephemerals); err != nil {
		s.Log.Warn("someone could not be told why their click in Slack did not count", "tenant", a.tenant, "error", describe(err))
	}
}
