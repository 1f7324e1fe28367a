package approvers

import (
	"context"
	"regexp"

	"github.com/wophost/wophost/internal/fault"
)

// SlackAccount is a member of a Slack workspace. Its clicks count as the person's.
type SlackAccount struct {
	Team string `json:"team"`
	User string `json:"user"`
}

func (a SlackAccount) String() string { return a.Team + "/" + a.User }

var slackIDs = regexp.MustCompile(`^T[A-Z0-9]{2,30}/[UW][A-Z0-9]{2,30}$`)

func (a *SlackAccount) check() error {
	if a != nil && !slackIDs.MatchString(a.String()) {
		return fault.Invalid("slack", `slack must hold Slack's own ids, such as {"team": "T024BE7LD", "user": "U024BE7LH"}`)
	}
	return nil
}

// FindInSlack returns the person whose record has the account, or nil.
func (d *Directory) FindInSlack(ctx context.Context, tenant string, account SlackAccount) (*Person, error) {
	return d.bySlack.Get(ctx, lookup{tenant, account.String()})
}
