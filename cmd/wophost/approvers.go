package main

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/client"
)

func approversCommand() *cobra.Command {
	columns := []column{{"Id", "id"}, {"Name", "name"}, {"Email", "email"}, {"Groups", "groups"}, {"Roles", "roles"}}
	list := listing{
		path: "/admin/approvers", member: "approvers", whenEmpty: "No approvers. Record one with: wophost approvers set ID", columns: headings(columns),
		filters: []filter{{"group", "group", "only this group's members", nil}, {"role", "role", "only those with this role", nil}},
	}.command("List the tenant's approvers", "wophost approvers list --group finance")
	fields := append(columns, column{"Notification URL", "notificationUrl"}, column{"OIDC subject", "oidcSubject"})
	fields = append(fields, awayFields...)

	return group("approvers", "Manage the people who may decide", setApproverCommand(fields), list,
		calling(define("get ID", "Show a person", "wophost approvers get ana"), fields, to(http.MethodGet, "/admin/approvers/%s")),
		calling(define("delete ID", "Remove a person, which voids their links", "wophost approvers delete ana"), nil, to(http.MethodDelete, "/admin/approvers/%s")))
}

var awayFields = []column{{"Away from", "away.from"}, {"Away until", "away.until"}, {"Stand-in", "away.delegate"}}

func setApproverCommand(fields []column) *cobra.Command {
	cmd := define("set ID", "Record a person, or change the fields that you give and keep the others",
		"wophost approvers set ana --name 'Ana Lima' --email ana@example.com --group approvers,finance")
	// change is a PatchApprover. A flag that was not given leaves its member out.
	var change struct {
		Name            *string          `json:"name,omitzero"`
		Email           *string          `json:"email,omitzero"`
		NotificationURL *string          `json:"notificationUrl,omitzero"`
		Groups          *[]string        `json:"groups,omitzero"`
		Roles           *[]string        `json:"roles,omitzero"`
		OIDCSubject     *string          `json:"oidcSubject,omitzero"`
		Away            **approvers.Away `json:"away,omitzero"`
	}
	f := cmd.Flags()
	var (
		name    = f.String("name", "", "name to show")
		email   = f.String("email", "", "`address` to email their links to")
		url     = f.String("notification-url", "", "`URL` to post their links to")
		groups  = f.StringSlice("group", nil, "all their `groups`; '' for none")
		roles   = f.StringSlice("role", nil, "all their `roles`; '' for none")
		subject = f.String("oidc-subject", "", "the sub claim of their login")
		absence = awayFlags(cmd, "away-")
	)
	return calling(cmd, fields, func(args []string) (client.Request, error) {
		change.Name, change.Email, change.NotificationURL = ifGiven(cmd, "name", name), ifGiven(cmd, "email", email), ifGiven(cmd, "notification-url", url)
		change.Groups, change.Roles, change.OIDCSubject = ifGiven(cmd, "group", groups), ifGiven(cmd, "role", roles), ifGiven(cmd, "oidc-subject", subject)
		if away, given := absence(); given {
			change.Away = &away
		}
		return client.Request{Method: http.MethodPatch, Path: client.Path("admin", "approvers", args[0]), Body: change}, nil
	})
}

func ifGiven[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}

// awayFlags defines the flags of an absence. What it returns gives a nil Away for --back.
func awayFlags(cmd *cobra.Command, prefix string) func() (away *approvers.Away, given bool) {
	var away approvers.Away
	f := cmd.Flags()
	f.StringVar(&away.From, prefix+"from", "", "first `day` away, or a time; the default is now")
	f.StringVar(&away.Until, prefix+"until", "", "last `day` away, such as 2030-01-31, or a time")
	f.StringVar(&away.Delegate, "delegate", "", "the `person` who stands in")
	back := f.Bool("back", false, "end the absence")
	cmd.MarkFlagsRequiredTogether(prefix+"until", "delegate")
	cmd.MarkFlagsMutuallyExclusive("back", "delegate")
	return func() (*approvers.Away, bool) {
		if *back || away == (approvers.Away{}) {
			return nil, *back
		}
		return &away, true
	}
}

func awayCommand() *cobra.Command {
	cmd := define("away", "Name your stand-in while you are away, or show your absence", "wophost approvals away --until 2030-01-31 --delegate bo")
	absence := awayFlags(cmd, "")
	return calling(cmd, append([]column{{"Id", "id"}}, awayFields...), func([]string) (client.Request, error) {
		request := client.Request{Method: http.MethodGet, Path: "/approvals/away"}
		if away, given := absence(); away != nil {
			request.Method, request.Body = http.MethodPut, away
		} else if given {
			request.Method = http.MethodDelete
		}
		return request, nil
	})
}

// headings turns the fields of one item into the columns of a table.
func headings(fields []column) []column {
	columns := make([]column, len(fields))
	for i, field := range fields {
		columns[i] = column{strings.ToUpper(field.heading), field.path}
	}
	return columns
}
