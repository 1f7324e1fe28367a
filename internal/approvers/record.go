package approvers

import (
	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/store"
)

// record is the stored form of a Person. Its names never change, and a member that is not known is refused.
type record struct {
	ID              string       `json:"id"`
	Name            string       `json:"name,omitempty"`
	Email           string       `json:"email,omitempty"`
	NotificationURL string       `json:"notificationUrl,omitempty"`
	Groups          []string     `json:"groups"`
	Roles           []string     `json:"roles"`
	OIDCSubject     string       `json:"oidcSubject,omitempty"`
	Away            *awayRecord  `json:"away,omitzero"`
	Slack           *slackRecord `json:"slack,omitzero"`
}

type slackRecord struct {
	Team string `json:"team"`
	User string `json:"user"`
}

type awayRecord struct {
	From     string `json:"from,omitempty"`
	Until    string `json:"until"`
	Delegate string `json:"delegate"`
}

func sealLabel(tenant string) string { return "approver " + tenant }

func (d *Directory) seal(tenant string, p Person) ([]byte, error) {
	plain, err := json.Marshal(record{
		ID: p.ID, Name: p.Name, Email: p.Email, NotificationURL: p.NotificationURL, Groups: p.Groups, Roles: p.Roles,
		OIDCSubject: p.OIDCSubject, Away: (*awayRecord)(p.Away), Slack: (*slackRecord)(p.Slack),
	})
	return d.options.Key.Seal(sealLabel(tenant), plain), err
}

func (d *Directory) scanner(tenant string) func(store.Row) (*Person, error) {
	return func(row store.Row) (*Person, error) {
		var person Person
		if err := row.Scan(&person.Key, &person.sealed); err != nil {
			return nil, err
		}
		plain, err := d.options.Key.Open(sealLabel(tenant), person.sealed)
		if err != nil {
			return nil, err
		}
		var r record
		err = json.Unmarshal(plain, &r, json.RejectUnknownMembers(true))
		person.ID, person.Profile = r.ID, Profile{
			Name: r.Name, Email: r.Email, NotificationURL: r.NotificationURL, Groups: r.Groups, Roles: r.Roles,
			OIDCSubject: r.OIDCSubject, Away: (*Away)(r.Away), Slack: (*SlackAccount)(r.Slack),
		}
		return &person, err
	}
}
