package apply

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/fault"
)

// Action is what is done to one thing.
type Action string

// Keep is for what the folder lacks, when nothing is pruned.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	Keep   Action = "keep"
)

// Change is one difference between the folder and the tenant. It holds no secret.
type Change struct {
	Action Action `json:"action"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	// Differs names what an Update changes.
	Differs []string `json:"differs,omitempty"`
	Note    string   `json:"note,omitempty"`

	do func(context.Context, *Change) error
}

// Plan lists the changes in the order that they are made: what a workflow
// needs before the workflow, and deletions last.
type Plan struct {
	Changes   []Change `json:"changes"`
	Unchanged int      `json:"unchanged"`

	host    *client.Client
	extras  []Change
	refused []error
}

// Plan changes nothing. Its error lists all that the host would refuse, as far as it can tell beforehand.
func (f *Folder) Plan(ctx context.Context, host *client.Client, prune bool) (*Plan, error) {
	p := &Plan{host: host}
	for _, compare := range []func(context.Context, *Folder) error{p.providers, p.approvers, p.endpoints, p.workflows} {
		if err := compare(ctx, f); err != nil {
			return nil, err
		}
	}
	for _, extra := range slices.Backward(p.extras) {
		if !prune {
			extra.Action = Keep
		}
		p.Changes = append(p.Changes, extra)
	}
	return p, errors.Join(p.refused...)
}

// Apply makes the changes, tells done of each, and stops at the first failure.
// Applying the folder again goes on from there.
func (p *Plan) Apply(ctx context.Context, done func(Change)) error {
	queue, putOff := slices.Clone(p.Changes), 0
	for len(queue) > 0 {
		change := queue[0]
		queue = queue[1:]
		var err error
		if change.Action != Keep {
			err = change.do(ctx, &change)
		}
		switch {
		case change.Action == Delete && fault.Is(err, fault.VersionConflict) && putOff < len(queue):
			// A workflow cannot go before the one that calls it.
			queue, putOff = append(queue, change), putOff+1
		case err != nil:
			return fmt.Errorf("cannot %s the %s %s: %w", change.Action, change.Kind, change.Name, err)
		default:
			putOff = 0
			done(change)
		}
	}
	return nil
}

// want notes one thing that the folder has. do creates or updates it.
func (p *Plan) want(kind, name string, exists bool, differs []string, do func(context.Context, *Change) error) {
	switch {
	case !exists:
		p.Changes = append(p.Changes, Change{Action: Create, Kind: kind, Name: name, do: do})
	case len(differs) > 0:
		p.Changes = append(p.Changes, Change{Action: Update, Kind: kind, Name: name, Differs: differs, do: do})
	default:
		p.Unchanged++
	}
}

// extra notes one thing that only the tenant has, and the path at which it is deleted.
func (p *Plan) extra(kind, name, path string) {
	p.extras = append(p.extras, Change{Action: Delete, Kind: kind, Name: name, do: p.sending(client.Request{Method: http.MethodDelete, Path: path})})
}

func (p *Plan) sending(request client.Request) func(context.Context, *Change) error {
	return func(ctx context.Context, _ *Change) error { return p.host.Call(ctx, request, nil) }
}

// noteRefusal keeps what is wrong with one entry, so that all are reported together. It returns any other error.
func (p *Plan) noteRefusal(file, name string, err error) error {
	if refusal, ok := errors.AsType[*fault.Error](err); ok && (refusal.Code.Status() == http.StatusBadRequest || refusal.Code.Status() == http.StatusUnprocessableEntity) {
		p.refused = append(p.refused, fmt.Errorf("%s: %s: %w", file, name, err))
		return nil
	}
	return err
}

func listAll[T any](ctx context.Context, host *client.Client, path, member string) ([]T, error) {
	items, _, err := host.List(ctx, path, map[string][]string{}, member, 0)
	all := make([]T, len(items))
	for i, item := range items {
		err = errors.Join(err, json.Unmarshal(item, &all[i]))
	}
	return all, err
}
