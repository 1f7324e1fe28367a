package slack

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	slackapi "github.com/slack-go/slack"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
)

const commentField = "comment"

// click is a press of a button that votes. A dialog carries its exported members, sealed, until it is submitted.
type click struct {
	User, Channel, Timestamp, Button string
	Revision                         int

	// fromOutside says that Slack itself places the person in another organisation.
	fromOutside bool
	trigger     string
	submitted   bool
	comment     string
}

func (c click) action() string {
	if c.Button == buttonReject {
		return gate.ActionReject
	}
	return gate.ActionAccept
}

func dialogLabel(tenant, user string) string { return "slack dialog " + tenant + " " + user }

// readClick passes over whatever is not a vote, such as a press of the button that is a link.
func (s *Service) readClick(a *app, in *slackapi.InteractionCallback) (c click, isOurs bool) {
	var err error
	switch actions := in.ActionCallback.BlockActions; {
	case in.Type == slackapi.InteractionTypeBlockActions && len(actions) == 1 && actions[0] != nil:
		c = click{User: in.User.ID, Channel: in.Container.ChannelID, Timestamp: in.Container.MessageTs, Button: actions[0].ActionID, trigger: in.TriggerID}
		c.Revision, err = strconv.Atoi(actions[0].Value)
	case in.Type == slackapi.InteractionTypeViewSubmission && in.View.State != nil:
		sealed, _ := base64.RawURLEncoding.DecodeString(in.View.PrivateMetadata) // what is not base64 does not open
		var carried []byte
		if carried, err = s.Key.Open(dialogLabel(a.tenant, in.User.ID), sealed); err == nil {
			err = json.Unmarshal(carried, &c)
		}
		c.submitted, c.comment = true, strings.TrimSpace(in.View.State.Values[commentField][commentField].Value)
	}
	// Within an Enterprise organisation a member's own team may be another; users.info settles that.
	c.fromOutside = in.User.TeamID != "" && in.User.TeamID != a.team && in.Enterprise.ID == ""
	return c, err == nil && slices.Contains([]string{buttonApprove, buttonComment, buttonReject}, c.Button)
}

// handle returns what to tell the person, which is nothing if all went well.
func (s *Service) handle(ctx context.Context, a *app, c click) (problem string) {
	defer func() {
		if cause := recover(); cause != nil {
			problem = s.explain(a, fmt.Errorf("panic: %v", cause))
		}
	}()
	if err := s.act(ctx, a, c); err != nil {
		return s.explain(a, err)
	}
	return ""
}

func (s *Service) explain(a *app, err error) string {
	const lead = "That did not count: "
	if outsider, ok := errors.AsType[notMember](err); ok {
		return lead + outsider.Error() + ", and only a full member can decide."
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Code != fault.Internal {
		return lead + refusal.Message + "."
	}
	s.Log.Error("a click in Slack could not be dealt with", "tenant", a.tenant, "error", err)
	return "Something went wrong. Open the request to see whether your vote counted."
}

func (s *Service) act(ctx context.Context, a *app, c click) error {
	voter, err := s.voterOf(ctx, a, c)
	if err != nil {
		return err
	}
	if c.Button != buttonApprove && !c.submitted {
		return s.openDialog(ctx, a, c, voter)
	}
	if err := s.checkMember(ctx, a, c.User, clickChecks); err != nil {
		if _, refused := errors.AsType[notMember](err); refused {
			return err
		}
		return fault.New(fault.Unavailable, "Slack could not confirm your account just now; try again, or open the request").Because(err)
	}
	vote, err := json.Marshal(struct {
		Action   string `json:"action"`
		Feedback string `json:"feedback,omitempty"`
		Revision int    `json:"revision"`
	}{c.action(), c.comment, c.Revision})
	if err != nil {
		return err
	}
	_, err = s.Runs.Resolve(ctx, runs.ResolveRequest{RunID: voter.View.RunID, InterruptID: voter.View.ID, Actor: voter.Actor, ResumeValue: vote}, nil)
	if err == nil {
		return nil
	}
	// The second tap of a double one is no failure.
	if now, failed := s.voterOf(ctx, a, c); failed == nil && now.View.YourVote == c.action() && now.View.Revision == c.Revision && c.comment == "" {
		return nil
	}
	if gate.IsOtherAnswer(err) {
		return fault.New(fault.VersionConflict, "someone has approved with an answer since that message was drawn; open the request to agree to it")
	}
	if fault.Is(err, fault.VersionConflict) {
		return fault.New(fault.VersionConflict, "the request has been edited since that message was drawn; read it again")
	}
	return err
}

// storingTime is well within the three seconds that Slack allows for an answer.
const storingTime = time.Second

// voterOf finds the request by the message that was clicked, and the person by their record. Nothing else in a click is trusted.
func (s *Service) voterOf(ctx context.Context, a *app, c click) (none interrupt.Voter, _ error) {
	if c.fromOutside {
		return none, notMember("outside the workspace")
	}
	person, err := s.Approvers.FindInSlack(ctx, a.tenant, approvers.SlackAccount{Team: a.team, User: c.User})
	if err != nil {
		return none, err
	} else if person == nil {
		return none, gate.Refusal("your Slack account is not linked to an approver; ask an admin to link it")
	}
	clicked, err := s.copyAt(ctx, a, c.Channel, c.Timestamp)
	// Slack shows a message before the host that posted it has stored where it is.
	for deadline := time.Now().Add(storingTime); errors.Is(err, store.ErrNoRows) && time.Now().Before(deadline); {
		time.Sleep(storingTime / 20)
		clicked, err = s.copyAt(ctx, a, c.Channel, c.Timestamp)
	}
	switch {
	case errors.Is(err, store.ErrNoRows):
		return none, gate.Refusal("this message cannot decide the request; open the request instead")
	case err != nil:
		return none, err
	case clicked.recipient != "" && clicked.recipient != person.ID:
		return none, gate.Refusal("this message was sent to someone else")
	}
	return s.Interrupts.SlackVoter(ctx, clicked.subject, person)
}

// openDialog asks for the comment. It calls nothing else first, as a click's trigger lasts three seconds.
func (s *Service) openDialog(ctx context.Context, a *app, c click, voter interrupt.Voter) error {
	const titleLimit, commentLimit = 24, 3000
	switch view := voter.View; {
	case view.Outcome != gate.Pending:
		return gate.AlreadyResolved()
	case !view.CanDecide:
		return gate.Refusal(view.Refusal)
	}
	carried, err := json.Marshal(c)
	if err != nil {
		return err
	}
	verb := "Approve"
	if c.action() == gate.ActionReject {
		verb = "Reject"
	}
	box := slackapi.NewPlainTextInputBlockElement(nil, commentField)
	box.Multiline, box.MaxLength = true, commentLimit
	comment := slackapi.NewInputBlock(commentField, plain("Comment", fieldLimit), nil, box)
	comment.Optional = !slices.Contains(voter.View.RequireComment, c.action())
	var m message
	m.quote("", voter.View.Title)
	dialog := slackapi.ModalViewRequest{
		Type: slackapi.VTModal, Title: plain(verb+" the request", titleLimit), Submit: plain(verb, titleLimit), Close: plain("Cancel", titleLimit),
		Blocks:          slackapi.Blocks{BlockSet: append(m.blocks, comment)},
		PrivateMetadata: base64.RawURLEncoding.EncodeToString(s.Key.Seal(dialogLabel(a.tenant, c.User), carried)),
	}
	if err := s.call(ctx, a, func(client *slackapi.Client) error {
		_, err := client.OpenViewContext(ctx, c.trigger, dialog)
		return err
	}, dialogs); err != nil {
		return fault.New(fault.Unavailable, "the dialog could not be opened; try again, or open the request").Because(err)
	}
	return nil
}
