package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

const mostPeople = 1000

// recordPeople puts as many in the group everyone as a gate tells.
func (n *noisy) recordPeople(ctx context.Context) error {
	e := n.receiver().open("", acknowledge)
	return spread(ctx, n.clients(manyClients), mostPeople, func(c *client, i int) error {
		c.key = n.key // only the admin's may record approvers
		profile := fmt.Sprintf(`{"groups":["everyone"],"email":"person%d@example.com","notificationUrl":%q}`, i, e.url)
		_, err := c.do(request{method: http.MethodPut, path: fmt.Sprint("/admin/approvers/person", i), body: profile, want: http.StatusOK})
		return err
	})
}

func (c *client) createAndCancel(workflow string) error {
	run, err := c.create(creation(workflow))
	if err == nil {
		_, err = c.post("/runs/"+inURL(run)+"/cancel", "", http.StatusOK)
	}
	return err
}

func largeAudience(ctx context.Context, n *noisy) (loadFunc, error) {
	return func(ctx context.Context) {
		n.repeat(ctx, 8, func(c *client, _ int) error { return c.createAndCancel("poll") })
	}, errors.Join(n.recordPeople(ctx), n.define("poll", "nodes: [{id: gate, type: core.approvalGate, config: {title: Go on, approverGroupRefs: [everyone]}}]\n"))
}

func longLists(ctx context.Context, n *noisy) (loadFunc, error) {
	definition := fmt.Sprintf("nodes: [{id: gate, type: core.approvalGate, config: {title: Go on, approversList: [%s], excludeApprovers: [%s], "+
		"escalate: [{after: 1d, approversList: [%s]}]}}]\n",
		list(mostPeople, "person%d@example.com"), list(mostPeople, "author%d@example.com"), list(mostPeople, "head%d@example.com"))
	if err := errors.Join(n.recordPeople(ctx), n.define("lists", definition)); err != nil {
		return nil, err
	}
	return func(ctx context.Context) {
		n.repeat(ctx, 16, func(c *client, i int) (err error) {
			if i%2 == 0 {
				return c.createAndCancel("lists")
			}
			c.key = n.key // only the admin's may list them
			_, err = c.get("/admin/stuck-approvals")
			return err
		})
	}, n.createRuns(ctx, n.scaled(100), "lists")
}
