package slack

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	slackapi "github.com/slack-go/slack"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
)

// notMember says what an account is, if it is no full member of the workspace.
type notMember string

func (n notMember) Error() string { return "the Slack account is " + string(n) }

// judgeMember returns nil or a notMember.
func (a *app) judgeMember(u *slackapi.User) error {
	switch {
	case u.Deleted:
		return notMember("deactivated")
	case u.IsBot || u.IsAppUser || u.IsConnectorBot || u.IsWorkflowBot || u.ID == "USLACKBOT":
		return notMember("a bot")
	case u.IsRestricted || u.IsUltraRestricted:
		return notMember("a guest")
	// is_stranger alone misses an outsider who shares a channel with the app.
	case u.IsStranger || u.TeamID != a.team && !slices.Contains(u.Enterprise.Teams, a.team):
		return notMember("outside the workspace")
	}
	return nil
}

// checkMember asks Slack whether the user is a full member now.
func (s *Service) checkMember(ctx context.Context, a *app, user string, q quota) error {
	err := s.call(ctx, a, func(client *slackapi.Client) error {
		u, err := client.GetUserInfoContext(ctx, user)
		if err != nil {
			return err
		}
		return a.judgeMember(u)
	}, q)
	if code := errorCode(err); code == "user_not_found" || code == "user_not_visible" {
		err = notMember("outside the workspace")
	}
	if _, refused := errors.AsType[notMember](err); refused || err == nil {
		s.members.note(memberKey{a.revision, user}, err == nil)
	}
	return err
}

// trustedFor is how long a check stands for further messages. A click is always checked afresh.
const trustedFor = 5 * time.Minute

type memberKey struct {
	app  int64
	user string
}

// recentMembers holds when each user was last found to be a member.
type recentMembers struct {
	mu      sync.Mutex
	checked *simplelru.LRU[memberKey, time.Time]
}

func (m *recentMembers) note(key memberKey, isMember bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if isMember {
		m.checked.Add(key, time.Now())
	} else {
		m.checked.Remove(key)
	}
}

func (m *recentMembers) has(key memberKey) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	at, known := m.checked.Get(key)
	return known && time.Since(at) < trustedFor
}

// LinkRequest is the body of PUT /admin/slack/people/{id}.
type LinkRequest struct {
	// User is a Slack member id. Without it, the member is found by the record's email address.
	User string `json:"user,omitempty"`
}

// Linked is the account that an approver was linked to, so that the admin can see that it is the right one.
type Linked struct {
	ID string `json:"id"`
	approvers.SlackAccount
	Name string `json:"name"`
}

// Link binds an approver's record to a member of the workspace. It is an admin's act
// and never automatic, because whoever administers Slack can change a member's address.
func (s *Service) Link(ctx context.Context, caller auth.Principal, id string, request LinkRequest, ack store.Ack[Linked]) (Linked, error) {
	a, err := s.requireApp(ctx, caller.Tenant)
	if err != nil {
		return Linked{}, err
	}
	person, err := s.Approvers.Get(ctx, caller.Tenant, id)
	if err != nil {
		return Linked{}, err
	}
	user, err := s.findMember(ctx, a, request.User, person.Email)
	if err != nil {
		return Linked{}, err
	}
	linked := Linked{ID: id, SlackAccount: approvers.SlackAccount{Team: a.team, User: user.ID}, Name: user.RealName}
	return linked, s.setAccount(ctx, caller, id, &linked.SlackAccount, func(w *store.Write) error { return ack.Add(w, linked) })
}

func (s *Service) findMember(ctx context.Context, a *app, id, email string) (user *slackapi.User, err error) {
	switch {
	case id != "":
		err = s.call(ctx, a, func(c *slackapi.Client) (err error) { user, err = c.GetUserInfoContext(ctx, id); return err }, messageChecks)
	case email != "":
		err = s.call(ctx, a, func(c *slackapi.Client) (err error) { user, err = c.GetUserByEmailContext(ctx, email); return err }, lookups)
	default:
		return nil, fault.Invalid("user", "user is needed, as this approver has no email address to be found by")
	}
	switch code := errorCode(err); {
	case code == "users_not_found":
		return nil, fault.Invalid("user", "user is needed, as no active member of the workspace has the address "+email)
	case code == "user_not_found":
		return nil, fault.Invalid("user", "user must be a member id such as U024BE7LH, which is in the menu of their Slack profile")
	case err != nil:
		return nil, refusal("user", err)
	case id == "" && !user.IsEmailConfirmed:
		return nil, fault.Invalid("user", "user is needed, as the member who has the address "+email+" has not confirmed it")
	}
	if err := a.judgeMember(user); err != nil {
		return nil, fault.Invalid("user", "user cannot approve: "+err.Error())
	}
	return user, nil
}

// Unlink takes the Slack account off an approver's record. The links that were sent to it stop working.
func (s *Service) Unlink(ctx context.Context, caller auth.Principal, id string, ack store.Ack[struct{}]) (none struct{}, _ error) {
	if _, err := s.Approvers.Get(ctx, caller.Tenant, id); err != nil {
		return none, err
	}
	return none, s.setAccount(ctx, caller, id, nil, func(w *store.Write) error { return ack.Add(w, none) })
}

func (s *Service) setAccount(ctx context.Context, caller auth.Principal, id string, account *approvers.SlackAccount, ack func(*store.Write) error) error {
	patch, err := json.Marshal(map[string]*approvers.SlackAccount{"slack": account})
	if err == nil {
		_, err = s.Approvers.Patch(ctx, caller, id, patch, func(w *store.Write, _ approvers.Person) error { return ack(w) })
	}
	return err
}
