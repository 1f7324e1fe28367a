package registry

import (
	"context"
	"errors"
	"slices"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/workflow"
)

// Findings are the first few things that are wrong with a workflow that is loaded.
type Findings struct {
	// Problems are why it would be refused if it were pushed today.
	Problems []fault.Problem `json:"problems,omitempty"`
	Warnings []fault.Problem `json:"warnings,omitempty"`
}

func findingsOf(problems, warnings []fault.Problem) Findings {
	const maxListed, maxBytes = 5, 400
	shorten := func(all []fault.Problem) []fault.Problem {
		few := slices.Clone(all[:min(len(all), maxListed)])
		for i := range few {
			few[i].Path, few[i].Message = clip.Bytes(few[i].Path, maxBytes), clip.Bytes(few[i].Message, maxBytes)
		}
		return few
	}
	return Findings{Problems: shorten(problems), Warnings: shorten(warnings)}
}

// Checked is a Summary with its Findings.
type Checked struct {
	Summary
	Findings
}

// ListChecked is List with each workflow's findings. It compiles those that this host has not yet seen.
func (r *Registry) ListChecked(ctx context.Context, tenant string) ([]Checked, error) {
	summaries, err := r.List(ctx, tenant)
	if err != nil {
		return nil, err
	}
	checked := make([]Checked, len(summaries))
	for i, summary := range summaries {
		checked[i].Summary = summary
		if checked[i].Findings, err = r.Check(ctx, tenant, summary.ID); err != nil && !fault.Is(err, fault.NotFound) {
			return nil, err
		}
	}
	return checked, nil
}

// Check returns the findings of a workflow's current definition.
func (r *Registry) Check(ctx context.Context, tenant, id string) (Findings, error) {
	s, err := r.listings.Get(ctx, tenant)
	if err != nil {
		return Findings{}, err
	}
	found, err := r.ownFindings(ctx, s, id)
	if err == nil && len(s.entries[id].calls) > 0 {
		var link *workflow.Link
		if link, err = r.link(ctx, tenant, s, id); err == nil {
			found = findingsOf(link.Problems, link.Warnings)
		}
	}
	// One definition that cannot be read must not hide the others.
	if fault.Is(err, fault.Internal) || errors.Is(err, errNewerFormat) {
		return Findings{Problems: []fault.Problem{{Message: fault.From(err).Message}}}, nil
	}
	return found, err
}

func (r *Registry) ownFindings(ctx context.Context, s *listing, id string) (Findings, error) {
	if known, ok := r.findings.Get(s.entries[id].key); ok && s.entries[id].format <= workflow.Format {
		return known, nil
	}
	wf, err := r.open(ctx, s, id)
	if err != nil {
		return Findings{}, err
	}
	found := findingsOf(wf.Problems, wf.Warnings)
	if key := s.entries[id].key; key != 0 {
		r.findings.Add(key, found)
	}
	return found, nil
}

// Link judges a run's own definition, which may be an old one, with its children as they were at a time, as for AsOf.
func (r *Registry) Link(ctx context.Context, tenant string, wf *workflow.Workflow, since int64) (*workflow.Link, error) {
	s, err := r.listings.Get(ctx, tenant)
	if err != nil {
		return nil, err
	}
	at := stamp.Millis(since)
	if s.entries[wf.ID].Hash == wf.Hash && !s.hasChangedBelow(wf.ID, at, map[string]bool{}) {
		return r.link(ctx, tenant, s, wf.ID)
	}
	if err := r.linking.Lock(ctx, tenant); err != nil {
		return nil, err
	}
	defer r.linking.Unlock(tenant)
	return r.linkerBy(s, func(id string) (*workflow.Workflow, error) { return r.openAsOf(ctx, tenant, s, id, at) }).Link(wf)
}

func (s *listing) hasChangedBelow(id, at string, seen map[string]bool) bool {
	seen[id] = true
	return slices.ContainsFunc(s.entries[id].calls, func(child string) bool {
		current, _ := s.entries[child].history("")
		return !seen[child] && (current.UpdatedAt > at || s.hasChangedBelow(child, at, seen))
	})
}

// link judges a workflow with its children, once for each listing.
func (r *Registry) link(ctx context.Context, tenant string, s *listing, id string) (*workflow.Link, error) {
	if link, known := s.links.Load(id); known {
		return link.(*workflow.Link), nil
	}
	if err := r.linking.Lock(ctx, tenant); err != nil {
		return nil, err
	}
	defer r.linking.Unlock(tenant)
	if link, known := s.links.Load(id); known {
		return link.(*workflow.Link), nil
	}
	wf, err := r.open(ctx, s, id)
	if err != nil {
		return nil, err
	}
	link, err := r.linker(ctx, s).Link(wf)
	if err == nil {
		s.links.Store(id, link)
	}
	return link, err
}

func (r *Registry) linker(ctx context.Context, s *listing) *workflow.Linker {
	return r.linkerBy(s, func(id string) (*workflow.Workflow, error) { return r.open(ctx, s, id) })
}

func (r *Registry) linkerBy(s *listing, open func(id string) (*workflow.Workflow, error)) *workflow.Linker {
	return &workflow.Linker{
		Catalog: r.catalog,
		Find: func(id string) (*workflow.Workflow, error) {
			if _, loaded := s.entries[id]; !loaded {
				return nil, nil
			}
			return open(id)
		},
		KnowsRules: func(id string) bool { return s.entries[id].format == workflow.Format },
	}
}
