package main

import (
	"context"
	"errors"
	"fmt"
)

func largePages(ctx context.Context, n *noisy) (loadFunc, error) {
	runs, err := n.largeRuns(ctx, 1)
	if err != nil {
		return nil, err
	}
	const triggers = 20
	scheduled := "triggers: [" + list(triggers, `{id: t%[1]d, type: schedule, config: {cron: "%[1]d 3 1 1 *"}}`) + "]\nnodes: [{id: a, type: core.noop}]\n"
	for i := 0; i < n.scaled(900) && err == nil; i++ {
		err = n.define(fmt.Sprint("scheduled", i), scheduled)
	}
	viewer, signInErr := n.signIn()
	pages := []string{"/console/runs/" + inURL(runs[0]), "/console/workflows/long", "/console/schedules"}
	return func(ctx context.Context) {
		n.repeat(ctx, 8*len(pages), func(c *client, i int) error {
			c.key = ""
			return (&session{client: c, cookie: viewer.cookie}).visit(pages[i%len(pages)])
		})
	}, errors.Join(err, signInErr, n.define("long", chain(1000, "type: core.noop")))
}
